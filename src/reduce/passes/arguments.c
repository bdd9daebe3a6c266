/* Leaves arguments to their defaults: a keyword, or the last of several. */
#include "reduce/passes/pass.h"

static void list(GnawSearch *search, json_t *moves) {
    const GnawGraph *graph = search->best.kase->graph;
    for (const GnawNode *op = graph->nodes + graph->n_inputs; op < graph->nodes + graph->n_nodes; op++) {
        const char *key;
        json_t *arg;
        json_object_foreach ((json_t *)op->kwargs, key, arg)
            json_array_append_new(moves, json_pack("{ssss}", "op", op->name, "keyword", key));
        size_t count = json_array_size(op->args);
        const json_t *last = json_array_get(op->args, count - 1);
        if (count > 2 && !g_str_has_prefix(op->target, "operator.") &&
            (op->target[0] != '.' || !json_is_integer(last)))
            json_array_append_new(moves, json_pack("{sssi}", "op", op->name, "position", (int)count - 1));
    }
}

static GnawCase *apply(GnawSearch *search, const json_t *move, G_GNUC_UNUSED int variant) {
    const GnawGraph *graph = search->best.kase->graph;
    const GnawNode *op = gnaw_pass_node(search, move, "op");
    const char *keyword = gnaw_json_get_string(move, "keyword");
    json_t *rest = keyword ? gnaw_json_with(op->kwargs, keyword, NULL) : json_copy((json_t *)op->args);
    if (!keyword)
        json_array_remove(rest, gnaw_json_get_int(move, "position"));
    else if (json_object_size(rest) == 0)
        g_clear_pointer(&rest, json_decref);
    json_t *changed = gnaw_json_with(op->json, keyword ? "kwargs" : "args", rest);
    return gnaw_case_with_graph(search->best.kase, gnaw_graph_drop_unused_inputs(gnaw_graph_with_node(
                                                       graph, op - graph->nodes, changed)));
}

const GnawPass gnaw_pass_arguments = {"dropping arguments", list, apply, 1, true};
