/* The order of the steps. */
#include "graph/edit.h"
#include "graph/symbols.h"
#include "reduce/steps.h"

static void free_finding(gpointer finding) {
    gnaw_finding_set(finding, NULL, NULL);
    g_free(finding);
}

GnawSearch *gnaw_search_new(const GnawSearchOptions *options, const GnawCase *kase, json_t *verdict) {
    GnawSearch *search = g_new(GnawSearch, 1);
    *search = (GnawSearch){.best = {gnaw_case_ref(kase), json_incref(verdict)},
                           .phase = "starting",
                           .others = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_finding),
                           .options = *options,
                           .original = gnaw_case_ref(kase),
                           .tries = 1,
                           .streak = 1};
    return search;
}

void gnaw_search_free(GnawSearch *search) {
    gnaw_finding_set(&search->best, NULL, NULL);
    gnaw_finding_set(&search->fallback, NULL, NULL);
    g_clear_pointer(&search->recording, gnaw_recording_free);
    g_clear_error(&search->error);
    g_hash_table_unref(search->others);
    gnaw_case_unref(search->original);
    g_free(search);
}

static guint count_ops(const GnawSearch *search) {
    return gnaw_graph_count_all_ops(search->best.kase->graph);
}

/* Each op of a minimal graph nearly always leaves one in its decomposition that is needed too. So reducing
 * that pays only where it starts out smaller, or where the graph would not get small. */
static void try_decomposition(GnawSearch *search) {
    GnawOracle *oracle = search->options.oracle;
    guint before = count_ops(search);
    if (!oracle->decompose || search->options.ops_only || before < 2 || search->error)
        return;
    /* Tracing would lose these. */
    if (gnaw_json_get_bool(search->best.kase->settings, "backward") ||
        gnaw_case_is_dynamic(search->best.kase))
        return;
    search->phase = "decomposing";
    g_autoptr(json_t) json = oracle->decompose(oracle, search->best.kase, &search->error);
    g_autoptr(GnawCase) decomposed = gnaw_case_new(json, search->best.kase->store, NULL);
    if (!decomposed || (before <= GNAW_FEW_OPS && gnaw_graph_count_all_ops(decomposed->graph) >= before))
        return;
    g_autoptr(GnawCase) kept = gnaw_case_ref(search->best.kase);
    g_autoptr(json_t) verdict = json_incref(search->best.verdict);
    gnaw_search_report(search);
    search->tentative = true;
    if (gnaw_search_try(search, &decomposed, 1) == GNAW_SHOWS)
        gnaw_search_bisect(search, before);
    search->tentative = false;
    if (count_ops(search) < before)
        gnaw_search_refine(search);
    else
        gnaw_search_adopt(search, kept, verdict);
}

/* Smaller or simpler tensors can make a sure failure depend on what happens to lie in memory. If they have,
 * this goes back, and takes only the steps after which it still shows several times running. */
static bool undo_flakiness(GnawSearch *search) {
    g_autoptr(GnawCase) flaky = gnaw_case_ref(search->best.kase);
    g_autoptr(json_t) verdict = json_incref(search->best.verdict);
    guint tries = search->tries;
    search->tries = 1;
    search->tentative = true;
    gnaw_search_adopt(search, search->fallback.kase, search->fallback.verdict);
    bool was_sure = !gnaw_search_measure(search) && !search->error;
    search->tentative = false;
    if (!was_sure) {
        search->tries = tries;
        gnaw_search_adopt(search, flaky, verdict);
        return false;
    }
    search->streak = 5;
    gnaw_search_refine(search);
    gnaw_search_measure(search);
    return true;
}

static void reduce(GnawSearch *search) {
    for (bool again = true; again && !search->error;) {
        gnaw_search_bisect(search, G_MAXUINT);
        if (!search->confirmed)
            return;
        gnaw_finding_set(&search->fallback, search->best.kase, search->best.verdict);
        bool seemed_sure = search->tries == 1, had_spare_ops = gnaw_search_refine(search);
        try_decomposition(search);
        /* Bisecting straight to one op has met the failure every time that it should have. A compiler's is
         * still measured, since the tensors have changed since. */
        if (seemed_sure && !had_spare_ops && count_ops(search) == 1 && search->options.oracle->op_cost == 0)
            return;
        again = gnaw_search_measure(search) && !(seemed_sure && undo_flakiness(search));
    }
}

/* The values that the ops have after all that was done to their inputs. */
static void refresh_values(GnawSearch *search) {
    const GnawRecording *recording = gnaw_search_recording(search);
    if (!recording)
        return;
    const GnawGraph *graph = recording->kase->graph;
    json_t *ops = json_array();
    for (guint i = graph->n_inputs; i < graph->n_nodes; i++) {
        json_t *value = gnaw_json_with(gnaw_recording_value(recording, i), "storage", NULL);
        json_t *symbols = json_object_get(graph->nodes[i].value, "sym");
        if (json_array_size(symbols) == json_array_size(json_object_get(value, "shape")) && symbols)
            json_object_set(value, "sym", symbols);
        json_array_append_new(ops, gnaw_json_with(graph->nodes[i].json, "value", value));
    }
    g_autoptr(json_t) json =
        gnaw_json_with(recording->kase->json, "graph", gnaw_json_with(graph->json, "ops", ops));
    g_autoptr(GnawCase) fresh = gnaw_case_new(json, recording->kase->store, NULL);
    if (fresh)
        gnaw_finding_set(&search->best, fresh, search->best.verdict);
}

bool gnaw_search_run(GnawSearch *search, GError **error) {
    if (gnaw_verdict_is(search->best.verdict, "hang"))
        gnaw_search_reduce_hang(search);
    if (!gnaw_verdict_is(search->best.verdict, "hang"))
        reduce(search);
    refresh_values(search);
    gnaw_search_report(search);
    if (!search->error)
        return true;
    g_propagate_error(error, g_steal_pointer(&search->error));
    return false;
}
