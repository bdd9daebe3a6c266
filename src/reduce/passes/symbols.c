/* Makes symbolic sizes and numbers static: all of them, or one symbol. */
#include "reduce/passes/pass.h"

static void list(GnawSearch *search, json_t *moves) {
    const GnawGraph *graph = search->best.kase->graph;
    g_autoptr(json_t) symbols = json_object();
    bool has_numbers = false;
    for (const GnawNode *input = graph->nodes; input < graph->nodes + graph->n_inputs; input++) {
        json_t *own = json_object_get(input->value, "sym"), *symbol;
        size_t axis;
        has_numbers |= !gnaw_value_is_tensor(input->value);
        if (json_is_string(own))
            json_object_set(symbols, json_string_value(own), own);
        json_array_foreach (own, axis, symbol)
            if (json_is_string(symbol))
                json_object_set(symbols, json_string_value(symbol), symbol);
    }
    if (has_numbers || json_object_size(symbols))
        json_array_append_new(moves, json_object());
    const char *name;
    json_t *symbol;
    json_object_foreach (json_object_size(symbols) > 1 ? symbols : NULL, name, symbol)
        json_array_append_new(moves, json_pack("{sO}", "symbol", symbol));
}

static bool is_meant(const json_t *symbol, const json_t *move) {
    return !json_object_get(move, "symbol") || json_equal(symbol, json_object_get(move, "symbol"));
}

static json_t *make_static(const GnawNode *node, const json_t *move) {
    json_t *symbols = json_object_get(node->value, "sym"), *symbol;
    if (!symbols)
        return json_incref((json_t *)node->json);
    g_autoptr(json_t) left = json_is_array(symbols) ? json_array() : json_incref(symbols);
    bool any = json_is_string(symbols) && !is_meant(symbols, move);
    size_t axis;
    json_array_foreach (symbols, axis, symbol) {
        bool stays = json_is_string(symbol) && !is_meant(symbol, move);
        json_array_append(left, stays ? symbol : json_null());
        any |= stays;
    }
    return gnaw_json_with(node->json, "value",
                          gnaw_json_with(node->value, "sym", any ? json_incref(left) : NULL));
}

static GnawCase *apply(GnawSearch *search, const json_t *move, G_GNUC_UNUSED int variant) {
    const GnawGraph *graph = search->best.kase->graph;
    json_t *inputs = json_array(), *ops = json_array();
    for (guint i = 0; i < graph->n_nodes; i++)
        json_array_append_new(i < graph->n_inputs ? inputs : ops, make_static(&graph->nodes[i], move));
    GnawCase *kase = gnaw_case_with_graph(
        search->best.kase, gnaw_graph_assemble(graph, inputs, ops, json_incref((json_t *)graph->outputs)));
    for (guint i = kase->graph->n_inputs; i-- > 0;) {
        const json_t *value = kase->graph->nodes[i].value;
        if (gnaw_value_is_tensor(value) || json_object_get(value, "sym"))
            continue;
        g_autoptr(GnawCase) old = kase;
        kase = gnaw_case_with_graph(old,
                                    gnaw_graph_without_node(old->graph, i, json_object_get(value, "scalar")));
    }
    return kase;
}

const GnawPass gnaw_pass_symbols = {"fixing symbolic sizes", list, apply, 1, false};
