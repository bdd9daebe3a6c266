/* Cuts away one op, or all ops of one kind. */
#include "reduce/passes/pass.h"
#include "reduce/rank.h"

static void list_ops(GnawSearch *search, json_t *moves) {
    const GnawGraph *graph = search->best.kase->graph;
    guint n_ops = gnaw_graph_count_ops(graph);
    for (guint i = graph->n_nodes;
         n_ops > 1 && (n_ops <= GNAW_FEW_OPS || !search->hasty) && i-- > graph->n_inputs;)
        json_array_append_new(moves, json_pack("{ss}", "op", graph->nodes[i].name));
}

static void list_kinds(GnawSearch *search, json_t *moves) {
    const GnawGraph *graph = search->best.kase->graph;
    g_autoptr(GHashTable) kinds = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = graph->n_inputs;
         search->hasty && gnaw_graph_count_ops(graph) > GNAW_FEW_OPS && i < graph->n_nodes; i++) {
        char *kind = gnaw_rank_kind(search->best.kase, &graph->nodes[i]);
        g_autoptr(json_t) move = json_pack("{ss}", "kind", kind);
        if (g_hash_table_add(kinds, kind))
            json_array_append(moves, move);
    }
}

static GnawCase *apply(GnawSearch *search, const json_t *move, G_GNUC_UNUSED int variant) {
    GnawRecording *recording = gnaw_search_recording(search);
    if (!recording)
        return NULL;
    const GnawGraph *graph = recording->kase->graph;
    const char *kind = gnaw_json_get_string(move, "kind"), *name = gnaw_json_get_string(move, "op");
    g_autofree bool *keep = g_new0(bool, graph->n_nodes + 1);
    for (guint i = graph->n_inputs; i < graph->n_nodes; i++) {
        g_autofree char *own = kind ? gnaw_rank_kind(recording->kase, &graph->nodes[i]) : NULL;
        keep[i] = kind ? !g_str_equal(own, kind) : !g_str_equal(graph->nodes[i].name, name);
    }
    gnaw_cut_open(recording, keep);
    return gnaw_search_cut(search, recording, keep, GNAW_CUT_HIDE_USED, true);
}

const GnawPass gnaw_pass_ops = {"dropping ops", list_ops, apply, 1, false};
const GnawPass gnaw_pass_kinds = {"dropping ops", list_kinds, apply, 1, false};
