/* Within a subgraph that has to stay one, drops an op that nothing uses, or bypasses it. */
#include "reduce/passes/pass.h"

typedef struct {
    guint subgraph, op;
    GnawArg stand_in;
} Move;

static void list(GnawSearch *search, GnawMoves *moves) {
    const GnawGraph *graph = gnaw_best_case(search)->graph;
    for (guint number = 0; number < graph->n_subgraphs; number++) {
        const GnawGraph *body = graph->subgraphs[number];
        g_autofree bool *used = g_new0(bool, body->n_nodes + 1);
        gnaw_graph_flag_named(body, &body->outputs, used);
        for (guint i = body->n_nodes; i-- > body->n_inputs;) {
            const GnawNode *op = &body->nodes[i];
            if (!used[i])
                gnaw_add_move(moves, ((Move){.subgraph = number, .op = i}), "%s %s", body->name, op->name);
            for (guint k = 0; k < op->n_operands; k++) {
                Move move = {number, i, GNAW_ARG_OF_TEXT(GNAW_ARG_NODE, body->nodes[op->operands[k]].name)};
                used[op->operands[k]] = true;
                if (used[i])
                    gnaw_add_move(moves, move, "%s %s %s", body->name, op->name, move.stand_in.text);
            }
        }
    }
}

static void *apply(GnawSearch *search, const void *data, G_GNUC_UNUSED int variant) {
    const Move *move = data;
    GnawDraft draft = gnaw_draft_begin(search->best.subject),
              body = gnaw_draft_begin_subgraph(&draft, move->subgraph);
    gnaw_draft_replace_uses(&body, g_steal_pointer(&body.graph.nodes[move->op].name), move->stand_in);
    gnaw_draft_finish_subgraph(&body, &draft, move->subgraph);
    return gnaw_draft_finish(&draft);
}

const GnawPass gnaw_pass_bodies = {.phase = "reducing subgraphs", .list = list, .apply = apply};
