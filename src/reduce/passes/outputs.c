/* Drops outputs, with the ops and inputs that only they needed. */
#include "reduce/passes/pass.h"

static void list(GnawSearch *search, json_t *moves) {
    const json_t *outputs = search->best.kase->graph->outputs;
    const json_t *difference = json_object_get(search->best.verdict, "difference");
    json_t *wrong = g_strcmp0(gnaw_json_get_string(difference, "what"), "output") == 0
                        ? json_array_get(outputs, gnaw_json_int_at(json_object_get(difference, "path"), 0))
                        : NULL;
    if (json_array_size(outputs) > 1)
        json_array_append_new(
            moves,
            json_pack("{sO}", "only", wrong ? wrong : json_array_get(outputs, json_array_size(outputs) - 1)));
    json_array_append_new(moves, json_pack("{sb}", "ends", true));
    json_array_append_new(moves, json_object());
    size_t index;
    json_t *output;
    json_array_foreach (outputs, index, output)
        if (output != wrong)
            json_array_append_new(moves, json_pack("{sO}", "without", output));
}

static bool is_used(const GnawGraph *graph, const json_t *output) {
    int node = gnaw_graph_find(graph, gnaw_arg_node(output));
    for (guint i = MAX(node, 0); i < graph->n_nodes; i++)
        for (guint k = 0; k < graph->nodes[i].n_operands; k++)
            if ((int)graph->nodes[i].operands[k] == node)
                return true;
    return false;
}

static bool keeps(const GnawGraph *graph, const json_t *move, const json_t *output) {
    const json_t *only = json_object_get(move, "only");
    if (json_object_get(move, "ends"))
        return !is_used(graph, output);
    return only ? json_equal(output, only) : !json_equal(output, json_object_get(move, "without"));
}

static GnawCase *apply(GnawSearch *search, const json_t *move, G_GNUC_UNUSED int variant) {
    const GnawGraph *graph = search->best.kase->graph;
    json_t *outputs = json_array(), *output;
    size_t index;
    json_array_foreach (graph->outputs, index, output)
        if (keeps(graph, move, output))
            json_array_append(outputs, output);
    json_t *changed = gnaw_json_with(graph->json, "outputs", outputs);
    json_object_del(changed, "bare_output");
    return gnaw_pass_keep_live(search, changed);
}

const GnawPass gnaw_pass_outputs = {"dropping outputs", list, apply, 1, false};
