/* Questions to the oracle, each asked once. */
#include "base/process.h"
#include "search/steps.h"

static double limit_for(const GnawSearch *search, const void *subject, bool shallow) {
    if (!search->short_timeout)
        return search->hang_limit ? search->hang_limit : search->options.limit;
    /* A few times as long as a healthy subject of this size takes on this machine. */
    guint size = search->options.type->size(subject);
    double pace = search->healthy_seconds / (search->healthy_size + 20);
    return MIN(search->options.limit, (shallow ? 5 : 12) + size * MAX(3 * pace, shallow ? 0.04 : 0.25));
}

static void make_key(const GnawSearch *search, GnawQuery *query, guint attempt) {
    search->options.type->key(query->subject, query->key);
    g_autofree char *question = g_strdup_printf("%s %u %.0f %d%s", query->key, attempt, query->limit,
                                                query->shallow, search->distrusts_batches ? " singly" : "");
    gnaw_store_hash(question, strlen(question), query->key);
}

static GnawQuery query_for(const GnawSearch *search, const void *subject, guint attempt) {
    bool shallow = search->best.verdict && search->best.verdict->early;
    GnawQuery query = {.subject = subject,
                       .limit = limit_for(search, subject, shallow),
                       .shallow = shallow,
                       .may_batch = search->may_batch};
    make_key(search, &query, attempt);
    return query;
}

/* The verdict, or NULL if the query is still open. */
static json_t *look_up(GnawSearch *search, const GnawQuery *query, guint attempt) {
    const GnawSearchOptions *options = &search->options;
    json_t *known = gnaw_journal_get(options->journal, GNAW_VERDICTS, query->key);
    if (known || !options->ahead || query->limit < options->ahead_limit)
        return known;
    GnawQuery earlier = *query;
    earlier.limit = options->ahead_limit;
    make_key(search, &earlier, attempt);
    g_autoptr(json_t) json = gnaw_journal_get(options->ahead, GNAW_VERDICTS, earlier.key);
    g_autoptr(GnawVerdict) verdict = gnaw_verdict_from_json(json);
    /* It had less time, and less memory. */
    if (!verdict || verdict->kind == GNAW_HANG || verdict->memory ||
        !gnaw_journal_put(options->journal, GNAW_VERDICTS, query->key, json,
                          search->error ? NULL : &search->error))
        return NULL;
    return g_steal_pointer(&json);
}

static void add_if_open(GnawSearch *search, GArray *queries, const void *subject, guint attempt) {
    GnawQuery query = query_for(search, subject, attempt);
    g_autoptr(json_t) known = look_up(search, &query, attempt);
    if (!known)
        g_array_append_val(queries, query);
}

void gnaw_search_report(GnawSearch *search) {
    if (!search->unreported || search->tentative || search->error || !search->options.improved)
        return;
    search->unreported = false;
    search->options.improved(search, search->options.data, &search->error);
}

GnawVerdict *gnaw_search_ask(GnawSearch *search, void *const *subjects, guint count, guint attempt,
                             guint n_more) {
    GnawOracle *oracle = search->options.oracle;
    /* A resumed search may go on for long without asking the oracle. */
    if (!search->error)
        gnaw_process_go_on(&search->error);
    GnawQuery first = query_for(search, subjects[0], attempt);
    g_autoptr(json_t) known = search->error ? NULL : look_up(search, &first, attempt);
    if (!known)
        gnaw_search_report(search);
    if (known || search->error)
        return gnaw_verdict_from_json(known);

    g_autoptr(GArray) queries = g_array_new(FALSE, FALSE, sizeof(GnawQuery));
    g_array_append_val(queries, first);
    for (guint more = 1; oracle->width > 1 && more <= MIN(n_more, oracle->width); more++)
        add_if_open(search, queries, subjects[0], attempt + more);
    for (guint i = 1; oracle->width > 1 && i < count; i++)
        if (subjects[i])
            add_if_open(search, queries, subjects[i], 0);
    oracle->ask(oracle, (GnawQuery *)queries->data, queries->len, &search->error);
    for (guint i = 0; i < queries->len; i++) {
        const GnawQuery *query = &g_array_index(queries, GnawQuery, i);
        g_autoptr(GnawVerdict) verdict = query->verdict;
        g_autoptr(json_t) json = verdict ? gnaw_verdict_json(verdict) : NULL;
        if (json)
            gnaw_journal_put(search->options.journal, GNAW_VERDICTS, query->key, json,
                             search->error ? NULL : &search->error);
        if (i == 0 && !search->error)
            known = g_steal_pointer(&json);
    }
    return gnaw_verdict_from_json(known);
}

void gnaw_search_drop(const GnawSearch *search, void *subject) {
    if (subject)
        search->options.type->unref(subject);
}

void gnaw_search_keep(GnawSearch *search, GnawFinding *finding, const void *subject,
                      const GnawVerdict *verdict) {
    GnawFinding old = *finding;
    if (finding == &search->best && subject != old.subject)
        search->is_saved = false;
    *finding = (GnawFinding){subject ? search->options.type->ref(subject) : NULL, gnaw_verdict_copy(verdict)};
    gnaw_search_drop(search, old.subject);
    gnaw_verdict_free(old.verdict);
}

void gnaw_search_adopt(GnawSearch *search, const void *subject, const GnawVerdict *verdict) {
    if (subject != search->best.subject) {
        g_clear_pointer(&search->best_parts, search->options.type->free_parts);
        search->failures = search->trials = 0;
    }
    gnaw_search_keep(search, &search->best, subject, verdict);
    search->unreported = true;
}

static void note_other_bug(GnawSearch *search, const void *subject, const GnawVerdict *verdict) {
    if (!gnaw_verdict_is_failure(verdict) || gnaw_verdict_may_be_same_bug(verdict, search->best.verdict))
        return;
    GnawFinding *other = g_hash_table_lookup(search->others, verdict->signature);
    if (!other)
        g_hash_table_insert(search->others, g_strdup(verdict->signature), other = g_new0(GnawFinding, 1));
    if (!other->subject || search->options.type->size(subject) < search->options.type->size(other->subject))
        gnaw_search_keep(search, other, subject, verdict);
}

GnawAnswer gnaw_search_try(GnawSearch *search, void *const *subjects, guint count) {
    for (guint attempt = 0, shown = 0; subjects[0] && attempt - shown < search->tries; attempt++) {
        g_autoptr(GnawVerdict) verdict =
            gnaw_search_ask(search, subjects, count, attempt, search->tries - 1 - (attempt - shown));
        if (!verdict || verdict->kind == GNAW_INVALID)
            return GNAW_CANNOT_RUN;
        /* After the first hang, a subject that passes may be slow for the same reason, so it is not counted.
         */
        if (search->short_timeout && !search->confirmed && verdict->kind == GNAW_OK) {
            search->healthy_seconds += verdict->seconds;
            search->healthy_size += search->options.type->size(subjects[0]);
        }
        if (!gnaw_verdict_same_bug(verdict, search->best.verdict)) {
            note_other_bug(search, subjects[0], verdict);
        } else if (++shown == search->streak) {
            verdict->early =
                search->best.verdict->early; /* so that later queries are asked in the same way */
            gnaw_search_adopt(search, subjects[0], verdict);
            search->confirmed = true;
            return GNAW_SHOWS;
        }
    }
    return subjects[0] ? GNAW_DOES_NOT_SHOW : GNAW_CANNOT_RUN;
}

bool gnaw_search_try_one(GnawSearch *search, void *subject) {
    bool shows = gnaw_search_try(search, &subject, 1) == GNAW_SHOWS;
    gnaw_search_drop(search, subject);
    return shows;
}

GnawVerdict *gnaw_search_try_instead(GnawSearch *search, void *const *subjects, guint count) {
    for (guint attempt = 0;; attempt++) {
        g_autoptr(GnawVerdict) verdict =
            gnaw_search_ask(search, subjects, count, attempt, search->tries - 1 - attempt);
        /* An "ok" with a message is a failure that lacks the text of --check-str. */
        if (!gnaw_verdict_is(verdict, GNAW_OK) || verdict->message || attempt + 1 == search->tries)
            return g_steal_pointer(&verdict);
    }
}
