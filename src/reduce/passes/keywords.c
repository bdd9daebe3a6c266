/* Names the arguments that a reader could not tell apart, and drops those that have their defaults:
 * avg_pool2d(x, 3, 2, 0, True) becomes avg_pool2d(x, kernel_size=3, stride=2, ceil_mode=True). */
#include "reduce/passes/pass.h"

/* The place of the first constant, if the call is hard to read without names; otherwise 0. */
static guint first_to_name(const GnawNode *op) {
    guint first = 1, n_constants = 0;
    bool has_flag = false;
    for (guint i = op->args.count; i-- > 1;)
        if (!gnaw_arg_node(&op->args.items[i])) {
            first = i;
            n_constants++;
            has_flag |= op->args.items[i].kind == GNAW_ARG_BOOL;
        }
    bool is_plain = g_str_has_prefix(op->target, "operator.") || g_str_has_prefix(op->target, "torch.ops.");
    return !is_plain && (has_flag || n_constants > (op->target[0] == '.' ? 2 : 1)) ? first : 0;
}

/* A move is an op, or NULL for all. */
static void list(GnawSearch *search, GnawMoves *moves) {
    const GnawGraph *graph = gnaw_best_case(search)->graph;
    gnaw_foreach_op (op, graph)
        if (first_to_name(op) && gnaw_graph_count_ops(graph) <= GNAW_FEW_PARTS && !search->short_timeout) {
            gnaw_add_move(moves, (const GnawNode *){NULL}, "all ops");
            gnaw_add_move(moves, op, "%s", op->name);
        }
}

/* Where a list of equal numbers is expected, one number stands for it. */
static bool is_same(const GnawArg *a, const GnawArg *b) {
    guint count = MAX(a->count, b->count);
    for (guint i = 0; i < count; i++)
        if (!gnaw_arg_equal(gnaw_arg_sequence(a) ? gnaw_arg_at(a, i) : a,
                            gnaw_arg_sequence(b) ? gnaw_arg_at(b, i) : b))
            return false;
    return count || gnaw_arg_equal(a, b);
}

static void *apply(GnawSearch *search, const void *move, G_GNUC_UNUSED int variant) {
    const GnawNode *only = *(const GnawNode *const *)move;
    const GnawRecording *recording = gnaw_search_recording(search);
    GnawDraft draft = gnaw_draft_begin(search->best.subject);
    for (guint i = draft.graph.n_inputs; recording && i < draft.graph.n_nodes; i++) {
        const GnawNode *old = &gnaw_best_case(search)->graph->nodes[i];
        const GnawArg *signature = gnaw_arg_at(recording->signatures, i);
        GnawNode *op = &draft.graph.nodes[i];
        if (!first_to_name(old) || (only && only != old) || gnaw_arg_count(signature) < old->args.count)
            continue;
        op->args.count = first_to_name(old);
        op->kwargs = (GnawArg){0};
        for (guint k = op->args.count; k < old->args.count; k++) {
            const GnawArg *parameter = &signature->items[k], *usual = gnaw_arg_at(parameter, 1);
            const char *name = gnaw_arg_string(gnaw_arg_at(parameter, 0));
            if (gnaw_is_identifier(name) && !(usual && is_same(&old->args.items[k], usual)))
                op->kwargs =
                    gnaw_arg_with(draft.kase.arena, &op->kwargs,
                                  gnaw_arena_printf(draft.kase.arena, "%s", name), &old->args.items[k]);
        }
        gnaw_arg_foreach (keyword, &old->kwargs)
            op->kwargs = gnaw_arg_with(draft.kase.arena, &op->kwargs, keyword->key, keyword);
    }
    return gnaw_draft_finish(&draft);
}

const GnawPass gnaw_pass_keywords = {.phase = "naming arguments", .list = list, .apply = apply};
