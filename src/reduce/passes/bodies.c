/* Within a subgraph that has to stay one, drops an op that nothing uses, or bypasses it. */
#include "reduce/passes/pass.h"

static bool is_other_node(const json_t *arg, void *name) {
    return g_strcmp0(gnaw_arg_node(arg), name) != 0;
}

static void list_body(const char *name, const GnawGraph *body, json_t *moves) {
    g_autofree bool *used = g_new0(bool, body->n_nodes + 1);
    for (guint i = body->n_nodes; i-- > body->n_inputs;) {
        const GnawNode *op = &body->nodes[i];
        used[i] |= !gnaw_arg_walk(body->outputs, is_other_node, (char *)op->name);
        if (!used[i])
            json_array_append_new(moves, json_pack("{sssssn}", "graph", name, "op", op->name, "by"));
        for (guint k = 0; k < op->n_operands; k++) {
            used[op->operands[k]] = true;
            if (used[i])
                json_array_append_new(moves, json_pack("{sssss{ss}}", "graph", name, "op", op->name, "by",
                                                       "node", body->nodes[op->operands[k]].name));
        }
    }
}

static void list(GnawSearch *search, json_t *moves) {
    const GnawGraph *graph = search->best.kase->graph;
    const char *name;
    json_t *subgraph;
    json_object_foreach (json_object_get(graph->json, "subgraphs"), name, subgraph)
        list_body(name, g_hash_table_lookup(graph->subgraphs, name), moves);
}

static GnawCase *apply(GnawSearch *search, const json_t *move, G_GNUC_UNUSED int variant) {
    const GnawGraph *graph = search->best.kase->graph;
    const char *name = gnaw_json_get_string(move, "graph");
    const GnawGraph *body = g_hash_table_lookup(graph->subgraphs, name);
    json_t *smaller = gnaw_graph_without_node(body, gnaw_graph_find(body, gnaw_json_get_string(move, "op")),
                                              json_object_get(move, "by"));
    json_t *subgraphs = gnaw_json_with(json_object_get(graph->json, "subgraphs"), name, smaller);
    return gnaw_case_with_graph(search->best.kase, gnaw_json_with(graph->json, "subgraphs", subgraphs));
}

const GnawPass gnaw_pass_bodies = {"reducing subgraphs", list, apply, 1, false};
