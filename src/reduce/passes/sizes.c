/* Shrinks sizes. Axes and arguments that hold the same number are taken to be tied, and change together.
 *
 * A move has "to", and may narrow what it is about with "size", "axis" (counted from the last) and "input".
 */
#include "reduce/passes/crop.h"

/* Smaller numbers in arguments are more often axes than sizes. */
enum { SMALLEST_SIZE = 4, FEW_BYTES = 32 };
enum { WITH_ARGUMENTS, WITHOUT_ARGUMENTS, WITH_MULTIPLES, WITH_SMALL_ARGUMENTS, N_VARIANTS };

static bool note_integer(const json_t *arg, void *integers) {
    if (json_integer_value(arg) >= SMALLEST_SIZE)
        g_hash_table_add(integers, GSIZE_TO_POINTER(json_integer_value(arg)));
    return true;
}

static void add_size(json_t *sizes, int64_t size, const char *node, size_t axis) {
    size_t place = 0;
    while (place < json_array_size(sizes) && gnaw_json_get_int(json_array_get(sizes, place), "size") > size)
        place++;
    if (size > 1 && gnaw_json_get_int(json_array_get(sizes, place), "size") != size)
        json_array_insert_new(sizes, place,
                              json_pack("{sIs[si]}", "size", (json_int_t)size, "site", node, (int)axis));
}

/* Each size, the largest first, with the first place that has it. */
static json_t *find_sizes(GnawSearch *search) {
    const GnawGraph *graph = search->best.kase->graph;
    g_autoptr(GHashTable) integers = g_hash_table_new(NULL, NULL);
    /* How far outside its buffer a kernel reaches decides whether it crashes. */
    bool wild = gnaw_verdict_is(search->best.verdict, "crash") &&
                !gnaw_json_get_bool(search->best.verdict, "overrun");
    for (guint i = graph->n_inputs; !wild && i < graph->n_nodes; i++)
        gnaw_node_walk(&graph->nodes[i], note_integer, integers);
    const GnawRecording *recording = g_hash_table_size(integers) ? gnaw_search_recording(search) : NULL;
    json_t *sizes = json_array(), *size;
    size_t axis;
    for (guint i = 0; i < (recording ? graph->n_nodes : graph->n_inputs); i++) {
        const json_t *value =
            i < graph->n_inputs ? graph->nodes[i].value : gnaw_recording_value(recording, i);
        json_array_foreach (json_object_get(value, "shape"), axis, size)
            if (i < graph->n_inputs ||
                g_hash_table_contains(integers, GSIZE_TO_POINTER(json_integer_value(size))))
                add_size(sizes, json_integer_value(size), graph->nodes[i].name, axis);
    }
    return sizes;
}

/* A move is known by its site, so that what was refused is not tried again after each halving. */
static void add_move(json_t *moves, const json_t *found, int64_t to, bool from_end) {
    if (to < gnaw_json_get_int(found, "size"))
        json_array_append_new(moves,
                              json_pack("{s[OIb]sOsIsb}", "id", json_object_get(found, "site"),
                                        (json_int_t)to, from_end, "size", json_object_get(found, "size"),
                                        "to", (json_int_t)to, "from_end", from_end));
}

static void list_ladder(json_t *moves, const json_t *found, bool thorough) {
    int64_t size = gnaw_json_get_int(found, "size");
    add_move(moves, found, 1, false);
    add_move(moves, found, 2, false);
    if (!thorough && size < 8)
        return;
    /* One vector and the same tail. */
    add_move(moves, found, 8 + size % 8, false);
    add_move(moves, found, 16 + size % 16, false);
    if (size >= 256)
        add_move(moves, found, size / 8, false);
    add_move(moves, found, (size + 1) / 2, false);
    add_move(moves, found, (size + 1) / 2, true);
    if (size <= 8)
        add_move(moves, found, size - 1, false);
}

/* Equal sizes need not be tied. */
static void list_axes(const GnawGraph *graph, json_t *moves, bool thorough) {
    g_autoptr(json_t) single = json_array();
    guint n_long[GNAW_MAX_RANK] = {0}, total = 0;
    for (const GnawNode *input = graph->nodes; input < graph->nodes + graph->n_inputs; input++) {
        const json_t *shape = json_object_get(input->value, "shape");
        for (size_t axis = 0, rank = json_array_size(shape); axis < rank; axis++) {
            int64_t size = gnaw_json_int_at(shape, rank - 1 - axis);
            n_long[axis] += size > 1;
            total += size > 1;
            if (size > 2 && thorough)
                json_array_append_new(single, json_pack("{sssisI}", "input", input->name, "axis", (int)axis,
                                                        "to", (json_int_t)(size < 16 ? 1 : size / 2)));
        }
    }
    for (int axis = GNAW_MAX_RANK; total > 1 && axis-- > 0;)
        for (int to = 1; n_long[axis] && to <= 2; to++)
            json_array_append_new(moves, json_pack("{sisi}", "axis", axis, "to", to));
    if (total > 1)
        json_array_extend(moves, single);
}

static void list(GnawSearch *search, json_t *moves) {
    g_autoptr(json_t) sizes = find_sizes(search);
    int64_t bytes = gnaw_case_input_bytes(search->best.kase);
    size_t index;
    json_t *found;
    for (int to = 1; json_array_size(sizes) > 1 && to <= 2; to++)
        json_array_append_new(moves, json_pack("{si}", "to", to));
    json_array_foreach (sizes, index, found)
        list_ladder(moves, found, bytes > FEW_BYTES);
    if (bytes > FEW_BYTES)
        list_axes(search->best.kase->graph, moves, bytes > 8 * FEW_BYTES);
}

static int64_t shrink(int64_t size, const json_t *move) {
    int64_t meant = gnaw_json_get_int(move, "size"), to = gnaw_json_get_int(move, "to");
    if (meant && size > meant && size % meant == 0 && gnaw_json_get_int(move, "variant") == WITH_MULTIPLES)
        return size / meant * to;
    return !meant || size == meant ? MIN(size, to) : size;
}

static void note_change(const json_t *move, int64_t size) {
    json_array_append_new(json_object_get(move, "changed"), json_integer(size));
}

static json_t *shrink_input(GnawSearch *search, const GnawNode *input, const json_t *move) {
    if (!gnaw_value_is_tensor(input->value))
        return NULL;
    GnawTensor layout = gnaw_value_layout(input->value);
    const json_t *only = json_object_get(move, "axis");
    for (int axis = 0; axis < layout.rank; axis++) {
        int64_t size = layout.shape[axis];
        if (!only || json_integer_value(only) == layout.rank - 1 - axis)
            layout.shape[axis] = shrink(size, move);
        if (layout.shape[axis] != size)
            note_change(move, size);
    }
    return gnaw_pass_crop(search, input, layout.shape, gnaw_json_get_bool(move, "from_end"),
                          gnaw_json_get_int(move, "size"), gnaw_json_get_int(move, "to"));
}

static json_t *shrink_argument(const json_t *arg, void *move) {
    int64_t number = json_integer_value(arg), variant = gnaw_json_get_int(move, "variant");
    bool tied = variant == WITH_MULTIPLES;
    size_t index;
    json_t *size;
    json_array_foreach (json_object_get(move, "changed"), index, size)
        tied |= json_equal(size, arg);
    return tied && number >= (variant == WITH_SMALL_ARGUMENTS ? 2 : SMALLEST_SIZE)
               ? json_integer(shrink(number, move))
               : NULL;
}

/* A symbolic number follows the axes that it was equal to. */
static json_t *shrink_scalar_or_tensor(GnawSearch *search, const GnawNode *input, const json_t *move) {
    const json_t *number = json_object_get(input->value, "scalar");
    if (!json_is_integer(number) || json_object_get(move, "axis"))
        return shrink_input(search, input, move);
    return gnaw_json_with(input->value, "scalar", json_integer(shrink(json_integer_value(number), move)));
}

static GnawCase *apply(GnawSearch *search, const json_t *plain_move, int variant) {
    g_autoptr(json_t) move = gnaw_json_with(plain_move, "variant", json_integer(variant));
    g_autoptr(json_t) sizes = json_object_get(move, "axis") ? NULL : find_sizes(search);
    size_t index;
    json_t *found;
    json_object_set_new(move, "changed", json_array());
    json_array_foreach (sizes, index, found)
        note_change(move, gnaw_json_get_int(found, "size"));
    GnawCase *kase = gnaw_pass_change_inputs(search, move, shrink_scalar_or_tensor);
    return variant == WITHOUT_ARGUMENTS ? kase : gnaw_pass_change_arguments(kase, shrink_argument, move);
}

const GnawPass gnaw_pass_sizes = {"shrinking sizes", list, apply, N_VARIANTS, true};
