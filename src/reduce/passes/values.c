/* Replaces an input's values by a fill. Where that loses the bug, it rounds them, and zeroes all that it can.
 */
#include "graph/devices.h"
#include "reduce/passes/pass.h"

#include <math.h>

enum { FEW_ELEMENTS = 8 };

static bool is_float(const json_t *value) {
    return gnaw_dtype_is_inexact(gnaw_value_layout(value).dtype);
}

static bool can_fill(const json_t *value, const json_t *move) {
    const json_t *fill = json_object_get(move, "fill");
    if (!gnaw_pass_is_dense(value) || json_object_get(value, "conj") || json_object_get(value, "neg"))
        return false;
    if (json_is_number(fill))
        return json_object_get(value, "data") ||
               (json_integer_value(fill) == 1 && json_is_string(json_object_get(value, "fill")));
    return json_object_get(value, "data") && is_float(value) == g_str_equal(json_string_value(fill), "randn");
}

static bool can_round(const json_t *value, G_GNUC_UNUSED const json_t *move) {
    return gnaw_pass_is_dense(value) && json_object_get(value, "data") &&
           g_strv_contains((const char *[]){"float32", "float64", NULL},
                           gnaw_json_get_string(value, "dtype"));
}

/* The positions in its storage of the elements that are not zero. */
static GArray *find_nonzero(GBytes *bytes, int size) {
    static const char zero[16];
    GArray *positions = g_array_new(FALSE, FALSE, sizeof(gsize));
    const char *data = g_bytes_get_data(bytes, NULL);
    for (gsize i = 0; i < g_bytes_get_size(bytes) / size; i++)
        if (memcmp(data + i * size, zero, size) != 0)
            g_array_append_val(positions, i);
    return positions;
}

static void list_zeroing(GnawSearch *search, const GnawNode *input, json_t *moves) {
    GnawTensor tensor;
    g_autoptr(GBytes) bytes = gnaw_case_map_input(search->best.kase, input, &tensor, &search->error);
    g_autoptr(GArray) nonzero = bytes ? find_nonzero(bytes, tensor.dtype->size) : NULL;
    guint count = nonzero ? nonzero->len : 0, n_parts = count <= FEW_ELEMENTS / 2 ? count : 2;
    for (guint part = 0; count > 1 && part < n_parts; part++)
        json_array_append_new(
            moves,
            json_pack("{sssIsI}", "input", input->name, "zero_from",
                      (json_int_t)g_array_index(nonzero, gsize, (gsize)part * count / n_parts), "zero_to",
                      (json_int_t)g_array_index(nonzero, gsize, (gsize)(part + 1) * count / n_parts - 1)));
}

static void list(GnawSearch *search, json_t *moves) {
    const GnawGraph *graph = search->best.kase->graph;
    g_autoptr(json_t) single = json_array();
    g_autoptr(json_t) fills = json_pack("[isis]", 1, "randn", 0, "arange");
    size_t index;
    json_t *item;
    json_array_foreach (fills, index, item)
        gnaw_pass_list_inputs(search, single, json_pack("{sO}", "fill", item), can_fill);
    /* Those for all inputs go first. */
    for (int turn = 0; turn < 2; turn++)
        json_array_foreach (single, index, item)
            if (!json_object_get(item, "input") == !turn)
                json_array_append(moves, item);
    gnaw_pass_list_inputs(search, moves, json_pack("{sb}", "round", true), can_round);
    for (const GnawNode *input = graph->nodes; input < graph->nodes + graph->n_inputs && !search->error;
         input++)
        if (gnaw_pass_is_dense(input->value) && json_object_get(input->value, "data"))
            list_zeroing(search, input, moves);
}

static void round_numbers(void *numbers, size_t size, const GnawDtype *dtype) {
    for (size_t i = 0; dtype->size == 4 && i < size / 4; i++)
        ((float *)numbers)[i] = roundf(((float *)numbers)[i]);
    for (size_t i = 0; dtype->size == 8 && i < size / 8; i++)
        ((double *)numbers)[i] = round(((double *)numbers)[i]);
}

static json_t *simplify(GnawSearch *search, const GnawNode *input, const json_t *move) {
    json_t *fill = json_object_get(move, "fill");
    bool rounds = gnaw_json_get_bool(move, "round");
    if (fill ? !can_fill(input->value, move) : rounds && !can_round(input->value, move))
        return NULL;
    /* A Triton kernel may take any integer for an address. */
    if (!is_float(input->value) && gnaw_case_launches_triton(search->best.kase))
        return NULL;
    if (fill) {
        json_t *value = gnaw_json_with(input->value, "fill", json_incref(fill));
        json_object_del(value, "data");
        json_object_del(value, "bytes");
        return value;
    }
    GnawTensor tensor;
    GBytes *mapped = gnaw_case_map_input(search->best.kase, input, &tensor, &search->error);
    if (!mapped)
        return NULL;
    size_t size;
    char *data = g_bytes_unref_to_data(mapped, &size);
    int64_t from = gnaw_json_get_int(move, "zero_from"), to = gnaw_json_get_int(move, "zero_to");
    if (rounds)
        round_numbers(data, size, tensor.dtype);
    else
        memset(data + from * tensor.dtype->size, 0, (to + 1 - from) * tensor.dtype->size);
    g_autoptr(GBytes) bytes = g_bytes_new_take(data, size);
    return gnaw_pass_with_data(search, input->value, &tensor, bytes);
}

static GnawCase *apply(GnawSearch *search, const json_t *move, G_GNUC_UNUSED int variant) {
    return gnaw_pass_change_inputs(search, move, simplify);
}

const GnawPass gnaw_pass_values = {"simplifying values", list, apply, 1, false};
