/* Drops axes of size 1: all of them, or the one at a place that is counted from the last. */
#include "reduce/passes/pass.h"

enum { SAME_ARGUMENTS, LOWER_AXES, SHORTER_LISTS, N_VARIANTS };

static int highest_rank(const GnawGraph *graph) {
    size_t highest = 0;
    for (guint i = 0; i < graph->n_inputs; i++)
        highest = MAX(highest, json_array_size(json_object_get(graph->nodes[i].value, "shape")));
    return (int)highest;
}

static void list(GnawSearch *search, json_t *moves) {
    const GnawGraph *graph = search->best.kase->graph;
    int highest = highest_rank(graph);
    g_autoptr(json_t) single = json_array();
    for (int axis = highest; axis-- > 0;) {
        bool all_ones = true;
        for (guint i = 0; i < graph->n_inputs; i++) {
            const json_t *shape = json_object_get(graph->nodes[i].value, "shape");
            int rank = (int)json_array_size(shape);
            all_ones &= axis >= rank || gnaw_json_int_at(shape, rank - 1 - axis) == 1;
        }
        /* A tensor of one axis reads as well as a tensor of none. */
        if (all_ones && highest > 1)
            json_array_append_new(single, json_pack("{sisi}", "axis", axis, "rank", highest));
    }
    if (json_array_size(single) > 1)
        json_array_append_new(moves, json_object());
    json_array_extend(moves, single);
}

static json_t *squeeze(G_GNUC_UNUSED GnawSearch *search, const GnawNode *input, const json_t *move) {
    if (!gnaw_value_is_tensor(input->value))
        return NULL;
    const json_t *only = json_object_get(move, "axis"), *symbols = json_object_get(input->value, "sym");
    GnawTensor old = gnaw_value_layout(input->value), layout = old;
    g_autoptr(json_t) kept_symbols = json_array();
    layout.rank = 0;
    for (int axis = 0; axis < old.rank; axis++) {
        bool is_last_left = axis == old.rank - 1 && layout.rank == 0;
        if (old.shape[axis] == 1 && (only ? json_integer_value(only) == old.rank - 1 - axis : !is_last_left))
            continue;
        json_array_append(kept_symbols, json_array_get(symbols, axis));
        layout.shape[layout.rank] = old.shape[axis];
        layout.stride[layout.rank++] = old.stride[axis];
    }
    json_t *value = gnaw_pass_with_layout(input->value, &layout);
    if (symbols)
        json_object_set(value, "sym", kept_symbols);
    return value;
}

static json_t *lower_axis(const json_t *arg, void *move) {
    int64_t rank = gnaw_json_get_int(move, "rank"), gone = rank - 1 - gnaw_json_get_int(move, "axis");
    int64_t number = json_integer_value(arg);
    return number > gone && number < rank ? json_integer(number - 1) : NULL;
}

static json_t *shorten_list(const json_t *arg, void *move) {
    int64_t rank = gnaw_json_get_int(move, "rank"), gone = rank - 1 - gnaw_json_get_int(move, "axis");
    json_t *items = gnaw_arg_items(arg);
    if ((int64_t)json_array_size(items) != rank || !json_is_integer(json_array_get(items, 0)))
        return NULL;
    json_t *shorter = json_copy(items);
    json_array_remove(shorter, gone);
    return items == arg ? shorter : json_pack("{so}", "tuple", shorter);
}

static GnawCase *apply(GnawSearch *search, const json_t *move, int variant) {
    if (variant != SAME_ARGUMENTS && !json_object_get(move, "axis"))
        return NULL;
    GnawCase *kase = gnaw_pass_change_inputs(search, move, squeeze);
    return variant == SAME_ARGUMENTS
               ? kase
               : gnaw_pass_change_arguments(kase, variant == LOWER_AXES ? lower_axis : shorten_list,
                                            (void *)move);
}

const GnawPass gnaw_pass_axes = {"dropping axes", list, apply, N_VARIANTS, true};
