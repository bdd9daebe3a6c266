/* Leaves an argument to its default: a keyword, or the last of several. Also rounds long numbers. */
#include "reduce/passes/pass.h"

typedef struct {
    guint op;
    const GnawArg *dropped; /* NULL to round the op's numbers */
    bool is_keyword;
} Move;

static bool is_short(const GnawArg *arg, G_GNUC_UNUSED void *data) {
    return arg->kind != GNAW_ARG_FLOAT || gnaw_pass_shorten(arg->real) == arg->real;
}

static void list(GnawSearch *search, GnawMoves *moves) {
    const GnawGraph *graph = gnaw_best_case(search)->graph;
    if (gnaw_case_launches_triton(search->best.subject))
        return;
    gnaw_foreach_op (op, graph) {
        guint index = op - graph->nodes, count = op->args.count;
        const GnawArg *last = gnaw_arg_at(&op->args, count - 1);
        gnaw_arg_foreach (keyword, &op->kwargs)
            gnaw_add_move(moves, ((Move){index, keyword, true}), "%s %s", op->name, keyword->key);
        if (count > 2 && !g_str_has_prefix(op->target, "operator.") &&
            (op->target[0] != '.' || !gnaw_arg_is(last, GNAW_ARG_INT)))
            gnaw_add_move(moves, ((Move){index, last, false}), "%s %u", op->name, count);
        if (!gnaw_node_walk(op, is_short, NULL))
            gnaw_add_move(moves, ((Move){.op = index}), "%s", op->name);
    }
}

static bool shorten(GnawArg *part, G_GNUC_UNUSED void *data) {
    if (part->kind == GNAW_ARG_FLOAT)
        part->real = gnaw_pass_shorten(part->real);
    return false;
}

static void *apply(GnawSearch *search, const void *data, G_GNUC_UNUSED int variant) {
    const Move *move = data;
    GnawDraft draft = gnaw_draft_begin(search->best.subject);
    GnawNode *op = &draft.graph.nodes[move->op];
    if (!move->dropped)
        gnaw_node_map(draft.kase.arena, op, shorten, NULL);
    else if (move->is_keyword)
        op->kwargs = gnaw_arg_with(draft.kase.arena, &op->kwargs, move->dropped->key, NULL);
    else
        op->args.count--;
    gnaw_draft_drop_unused_inputs(&draft);
    return gnaw_draft_finish(&draft);
}

const GnawPass gnaw_pass_arguments = {.phase = "simplifying arguments", .list = list, .apply = apply};
