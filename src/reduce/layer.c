/* A deep model repeats one layer, and most of its bugs show without the repeats. Which cuts are tried for
 * that depends on the graph alone, so they can be asked about before the graph's own failure is known. */
#include "harness/backend.h"
#include "reduce/subject.h"
#include "search/steps.h"

enum { FEWEST_OPS = 400, FEWEST_REPEATS = 3, N_CUTS = 2 };

/* Flags the first op of each kind, or only those of them that are the user's own. */
static guint flag_first_ops(const GnawGraph *graph, bool only_own, bool *flags) {
    g_autoptr(GHashTable) kinds = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    gnaw_foreach_op (op, graph)
        flags[op - graph->nodes] =
            (!only_own || gnaw_rank_is_users_own(op)) && g_hash_table_add(kinds, gnaw_rank_kind(op));
    return g_hash_table_size(kinds);
}

bool gnaw_case_repeats_a_layer(const GnawCase *kase) {
    const GnawBackend *backend = gnaw_backend_for(&kase->settings, false);
    guint n_ops = gnaw_graph_count_ops(kase->graph);
    g_autofree bool *flags = g_new0(bool, kase->graph->n_nodes + 1);
    return backend->has_kernels && !backend->quicker && n_ops >= FEWEST_OPS &&
           FEWEST_REPEATS * flag_first_ops(kase->graph, false, flags) <= n_ops;
}

/* The user's own ops, if they are few, and then all; each without repeats. Either may be NULL. */
static void make_cuts(GnawSearch *search, void *cuts[N_CUTS]) {
    GnawRecording *recording = gnaw_search_recording(search);
    const GnawGraph *graph = gnaw_best_case(search)->graph;
    g_autofree bool *own = g_new0(bool, graph->n_nodes + 1), *all = g_new0(bool, graph->n_nodes + 1);
    guint n_own = flag_first_ops(graph, true, own), n_all = flag_first_ops(graph, false, all);
    bool *keep[N_CUTS] = {n_own && 2 * n_own < n_all ? own : NULL, all};
    for (int i = 0; i < N_CUTS; i++)
        cuts[i] = recording && keep[i]
                      ? search->options.type->cut(search, &(GnawParts){.data = recording}, keep[i], true)
                      : NULL;
}

/* All wrong results share a signature. One that has no op in common with the graph's own is another bug. */
static bool is_related(GnawSearch *search, const GnawCase *cut, const GnawVerdict *verdict) {
    const GnawRecording *recording = gnaw_search_recording(search);
    g_autofree bool *own = gnaw_rank_slice(recording, recording->kase, search->best.verdict);
    g_autofree bool *of_cut = gnaw_rank_slice(recording, cut, verdict);
    for (guint i = recording->kase->graph->n_inputs; own && of_cut && i < recording->kase->graph->n_nodes;
         i++)
        if (own[i] && of_cut[i])
            return true;
    return !own || !of_cut;
}

/* The first cut that shows the best subject's bug, or any failure if that has no verdict yet. */
static GnawFinding find_failing_cut(GnawSearch *search) {
    void *cuts[N_CUTS];
    GnawFinding found = {0};
    make_cuts(search, cuts);
    search->phase = "cutting";
    search->may_batch = search->options.oracle->batches;
    for (int i = 0; i < N_CUTS; i++) {
        g_autoptr(GnawVerdict) verdict =
            cuts[i] && !found.subject ? gnaw_search_ask(search, cuts + i, N_CUTS - i, 0, 0) : NULL;
        if (search->best.verdict
                ? gnaw_verdict_same_bug(verdict, search->best.verdict) && is_related(search, cuts[i], verdict)
                : gnaw_verdict_is_failure(verdict))
            gnaw_search_keep(search, &found, cuts[i], verdict);
        gnaw_search_drop(search, cuts[i]);
    }
    search->may_batch = false;
    return found;
}

void gnaw_search_drop_repeats(GnawSearch *search) {
    if (search->options.oracle->part_cost == 0 || gnaw_verdict_is(search->best.verdict, GNAW_HANG) ||
        !gnaw_case_repeats_a_layer(gnaw_best_case(search)))
        return;
    GnawFinding found = find_failing_cut(search);
    gnaw_search_try_one(search, found.subject);
    gnaw_verdict_free(found.verdict);
}

bool gnaw_search_predict_failure(GnawSearch *search) {
    GnawFinding found = find_failing_cut(search);
    bool fails = found.subject && !gnaw_verdict_is(found.verdict, GNAW_HANG);
    if (fails) {
        /* It names a value of the cut by its position. */
        found.verdict->wrong.what = 0;
        gnaw_verdict_free(search->best.verdict);
        search->best.verdict = g_steal_pointer(&found.verdict);
    }
    gnaw_search_keep(search, &found, NULL, NULL);
    return fails;
}
