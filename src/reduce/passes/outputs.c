/* Drops outputs, with the ops and inputs that only they needed. */
#include "reduce/passes/pass.h"

typedef struct {
    enum { ONLY_THIS, THOSE_NO_OP_USES, ALL, ALL_BUT_THIS } keeps;
    const GnawArg *output;
} Move;

static void add(GnawMoves *moves, Move move) {
    g_autoptr(json_t) json = move.output ? gnaw_arg_json(move.output) : json_null();
    g_autofree char *text = gnaw_json_text(json);
    gnaw_add_move(moves, move, "%d %s", move.keeps, text);
}

static void list(GnawSearch *search, GnawMoves *moves) {
    const GnawArg *outputs = &gnaw_best_case(search)->graph->outputs;
    const GnawWrongValue *value = &search->best.verdict->wrong;
    const GnawArg *wrong = value->what == GNAW_OUTPUT ? gnaw_arg_at(outputs, value->path[0]) : NULL;
    if (outputs->count > 1)
        add(moves, (Move){ONLY_THIS, wrong ? wrong : &outputs->items[outputs->count - 1]});
    add(moves, (Move){THOSE_NO_OP_USES, NULL});
    add(moves, (Move){ALL, NULL});
    gnaw_arg_foreach (output, outputs)
        if (output != wrong)
            add(moves, (Move){ALL_BUT_THIS, output});
}

static void *apply(GnawSearch *search, const void *data, G_GNUC_UNUSED int variant) {
    const Move *move = data;
    const GnawGraph *graph = gnaw_best_case(search)->graph;
    g_autofree bool *used = g_new0(bool, graph->n_nodes + 1);
    gnaw_foreach_op (op, graph)
        for (guint k = 0; k < op->n_operands; k++)
            used[op->operands[k]] = move->keeps == THOSE_NO_OP_USES;
    GnawDraft draft = gnaw_draft_begin(search->best.subject);
    GnawArg *kept = gnaw_arena_array(draft.kase.arena, GnawArg, graph->outputs.count);
    draft.graph.outputs = (GnawArg){.kind = GNAW_ARG_LIST, .items = kept};
    draft.graph.bare_output = false;
    gnaw_arg_foreach (output, &graph->outputs) {
        int node = gnaw_graph_find(graph, gnaw_arg_node(output));
        if (gnaw_arg_equal(output, move->output) == (move->keeps == ONLY_THIS) && (node < 0 || !used[node]))
            kept[draft.graph.outputs.count++] = *output;
    }
    return gnaw_pass_keep_live(search, &draft);
}

const GnawPass gnaw_pass_outputs = {.phase = "dropping outputs", .list = list, .apply = apply};
