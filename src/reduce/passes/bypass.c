/* Has the users of an op take its operand instead, which keeps them joined to the ops before it. */
#include "reduce/passes/pass.h"

typedef struct {
    guint op;
    const char *operand;
} Move;

static void list(GnawSearch *search, GnawMoves *moves) {
    const GnawGraph *graph = gnaw_best_case(search)->graph;
    if (search->options.cutting_only || search->short_timeout ||
        gnaw_case_launches_triton(search->best.subject))
        return;
    g_autofree bool *used = g_new0(bool, graph->n_nodes + 1);
    for (guint i = graph->n_nodes; i-- > graph->n_inputs;)
        for (guint k = 0; k < graph->nodes[i].n_operands; k++) {
            const GnawNode *operand = &graph->nodes[graph->nodes[i].operands[k]];
            used[operand - graph->nodes] = true;
            if (gnaw_best_case(search)->module &&
                !gnaw_value_same_type(operand->value, graph->nodes[i].value))
                continue;
            /* Any other bypass is much like cutting the op away. */
            if (used[i] && operand->target && operand->value->kind <= GNAW_VALUE_TENSOR)
                gnaw_add_move(moves, ((Move){i, operand->name}), "%s %s", graph->nodes[i].name,
                              operand->name);
        }
}

static void *apply(GnawSearch *search, const void *data, G_GNUC_UNUSED int variant) {
    const Move *move = data;
    const GnawRecording *recording = gnaw_search_recording(search);
    if (!recording || recording->writes[move->op])
        return NULL;
    GnawDraft draft = gnaw_draft_begin(search->best.subject);
    gnaw_draft_replace_uses(&draft, draft.graph.nodes[move->op].name,
                            GNAW_ARG_OF_TEXT(GNAW_ARG_NODE, move->operand));
    return gnaw_pass_keep_live(search, &draft);
}

const GnawPass gnaw_pass_bypass = {.phase = "bypassing ops", .list = list, .apply = apply};
