#include "reduce/passes/crop.h"

#include <math.h>

/* The row-major position of the first number that is not finite, or -1. */
static int64_t find_special(const GnawTensor *tensor) {
    GnawTensor real = gnaw_tensor_as_real(tensor);
    double block[GNAW_BLOCK];
    int64_t count = gnaw_dtype_is_inexact(tensor->dtype) ? gnaw_tensor_count(&real) : 0;
    for (int64_t start = 0; start < count; start += GNAW_BLOCK) {
        gnaw_tensor_read(&real, start, MIN(GNAW_BLOCK, count - start), block);
        for (int64_t i = 0; i < MIN(GNAW_BLOCK, count - start); i++)
            if (!isfinite(block[i]))
                return (start + i) / (real.rank > tensor->rank ? 2 : 1);
    }
    return -1;
}

/* The element to keep: one that is not finite, or else the one that lines up with the worst wrong value. */
static void find_anchor(const GnawTensor *tensor, const json_t *verdict, int64_t *anchor) {
    const json_t *difference = json_object_get(verdict, "difference");
    const json_t *wrong_shape = json_object_get(json_object_get(difference, "expected"), "shape");
    int64_t special = find_special(tensor),
            position = special < 0 ? gnaw_json_get_int(difference, "worst") : special;
    for (int axis = tensor->rank, other = (int)json_array_size(wrong_shape); axis-- > 0;) {
        int64_t size = special >= 0 ? tensor->shape[axis]
                       : other > 0  ? gnaw_json_int_at(wrong_shape, --other)
                                    : 0;
        anchor[axis] = size && size == tensor->shape[axis] ? position % size : 0;
        position /= MAX(size, 1);
    }
}

static GBytes *wrap_indices(GBytes *bytes, int64_t old_bound, int64_t new_bound) {
    size_t size;
    int64_t *numbers = g_bytes_unref_to_data(bytes, &size);
    bool fit = true;
    for (size_t i = 0; i < size / sizeof *numbers; i++)
        fit &= numbers[i] >= 0 && (!old_bound || numbers[i] < old_bound);
    for (size_t i = 0; fit && i < size / sizeof *numbers; i++)
        numbers[i] %= new_bound;
    return g_bytes_new_take(numbers, size);
}

/* A view with gaps, or one that shares its storage, keeps its strides. */
static json_t *narrow_view(GnawSearch *search, const json_t *value, const GnawTensor *narrowed,
                           GBytes *storage) {
    if (!storage || json_object_get(value, "storage"))
        return gnaw_pass_with_layout(value, narrowed);
    int64_t offset = gnaw_json_get_int(value, "offset");
    g_autoptr(GBytes) used =
        g_bytes_new_from_bytes(storage, 0, offset * narrowed->dtype->size + gnaw_tensor_span(narrowed));
    json_t *changed = gnaw_pass_with_data(search, value, narrowed, used);
    if (offset)
        json_object_set_new(changed, "offset", json_integer(offset));
    return changed;
}

json_t *gnaw_pass_crop(GnawSearch *search, const GnawNode *input, const int64_t *shape, bool from_end,
                       int64_t old_bound, int64_t new_bound) {
    GnawTensor tensor = gnaw_value_layout(input->value);
    g_autoptr(GBytes) storage = NULL;
    if (json_object_get(input->value, "data") &&
        !(storage = gnaw_case_map_input(search->best.kase, input, &tensor, &search->error)))
        return NULL;
    int64_t anchor[GNAW_MAX_RANK] = {0}, skipped = 0;
    if (tensor.data)
        find_anchor(&tensor, search->best.verdict, anchor);
    for (int axis = 0; axis < tensor.rank; axis++) {
        int64_t last = tensor.shape[axis] - shape[axis],
                aligned = anchor[axis] / MAX(shape[axis], 1) * shape[axis];
        /* The other end is the one that the anchor is not in. */
        skipped += tensor.stride[axis] * (from_end ? (aligned ? 0 : last) : MIN(aligned, last));
        tensor.shape[axis] = shape[axis];
    }
    if (!gnaw_pass_is_dense(input->value) || (storage && !tensor.data))
        return narrow_view(search, input->value, &tensor, tensor.data ? storage : NULL);
    if (tensor.data)
        tensor.data = (const char *)tensor.data + skipped * tensor.dtype->size;
    g_autoptr(GBytes) bytes = gnaw_pass_pack_in_order(&tensor);
    if (!bytes)
        return gnaw_pass_with_layout(input->value, &tensor);
    if (g_str_equal(tensor.dtype->name, "int64"))
        bytes = wrap_indices(bytes, old_bound, new_bound);
    return gnaw_pass_with_data(search, input->value, &tensor, bytes);
}
