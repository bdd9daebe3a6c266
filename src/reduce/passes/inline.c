/* Replaces a higher-order op by one of its subgraphs, which takes the last of the op's operands. */
#include "reduce/passes/pass.h"

static void list(GnawSearch *search, json_t *moves) {
    const GnawGraph *graph = search->best.kase->graph;
    size_t index;
    json_t *arg;
    for (const GnawNode *op = graph->nodes + graph->n_inputs; op < graph->nodes + graph->n_nodes; op++)
        json_array_foreach (op->args, index, arg)
            if (json_object_get(arg, "graph"))
                json_array_append_new(
                    moves, json_pack("{sssO}", "op", op->name, "graph", json_object_get(arg, "graph")));
}

/* `stand_ins` has the argument for each name that has gone. */
static json_t *substitute(const json_t *arg, void *stand_ins) {
    const char *name = gnaw_arg_node(arg);
    return name ? json_incref(json_object_get(stand_ins, name)) : NULL;
}

/* What the body returns, in the names that its ops have once they are appended to `ops`. */
static json_t *append_body(const GnawNode *op, const GnawGraph *outer, const GnawGraph *body, json_t *ops) {
    g_autoptr(json_t) stand_ins = json_object();
    for (guint i = 0; i < body->n_inputs; i++) {
        const char *operand = outer->nodes[op->operands[op->n_operands - body->n_inputs + i]].name;
        json_object_set_new(stand_ins, body->nodes[i].name, json_pack("{ss}", "node", operand));
    }
    for (const GnawNode *inner = body->nodes + body->n_inputs; inner < body->nodes + body->n_nodes; inner++) {
        g_autoptr(json_t) moved = gnaw_node_map(inner->json, substitute, stand_ins);
        g_autofree char *name =
            g_strdup_printf("%s_%u_%u", inner->name, (guint)(op - outer->nodes), body->n_nodes);
        json_array_append_new(ops, gnaw_json_with(moved, "name", json_string(name)));
        json_object_set_new(stand_ins, inner->name, json_pack("{ss}", "node", name));
    }
    g_autoptr(json_t) outputs = gnaw_arg_map(body->outputs, substitute, stand_ins);
    return gnaw_json_get_bool(body->json, "bare_output") ? json_incref(json_array_get(outputs, 0))
                                                         : json_pack("{sO}", "tuple", outputs);
}

/* The item that an op picks from a tuple that is written out, or NULL. */
static json_t *picked_item(const json_t *op) {
    const json_t *args = json_object_get(op, "args"), *index = json_array_get(args, 1);
    return g_str_equal(gnaw_json_get_string(op, "target"), "operator.getitem") && json_is_integer(index)
               ? json_array_get(gnaw_arg_items(json_array_get(args, 0)), json_integer_value(index))
               : NULL;
}

static GnawCase *apply(GnawSearch *search, const json_t *move, G_GNUC_UNUSED int variant) {
    const GnawCase *kase = search->best.kase;
    const GnawGraph *graph = kase->graph;
    const GnawGraph *body = g_hash_table_lookup(graph->subgraphs, gnaw_json_get_string(move, "graph"));
    const GnawNode *chosen = gnaw_pass_node(search, move, "op");
    if (body->n_inputs > chosen->n_operands)
        return NULL;
    g_autoptr(json_t) stand_ins = json_object();
    json_t *ops = json_array();
    for (const GnawNode *op = graph->nodes + graph->n_inputs; op < graph->nodes + graph->n_nodes; op++) {
        g_autoptr(json_t) mapped = gnaw_node_map(op->json, substitute, stand_ins);
        if (op == chosen) {
            g_autoptr(json_t) returned = append_body(op, graph, body, ops);
            /* The forward half of an autograd.Function also returns what it saves. */
            json_t *first = json_array_get(gnaw_arg_items(returned), 0);
            json_object_set(stand_ins, op->name, gnaw_arg_items(first) ? first : returned);
        } else if (!json_equal(mapped, op->json) && picked_item(mapped)) {
            json_object_set(stand_ins, op->name, picked_item(mapped));
        } else {
            json_array_append(ops, mapped);
        }
    }
    json_t *inlined = gnaw_graph_assemble(graph, json_incref(json_object_get(graph->json, "inputs")), ops,
                                          gnaw_arg_map(graph->outputs, substitute, stand_ins));
    if (json_object_get(body->json, "subgraphs")) {
        json_t *subgraphs = json_copy(json_object_get(body->json, "subgraphs"));
        json_object_update_missing(subgraphs, json_object_get(inlined, "subgraphs"));
        json_object_set_new(inlined, "subgraphs", subgraphs);
    }
    g_autoptr(json_t) json = gnaw_json_with(kase->json, "graph", gnaw_graph_drop_unused_inputs(inlined));
    return gnaw_case_new(json, kase->store, NULL);
}

const GnawPass gnaw_pass_inline = {"inlining subgraphs", list, apply, 1, false};
