/* Has the users of an op take its operand instead, which keeps them joined to the ops before it. */
#include "reduce/passes/pass.h"

static void list(GnawSearch *search, json_t *moves) {
    const GnawGraph *graph = search->best.kase->graph;
    /* Other ops get other values, which they may not take. */
    if (search->options.ops_only)
        return;
    g_autofree bool *used = g_new0(bool, graph->n_nodes + 1);
    for (guint i = graph->n_nodes; !search->hasty && i-- > graph->n_inputs;)
        for (guint k = 0; k < graph->nodes[i].n_operands; k++) {
            const GnawNode *operand = &graph->nodes[graph->nodes[i].operands[k]];
            used[operand - graph->nodes] = true;
            /* Any other bypass is much like cutting the op away. */
            if (used[i] && operand->target && (!operand->value || gnaw_value_is_tensor(operand->value)))
                json_array_append_new(moves,
                                      json_pack("{ssss}", "op", graph->nodes[i].name, "by", operand->name));
        }
}

static json_t *redirect(const json_t *arg, void *move) {
    return g_strcmp0(gnaw_arg_node(arg), gnaw_json_get_string(move, "op")) == 0
               ? json_pack("{sO}", "node", json_object_get(move, "by"))
               : NULL;
}

static GnawCase *apply(GnawSearch *search, const json_t *move, G_GNUC_UNUSED int variant) {
    const GnawGraph *graph = search->best.kase->graph;
    const GnawRecording *recording = gnaw_search_recording(search);
    if (!recording || recording->writes[gnaw_pass_node(search, move, "op") - graph->nodes])
        return NULL;
    g_autoptr(GnawCase) redirected =
        gnaw_pass_change_arguments(gnaw_case_ref(search->best.kase), redirect, (void *)move);
    return gnaw_pass_keep_live(search, gnaw_json_with(redirected->graph->json, "outputs",
                                                      gnaw_arg_map(graph->outputs, redirect, (void *)move)));
}

const GnawPass gnaw_pass_bypass = {"bypassing ops", list, apply, 1, true};
