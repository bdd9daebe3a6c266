/* Hangs. Each query that shows one costs the whole time limit, so the search uses a short one. That makes it
 * slide to a graph that is merely slow; so the result must outlast a long limit, and grows back until it
 * does. */
#include "reduce/rank.h"
#include "reduce/steps.h"

/* Flags up to `count` more ops, the nearest first. With `kinds`, only ops of those kinds that adjoin. */
static guint grow(const GnawCase *kase, bool *keep, guint count, GHashTable *kinds) {
    const GnawGraph *graph = kase->graph;
    guint added = 0;
    for (guint before = G_MAXUINT; added < count && added != before;) {
        g_autofree bool *adjoins = g_new0(bool, graph->n_nodes + 1);
        for (guint i = graph->n_inputs; i < graph->n_nodes; i++)
            for (guint k = 0; k < graph->nodes[i].n_operands; k++) {
                adjoins[i] |= keep[graph->nodes[i].operands[k]];
                adjoins[graph->nodes[i].operands[k]] |= keep[i];
            }
        before = added;
        for (guint i = graph->n_inputs; i < graph->n_nodes && added < count; i++) {
            g_autofree char *kind = kinds && adjoins[i] ? gnaw_rank_kind(kase, &graph->nodes[i]) : NULL;
            if (adjoins[i] && !keep[i] && (!kind || g_hash_table_contains(kinds, kind))) {
                keep[i] = true;
                added++;
            }
        }
    }
    return added;
}

static bool outlasts(GnawSearch *search, GnawCase *kase) {
    search->phase = "confirming the hang";
    return gnaw_search_try(search, &kase, 1) == GNAW_SHOWS;
}

static bool cut_outlasts(GnawSearch *search, GnawRecording *recording, bool *keep) {
    gnaw_cut_close(recording, keep, GNAW_CUT_SCOPES);
    g_autoptr(GnawCase) cut = gnaw_search_cut(search, recording, keep, GNAW_CUT_SCOPES, true);
    return outlasts(search, cut);
}

static GHashTable *kinds_of(const GnawCase *kase, const bool *flags, const bool *except) {
    GHashTable *kinds = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = kase->graph->n_inputs; i < kase->graph->n_nodes; i++)
        if (flags[i] && !(except && except[i]))
            g_hash_table_add(kinds, gnaw_rank_kind(kase, &kase->graph->nodes[i]));
    return kinds;
}

/* What is slow is most often a repetition, so this adds more of the same. Ops of which there are no more may
 * only have tipped a short repetition over the short limit, so it first tries without them. */
static bool repeat_more(GnawSearch *search, GnawRecording *recording, bool *keep, guint count) {
    const GnawCase *whole = recording->kase;
    g_autofree bool *before = g_memdup2(keep, whole->graph->n_nodes + 1);
    g_autoptr(GHashTable) kinds = kinds_of(whole, keep, NULL);
    if (!grow(whole, keep, count, kinds))
        return false;
    g_autoptr(GHashTable) repeated = kinds_of(whole, keep, before);
    g_autofree bool *lean = g_new0(bool, whole->graph->n_nodes + 1);
    for (guint i = whole->graph->n_inputs; i < whole->graph->n_nodes; i++) {
        g_autofree char *kind = keep[i] ? gnaw_rank_kind(whole, &whole->graph->nodes[i]) : NULL;
        lean[i] = kind && g_hash_table_contains(repeated, kind);
    }
    return cut_outlasts(search, recording, lean) || cut_outlasts(search, recording, keep);
}

static bool grow_back(GnawSearch *search, const GnawCase *whole) {
    g_autoptr(GnawRecording) recording = gnaw_search_record(search, whole);
    if (!recording)
        return false;
    const GnawGraph *graph = whole->graph, *slow = search->best.kase->graph;
    g_autofree bool *keep = g_new0(bool, graph->n_nodes + 1);
    guint n_kept = 0;
    for (guint i = graph->n_inputs; i < graph->n_nodes; i++)
        n_kept += keep[i] = gnaw_graph_find(slow, graph->nodes[i].name) >= (int)slow->n_inputs;
    if (repeat_more(search, recording, keep, n_kept))
        return true;
    for (guint count = MAX(n_kept / 2, 2); !search->error && grow(whole, keep, count, NULL); count *= 2)
        if (cut_outlasts(search, recording, keep))
            return true;
    return false;
}

void gnaw_search_reduce_hang(GnawSearch *search) {
    g_autoptr(GnawCase) whole = gnaw_case_ref(search->best.kase);
    search->hasty = true;
    gnaw_search_bisect(search, G_MAXUINT);
    if (search->confirmed)
        gnaw_search_refine(search);
    search->hasty = false;
    if (!search->confirmed || !gnaw_verdict_is(search->best.verdict, "hang"))
        return;
    search->hang_limit = MIN(3 * search->options.limit, 300);
    g_autoptr(GnawCase) small = gnaw_case_ref(search->best.kase);
    if (outlasts(search, small) || grow_back(search, whole) || search->error)
        return;
    /* Not even the whole graph takes that long. It is slow, by the user's own measure. */
    search->hang_limit = search->options.limit;
    if (!outlasts(search, small) && !grow_back(search, whole))
        gnaw_search_adopt(search, whole, search->best.verdict);
}
