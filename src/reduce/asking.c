/* Questions to the oracle, each asked once. */
#include "graph/edit.h"
#include "reduce/steps.h"

static double limit_for(const GnawSearch *search, const GnawCase *kase, bool shallow) {
    if (!search->hasty)
        return search->hang_limit ? search->hang_limit : search->options.limit;
    /* Some times what a healthy graph of this size takes, on this machine. */
    guint n_ops = gnaw_graph_count_all_ops(kase->graph);
    double pace = search->healthy_seconds / (search->healthy_ops + 20);
    return MIN(search->options.limit, (shallow ? 5 : 12) + n_ops * MAX(3 * pace, shallow ? 0.04 : 0.25));
}

static GnawQuery query_for(const GnawSearch *search, const GnawCase *kase, guint attempt) {
    bool shallow = gnaw_json_get_bool(search->best.verdict, "early");
    GnawQuery query = {.kase = kase, .limit = limit_for(search, kase, shallow), .shallow = shallow};
    gnaw_case_key(kase, query.key);
    g_autofree char *question = g_strdup_printf("%s %u %.0f %d", query.key, attempt, query.limit, shallow);
    gnaw_store_hash(question, strlen(question), query.key);
    return query;
}

static void add_if_open(GnawSearch *search, GArray *queries, GnawQuery query) {
    g_autoptr(json_t) known = gnaw_journal_get(search->options.journal, GNAW_VERDICTS, query.key);
    if (!known)
        g_array_append_val(queries, query);
}

void gnaw_search_report(GnawSearch *search) {
    if (!search->unreported || search->tentative || search->error || !search->options.improved)
        return;
    search->unreported = false;
    search->options.improved(search, search->options.data, &search->error);
}

json_t *gnaw_search_ask(GnawSearch *search, GnawCase *const *cases, guint count, guint attempt,
                        guint n_more) {
    GnawOracle *oracle = search->options.oracle;
    GnawQuery first = query_for(search, cases[0], attempt);
    json_t *verdict =
        search->error ? NULL : gnaw_journal_get(search->options.journal, GNAW_VERDICTS, first.key);
    if (!verdict)
        gnaw_search_report(search);
    if (verdict || search->error)
        return verdict;

    g_autoptr(GArray) queries = g_array_new(FALSE, FALSE, sizeof(GnawQuery));
    g_array_append_val(queries, first);
    for (guint more = 1; oracle->width > 1 && more <= MIN(n_more, oracle->width); more++)
        add_if_open(search, queries, query_for(search, cases[0], attempt + more));
    for (guint i = 1; oracle->width > 1 && i < count; i++)
        if (cases[i])
            add_if_open(search, queries, query_for(search, cases[i], 0));
    oracle->ask(oracle, (GnawQuery *)queries->data, queries->len, &search->error);
    for (guint i = 0; i < queries->len; i++) {
        const GnawQuery *query = &g_array_index(queries, GnawQuery, i);
        g_autoptr(json_t) given = query->verdict;
        if (given)
            gnaw_journal_put(search->options.journal, GNAW_VERDICTS, query->key, given,
                             search->error ? NULL : &search->error);
        if (i == 0 && !search->error)
            verdict = json_incref(given);
    }
    return verdict;
}

void gnaw_finding_set(GnawFinding *finding, const GnawCase *kase, json_t *verdict) {
    GnawFinding old = *finding;
    *finding = (GnawFinding){kase ? gnaw_case_ref(kase) : NULL, json_incref(verdict)};
    g_clear_pointer(&old.kase, gnaw_case_unref);
    json_decref(old.verdict);
}

void gnaw_search_adopt(GnawSearch *search, const GnawCase *kase, json_t *verdict) {
    if (kase != search->best.kase) {
        g_clear_pointer(&search->recording, gnaw_recording_free);
        search->failures = search->trials = 0;
    }
    gnaw_finding_set(&search->best, kase, verdict);
    search->unreported = true;
}

static void note_other_bug(GnawSearch *search, const GnawCase *kase, json_t *verdict) {
    if (!gnaw_verdict_is_failure(verdict) || gnaw_verdict_may_be_same_bug(verdict, search->best.verdict))
        return;
    const char *signature = gnaw_json_get_string(verdict, "signature");
    GnawFinding *other = g_hash_table_lookup(search->others, signature);
    if (!other)
        g_hash_table_insert(search->others, g_strdup(signature), other = g_new0(GnawFinding, 1));
    if (!other->kase || gnaw_graph_count_all_ops(kase->graph) < gnaw_graph_count_all_ops(other->kase->graph))
        gnaw_finding_set(other, kase, verdict);
}

GnawAnswer gnaw_search_try(GnawSearch *search, GnawCase *const *cases, guint count) {
    for (guint attempt = 0, shown = 0; cases[0] && attempt - shown < search->tries; attempt++) {
        g_autoptr(json_t) verdict =
            gnaw_search_ask(search, cases, count, attempt, search->tries - 1 - (attempt - shown));
        if (!verdict || gnaw_verdict_is(verdict, "invalid"))
            return GNAW_INVALID;
        /* Once the hang is near, graphs that end are slow for its sake. */
        if (search->hasty && !search->confirmed && gnaw_verdict_is(verdict, "ok")) {
            search->healthy_seconds += gnaw_json_get_number(verdict, "seconds");
            search->healthy_ops += gnaw_graph_count_all_ops(cases[0]->graph);
        }
        if (!gnaw_verdict_same_bug(verdict, search->best.verdict)) {
            note_other_bug(search, cases[0], verdict);
        } else if (++shown == search->streak) {
            /* How the failure is asked for stays as it was, so that the questions do. */
            g_autoptr(json_t) kept =
                gnaw_json_with(verdict, "early", json_incref(json_object_get(search->best.verdict, "early")));
            gnaw_search_adopt(search, cases[0], kept);
            search->confirmed = true;
            return GNAW_SHOWS;
        }
    }
    return cases[0] ? GNAW_DOES_NOT_SHOW : GNAW_INVALID;
}

void gnaw_search_drop_case(gpointer kase) {
    if (kase)
        gnaw_case_unref(kase);
}
