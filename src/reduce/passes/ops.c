/* Cuts away one op; or, where each query may wait for a hang and the ops are many, all ops of one kind. */
#include "reduce/passes/pass.h"

typedef struct {
    const GnawNode *op;
    bool with_its_kind;
} Move;

static bool goes_by_kinds(const GnawSearch *search) {
    return search->short_timeout && gnaw_graph_count_ops(gnaw_best_case(search)->graph) > GNAW_FEW_PARTS;
}

static void list_ops(GnawSearch *search, GnawMoves *moves) {
    const GnawGraph *graph = gnaw_best_case(search)->graph;
    for (guint i = graph->n_nodes;
         gnaw_graph_count_ops(graph) > 1 && !goes_by_kinds(search) && i-- > graph->n_inputs;)
        gnaw_add_move(moves, ((Move){&graph->nodes[i], false}), "%s", graph->nodes[i].name);
}

static void list_kinds(GnawSearch *search, GnawMoves *moves) {
    g_autoptr(GHashTable) kinds = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    gnaw_foreach_op (op, gnaw_best_case(search)->graph) {
        char *kind = goes_by_kinds(search) ? gnaw_rank_kind(op) : NULL;
        if (kind && g_hash_table_add(kinds, kind))
            gnaw_add_move(moves, ((Move){op, true}), "%s", kind);
    }
}

static void *apply(GnawSearch *search, const void *data, G_GNUC_UNUSED int variant) {
    const Move *move = data;
    GnawRecording *recording = gnaw_search_recording(search);
    if (!recording)
        return NULL;
    const GnawGraph *graph = gnaw_best_case(search)->graph;
    g_autofree char *kind = gnaw_rank_kind(move->op);
    g_autofree bool *keep = g_new0(bool, graph->n_nodes + 1);
    gnaw_foreach_op (op, graph) {
        g_autofree char *own = move->with_its_kind ? gnaw_rank_kind(op) : NULL;
        keep[op - graph->nodes] = op != move->op && g_strcmp0(own, kind) != 0;
    }
    gnaw_cut_drop_dependents(recording, keep);
    return gnaw_search_cut(search, recording, keep, GNAW_CUT_HIDE_USED, true);
}

const GnawPass gnaw_pass_ops = {.phase = "dropping ops", .list = list_ops, .apply = apply};
const GnawPass gnaw_pass_kinds = {.phase = "dropping ops", .list = list_kinds, .apply = apply};
