/* Replaces an input's values by a fill. Where that loses the bug, it rounds them, and zeroes all that it can.
 */
#include "reduce/passes/pass.h"

#include <math.h>

enum { FEW_ELEMENTS = 8, MOST_SHORTENED_BYTES = 1024 };
enum { ONES, RANDN, ZEROS, ARANGE, N_FILLS, ROUND = N_FILLS, SHORTEN, ZERO_SOME, ZERO_STORAGE };

static const GnawArg fills[N_FILLS] = {{.kind = GNAW_ARG_INT, .integer = 1},
                                       {.kind = GNAW_ARG_STRING, .text = "randn"},
                                       {.kind = GNAW_ARG_INT},
                                       {.kind = GNAW_ARG_STRING, .text = "arange"}};

/* Only one for ZERO_SOME has more than its first field. */
typedef struct {
    GnawInputMove inputs;
    gsize first, last; /* positions in the storage */
} Move;

static bool applies(const GnawValue *value, int way) {
    if (way == ZERO_STORAGE)
        return value->data && value->has_storage;
    if (!gnaw_value_is_dense(value) || (way < N_FILLS && (value->conj || value->neg)))
        return false;
    if (way == ROUND || way == SHORTEN)
        return value->data &&
               g_strv_contains((const char *[]){"float32", "float64", NULL}, value->dtype->name) &&
               (way == ROUND || gnaw_value_bytes(value) <= MOST_SHORTENED_BYTES);
    if (way == RANDN || way == ARANGE)
        return value->data && gnaw_dtype_is_inexact(value->dtype) == (way == RANDN);
    return value->data || (way == ONES && gnaw_arg_string(value->fill));
}

static void list_zeroing(GnawSearch *search, const GnawNode *input, GnawMoves *moves) {
    static const char zero[16];
    GnawTensor tensor;
    g_autoptr(GBytes) bytes = gnaw_case_map_input(search->best.subject, input, &tensor, &search->error);
    g_autoptr(GArray) nonzero = g_array_new(FALSE, FALSE, sizeof(gsize));
    for (gsize i = 0; bytes && i < g_bytes_get_size(bytes) / tensor.dtype->size; i++)
        if (memcmp((const char *)tensor.data + i * tensor.dtype->size, zero, tensor.dtype->size) != 0)
            g_array_append_val(nonzero, i);
    gsize count = nonzero->len, n_parts = count <= FEW_ELEMENTS / 2 ? count : 2;
    for (gsize part = 0; count > 1 && part < n_parts; part++) {
        Move move = {{input, ZERO_SOME},
                     g_array_index(nonzero, gsize, part * count / n_parts),
                     g_array_index(nonzero, gsize, (part + 1) * count / n_parts - 1)};
        gnaw_add_move(moves, move, "%s %zu %zu", input->name, move.first, move.last);
    }
}

static void list(GnawSearch *search, GnawMoves *moves) {
    for (int i = 0; i < 2 * N_FILLS; i++)
        gnaw_pass_list_inputs(search, moves, i % N_FILLS, i / N_FILLS, applies);
    for (int each = false; each <= true; each++)
        gnaw_pass_list_inputs(search, moves, ROUND, each, applies);
    gnaw_pass_list_inputs(search, moves, ZERO_STORAGE, false, applies);
    gnaw_foreach_input (input, gnaw_best_case(search)->graph)
        if (applies(input->value, ZERO_SOME) && !search->error)
            list_zeroing(search, input, moves);
    for (int each = false; each <= true; each++)
        gnaw_pass_list_inputs(search, moves, SHORTEN, each, applies);
}

/* Leaves only the first element of each of the views that share the storage. */
static void zero_storage(const GnawInputEdit *edit, GBytes *old) {
    const GnawCase *kase = gnaw_best_case(edit->search);
    size_t size = g_bytes_get_size(old);
    g_autofree char *bytes = g_malloc0(size + 1);
    gnaw_foreach_input (input, kase->graph) {
        const GnawValue *view = input->value;
        size_t start = view->has_storage && view->storage == edit->value->storage
                           ? (size_t)view->offset * view->dtype->size
                           : size;
        if (start < size)
            memcpy(bytes + start, (const char *)g_bytes_get_data(old, NULL) + start,
                   MIN((size_t)view->dtype->size, size - start));
    }
    char *hash = gnaw_arena_alloc(edit->arena, GNAW_HASH_SIZE);
    if (gnaw_store_put(kase->store, bytes, size, hash, &edit->search->error))
        edit->value->data = hash;
}

static void simplify(const GnawInputEdit *edit, const void *data) {
    int way = ((const GnawInputMove *)data)->way;
    GnawValue *value = edit->value;
    /* A Triton kernel may take any integer for an address. */
    if (!applies(value, way) ||
        (!gnaw_dtype_is_inexact(value->dtype) && gnaw_case_launches_triton(edit->search->best.subject)))
        return;
    if (way < N_FILLS) {
        value->fill = &fills[way];
        value->data = NULL;
        value->has_bytes = false;
        return;
    }
    GnawTensor tensor;
    GBytes *mapped = gnaw_pass_map(edit, &tensor);
    if (!mapped)
        return;
    if (way == ZERO_STORAGE) {
        zero_storage(edit, mapped);
        g_bytes_unref(mapped);
        return;
    }
    size_t size, width = tensor.dtype->size;
    void *numbers = g_bytes_unref_to_data(mapped, &size);
    double (*change)(double) = way == ROUND ? round : gnaw_pass_shorten;
    const Move *move = data;
    if (way == ZERO_SOME)
        memset((char *)numbers + move->first * width, 0, (move->last + 1 - move->first) * width);
    for (size_t i = 0; way != ZERO_SOME && i < size / width; i++)
        if (width == sizeof(float))
            ((float *)numbers)[i] = (float)change(((float *)numbers)[i]);
        else
            ((double *)numbers)[i] = change(((double *)numbers)[i]);
    g_autoptr(GBytes) bytes = g_bytes_new_take(numbers, size);
    gnaw_pass_set_data(edit, &tensor, bytes);
}

static void *apply(GnawSearch *search, const void *move, G_GNUC_UNUSED int variant) {
    GnawDraft draft = gnaw_pass_change_inputs(search, ((const GnawInputMove *)move)->input, simplify, move);
    return gnaw_draft_finish(&draft);
}

const GnawPass gnaw_pass_values = {.phase = "simplifying values", .list = list, .apply = apply};
