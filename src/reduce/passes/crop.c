/* Cutting an input down to a smaller shape. */
#include "reduce/passes/pass.h"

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
static void find_anchor(const GnawTensor *tensor, const GnawWrongValue *wrong, int64_t *anchor) {
    int64_t special = find_special(tensor), position = special < 0 ? wrong->worst : special;
    for (int axis = tensor->rank, other = wrong->rank; axis-- > 0;) {
        int64_t size = special >= 0 ? tensor->shape[axis] : other > 0 ? wrong->shape[--other] : 0;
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

void gnaw_pass_crop(const GnawInputEdit *edit, const int64_t *shape, bool from_end, int64_t old_bound,
                    int64_t new_bound) {
    const GnawValue *old = edit->input->value;
    GnawTensor tensor = gnaw_value_layout(old);
    g_autoptr(GBytes) storage = old->data ? gnaw_pass_map(edit, &tensor) : NULL;
    int64_t anchor[GNAW_MAX_RANK] = {0}, skipped = 0;
    if (tensor.data)
        find_anchor(&tensor, &edit->search->best.verdict->wrong, anchor);
    for (int axis = 0; axis < tensor.rank; axis++) {
        int64_t last = tensor.shape[axis] - shape[axis],
                aligned = anchor[axis] / MAX(shape[axis], 1) * shape[axis];
        /* With `from_end` it takes the end that the anchor is not in. */
        skipped += tensor.stride[axis] * (from_end ? (aligned ? 0 : last) : MIN(aligned, last));
        tensor.shape[axis] = shape[axis];
    }
    g_autoptr(GBytes) bytes = NULL;
    if (gnaw_value_is_dense(old) && (tensor.data || !old->data)) {
        tensor.data = tensor.data ? (const char *)tensor.data + skipped * tensor.dtype->size : NULL;
        bytes = gnaw_pack_in_order(&tensor);
        if (bytes && g_str_equal(tensor.dtype->name, "int64"))
            bytes = wrap_indices(bytes, old_bound, new_bound);
    } else if (tensor.data && !old->has_storage) {
        /* A view with gaps keeps its strides and its offset, and loses only the end of its storage. */
        bytes =
            g_bytes_new_from_bytes(storage, 0, old->offset * tensor.dtype->size + gnaw_tensor_span(&tensor));
    }
    if (bytes)
        gnaw_pass_set_data(edit, &tensor, bytes);
    gnaw_value_set_layout(edit->arena, edit->value, &tensor);
    edit->value->offset = old->offset;
}
