#include "tensor/saved.h"

#include "base/file.h"
#include "tensor/npy.h"
#include "tensor/pt.h"

static void free_saved(gpointer data) {
    GnawSavedTensor *saved = data;
    g_free(saved->name);
    g_free(saved->device);
    g_bytes_unref(saved->storage);
    g_free(saved);
}

GPtrArray *gnaw_saved_list_new(void) {
    return g_ptr_array_new_with_free_func(free_saved);
}

bool gnaw_saved_recognises(GBytes *bytes) {
    return gnaw_pt_recognises(bytes) || gnaw_npy_recognises(bytes);
}

static void negate(uint8_t *number, const GnawDtype *dtype) {
    if (dtype->kind == GNAW_DTYPE_FLOAT) {
        number[dtype->size - 1] ^= 0x80;
        return;
    }
    uint64_t bits = 0;
    memcpy(&bits, number, dtype->size);
    bits = -bits;
    memcpy(number, &bits, dtype->size);
}

static void resolve_signs(GnawSavedTensor *saved) {
    const GnawDtype *part = gnaw_dtype_part(saved->tensor.dtype);
    bool is_complex = part != saved->tensor.dtype;
    size_t size = gnaw_tensor_span(&saved->tensor);
    uint8_t *data = g_memdup2(saved->tensor.data, size);
    for (size_t i = 0; i < size / part->size; i++)
        if (saved->neg != (saved->conj && is_complex && i % 2))
            negate(data + i * part->size, part);
    g_bytes_unref(saved->storage);
    saved->storage = g_bytes_new_take(data, size);
    saved->tensor.data = data;
    saved->offset = 0;
    saved->conj = saved->neg = false;
}

GPtrArray *gnaw_saved_read(const char *path, GError **error) {
    g_autoptr(GBytes) bytes = gnaw_file_map(path, UINT64_MAX, error);
    if (!bytes)
        return NULL;
    GPtrArray *list = NULL;
    if (gnaw_npy_recognises(bytes))
        list = gnaw_npy_parse(bytes, error);
    else if (gnaw_pt_recognises(bytes))
        list = gnaw_pt_parse(bytes, error);
    else
        (void)gnaw_bad_input(error, "it is neither a .pt nor a .npy file");
    if (!list)
        g_prefix_error(error, "%s: ", path);
    for (guint i = 0; list && i < list->len; i++) {
        GnawSavedTensor *saved = list->pdata[i];
        if (saved->conj || saved->neg)
            resolve_signs(saved);
    }
    return list;
}
