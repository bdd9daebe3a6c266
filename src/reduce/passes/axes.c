/* Drops axes of size 1: all of them, or the one at some place. */
#include "reduce/passes/pass.h"

enum { SAME_ARGUMENTS, LOWER_AXES, SHORTER_LISTS, N_VARIANTS };

typedef struct {
    int axis; /* counted from the last; -1 for all */
    int rank; /* the highest of any input */
    GnawArena *arena;
} Move;

static void list(GnawSearch *search, GnawMoves *moves) {
    const GnawGraph *graph = gnaw_best_case(search)->graph;
    bool is_long[GNAW_MAX_RANK] = {0};
    int highest = 0, n_ones = 0;
    gnaw_foreach_input (input, graph) {
        highest = MAX(highest, input->value->rank);
        for (int axis = 0; axis < input->value->rank; axis++)
            is_long[axis] |= input->value->shape[input->value->rank - 1 - axis] != 1;
    }
    /* A tensor of one axis reads as well as a tensor of none. */
    if (highest < 2 || gnaw_case_launches_triton(search->best.subject))
        return;
    for (int axis = 0; axis < highest; axis++)
        n_ones += !is_long[axis];
    if (n_ones > 1)
        gnaw_add_move(moves, ((Move){.axis = -1}), "all");
    for (int axis = highest; axis-- > 0;)
        if (!is_long[axis])
            gnaw_add_move(moves, ((Move){axis, highest, NULL}), "%d of %d", axis, highest);
}

static void squeeze(const GnawInputEdit *edit, const void *data) {
    const Move *move = data;
    if (!edit->value->dtype)
        return;
    GnawTensor old = gnaw_value_layout(edit->value), layout = old;
    const char **symbols = gnaw_arena_array(edit->arena, const char *, old.rank);
    layout.rank = 0;
    for (int axis = 0; axis < old.rank; axis++) {
        bool is_last_left = axis == old.rank - 1 && layout.rank == 0;
        if (old.shape[axis] == 1 && (move->axis < 0 ? !is_last_left : move->axis == old.rank - 1 - axis))
            continue;
        symbols[layout.rank] = gnaw_value_symbol(edit->value, axis);
        layout.shape[layout.rank] = old.shape[axis];
        layout.stride[layout.rank++] = old.stride[axis];
    }
    gnaw_value_set_layout(edit->arena, edit->value, &layout);
    edit->value->symbols = edit->value->symbols ? symbols : NULL;
}

static bool lower_axis(GnawArg *part, void *data) {
    const Move *move = data;
    if (gnaw_arg_int(part) > move->rank - 1 - move->axis && gnaw_arg_int(part) < move->rank)
        part->integer--;
    return false;
}

static bool shorten_list(GnawArg *part, void *data) {
    const Move *move = data;
    bool has_each_axis =
        gnaw_arg_sequence(part) && (int)part->count == move->rank && part->items[0].kind == GNAW_ARG_INT;
    if (has_each_axis)
        *part = gnaw_arg_without(move->arena, part, &part->items[move->rank - 1 - move->axis]);
    return has_each_axis;
}

static void *apply(GnawSearch *search, const void *data, int variant) {
    Move move = *(const Move *)data;
    if (variant != SAME_ARGUMENTS && move.axis < 0)
        return NULL;
    GnawDraft draft = gnaw_pass_change_inputs(search, NULL, squeeze, &move);
    move.arena = draft.kase.arena;
    if (variant != SAME_ARGUMENTS)
        gnaw_draft_map(&draft, variant == LOWER_AXES ? lower_axis : shorten_list, &move);
    return gnaw_draft_finish(&draft);
}

const GnawPass gnaw_pass_axes = {
    .phase = "dropping axes", .list = list, .apply = apply, .n_variants = N_VARIANTS};
