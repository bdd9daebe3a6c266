/* Shrinks sizes. Axes and arguments that hold the same number are taken to be tied, and change together. */
#include "reduce/passes/pass.h"

/* Smaller numbers in arguments are more often axes than sizes. */
enum { SMALLEST_SIZE = 4, FEW_BYTES = 32, ANY_AXIS = -1 };
enum { WITH_ARGUMENTS, WITHOUT_ARGUMENTS, WITH_MULTIPLES, WITH_SMALL_ARGUMENTS, N_VARIANTS };

typedef struct {
    int64_t to;
    /* What is to shrink; each may be left open, as 0, ANY_AXIS or NULL. An axis is counted from the last. */
    int64_t size;
    int axis;
    const GnawNode *input;
    bool from_end;
    int variant;         /* from here on, set while it is applied */
    GHashTable *changed; /* the set of sizes that arguments are to follow */
} Move;

/* A size, and the first place that has it. */
typedef struct {
    int64_t size;
    const char *node;
    int axis;
} Size;

static bool note_integer(const GnawArg *arg, void *integers) {
    if (gnaw_arg_int(arg) >= SMALLEST_SIZE)
        g_hash_table_add(integers, GSIZE_TO_POINTER(arg->integer));
    return true;
}

static void add_size(GArray *sizes, Size found) {
    guint place = 0;
    while (place < sizes->len && g_array_index(sizes, Size, place).size > found.size)
        place++;
    if (found.size > 1 && (place == sizes->len || g_array_index(sizes, Size, place).size != found.size))
        g_array_insert_val(sizes, place, found);
}

/* The sizes of the inputs, and those of other values that an argument holds too. The largest comes first. */
static GArray *find_sizes(GnawSearch *search) {
    const GnawGraph *graph = gnaw_best_case(search)->graph;
    g_autoptr(GHashTable) integers = g_hash_table_new(NULL, NULL);
    /* How far outside its buffer a kernel reaches decides whether it crashes, so then the arguments stay. */
    bool is_stray_access = search->best.verdict->kind == GNAW_CRASH && !search->best.verdict->overrun;
    for (guint i = graph->n_inputs; !is_stray_access && i < graph->n_nodes; i++)
        gnaw_node_walk(&graph->nodes[i], note_integer, integers);
    const GnawRecording *recording = g_hash_table_size(integers) ? gnaw_search_recording(search) : NULL;
    GArray *sizes = g_array_new(FALSE, FALSE, sizeof(Size));
    for (guint i = 0; i < (recording ? graph->n_nodes : graph->n_inputs); i++) {
        const GnawValue *value = i < graph->n_inputs ? graph->nodes[i].value : &recording->values[i];
        for (int axis = 0; axis < value->rank; axis++)
            if (i < graph->n_inputs || g_hash_table_contains(integers, GSIZE_TO_POINTER(value->shape[axis])))
                add_size(sizes, (Size){value->shape[axis], graph->nodes[i].name, axis});
    }
    return sizes;
}

static void list_steps(GnawMoves *moves, const Size *found, bool thorough) {
    int64_t size = found->size, half = (size + 1) / 2;
    /* The third and the fourth leave one vector and the same tail. The second half is taken from the other
     * end. */
    int64_t steps[] = {1,
                       2,
                       8 + size % 8,
                       16 + size % 16,
                       size >= 256 ? size / 8 : size,
                       half,
                       half,
                       size <= 8 ? size - 1 : size};
    for (size_t i = 0; i < (thorough || size >= 8 ? G_N_ELEMENTS(steps) : 2); i++) {
        Move move = {.to = steps[i], .size = size, .axis = ANY_AXIS, .from_end = i == 6};
        /* The id has the place and not the size, so what was refused is not tried again after each halving.
         */
        if (move.to < size)
            gnaw_add_move(moves, move, "%s %d to %jd %d", found->node, found->axis, (intmax_t)move.to,
                          move.from_end);
    }
}

/* Equal sizes need not be tied. */
static void list_axes(const GnawGraph *graph, GnawMoves *moves, bool thorough) {
    guint n_long[GNAW_MAX_RANK] = {0}, total = 0;
    gnaw_foreach_input (input, graph)
        for (int axis = 0, rank = input->value->rank; axis < rank; axis++)
            if (input->value->shape[rank - 1 - axis] > 1 && ++total)
                n_long[axis]++;
    for (int axis = GNAW_MAX_RANK; total > 1 && axis-- > 0;)
        for (int to = 1; n_long[axis] && to <= 2; to++)
            gnaw_add_move(moves, ((Move){.to = to, .axis = axis}), "%d to %d", axis, to);
    gnaw_foreach_input (input, graph)
        for (int axis = 0, rank = input->value->rank; thorough && total > 1 && axis < rank; axis++) {
            int64_t size = input->value->shape[rank - 1 - axis], to = size < 16 ? 1 : size / 2;
            if (size > 2)
                gnaw_add_move(moves, ((Move){.to = to, .axis = axis, .input = input}), "%s %d to %jd",
                              input->name, axis, (intmax_t)to);
        }
}

static void list(GnawSearch *search, GnawMoves *moves) {
    if (gnaw_case_launches_triton(search->best.subject))
        return;
    g_autoptr(GArray) sizes = find_sizes(search);
    int64_t bytes = gnaw_case_input_bytes(search->best.subject);
    for (int to = 1; sizes->len > 1 && to <= 2; to++)
        gnaw_add_move(moves, ((Move){.to = to, .axis = ANY_AXIS}), "to %d", to);
    for (guint i = 0; i < sizes->len; i++)
        list_steps(moves, &g_array_index(sizes, Size, i), bytes > FEW_BYTES);
    if (bytes > FEW_BYTES)
        list_axes(gnaw_best_case(search)->graph, moves, bytes > 8 * FEW_BYTES);
}

static int64_t shrink(int64_t size, const Move *move) {
    if (move->size && size > move->size && size % move->size == 0 && move->variant == WITH_MULTIPLES)
        return size / move->size * move->to;
    return !move->size || size == move->size ? MIN(size, move->to) : size;
}

static void shrink_input(const GnawInputEdit *edit, const void *data) {
    const Move *move = data;
    GnawValue *value = edit->value;
    /* A symbolic number follows the axes that it was equal to. */
    if (gnaw_arg_is(value->scalar, GNAW_ARG_INT) && move->axis == ANY_AXIS)
        value->scalar = gnaw_arena_copy(edit->arena, &GNAW_ARG_OF_INT(shrink(value->scalar->integer, move)),
                                        sizeof(GnawArg));
    int64_t shape[GNAW_MAX_RANK];
    for (int axis = 0; axis < value->rank; axis++) {
        bool is_meant = move->axis == ANY_AXIS || move->axis == value->rank - 1 - axis;
        shape[axis] = is_meant ? shrink(value->shape[axis], move) : value->shape[axis];
        if (shape[axis] != value->shape[axis])
            g_hash_table_add(move->changed, GSIZE_TO_POINTER(value->shape[axis]));
    }
    if (value->dtype)
        gnaw_pass_crop(edit, shape, move->from_end, move->size, move->to);
}

static bool shrink_argument(GnawArg *part, void *data) {
    const Move *move = data;
    if (gnaw_arg_int(part) >= (move->variant == WITH_SMALL_ARGUMENTS ? 2 : SMALLEST_SIZE) &&
        (move->variant == WITH_MULTIPLES ||
         g_hash_table_contains(move->changed, GSIZE_TO_POINTER(part->integer))))
        part->integer = shrink(part->integer, move);
    return false;
}

static void *apply(GnawSearch *search, const void *data, int variant) {
    Move move = *(const Move *)data;
    g_autoptr(GHashTable) changed = move.changed = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) sizes = move.axis == ANY_AXIS ? find_sizes(search) : NULL;
    move.variant = variant;
    for (guint i = 0; sizes && i < sizes->len; i++)
        g_hash_table_add(changed, GSIZE_TO_POINTER(g_array_index(sizes, Size, i).size));
    GnawDraft draft = gnaw_pass_change_inputs(search, move.input, shrink_input, &move);
    if (variant != WITHOUT_ARGUMENTS)
        gnaw_draft_map(&draft, shrink_argument, &move);
    return gnaw_draft_finish(&draft);
}

const GnawPass gnaw_pass_sizes = {
    .phase = "shrinking sizes", .list = list, .apply = apply, .n_variants = N_VARIANTS};
