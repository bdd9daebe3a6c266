#include "tensor/saved.h"

#include "base/file.h"
#include "tensor/npy.h"
#include "tensor/npz.h"
#include "tensor/pt.h"
#include "tensor/safetensors.h"

typedef struct {
    bool (*recognises)(GBytes *bytes);
    GPtrArray *(*parse)(GBytes *bytes, GPtrArray *values, GError **error);
} Format;

/* Any zip that is not NumPy's is taken for PyTorch's. */
static const Format formats[] = {
    {gnaw_npy_recognises, gnaw_npy_parse},
    {gnaw_npz_recognises, gnaw_npz_parse},
    {gnaw_pt_recognises, gnaw_pt_parse},
    {gnaw_safetensors_recognises, gnaw_safetensors_parse},
};

static void free_saved(gpointer data) {
    GnawSavedTensor *saved = data;
    g_free(saved->name);
    g_free(saved->device);
    g_free(saved->form);
    g_bytes_unref(saved->storage);
    g_free(saved);
}

GPtrArray *gnaw_saved_list_new(void) {
    return g_ptr_array_new_with_free_func(free_saved);
}

GnawSavedTensor *gnaw_saved_add(GPtrArray *tensors, const char *name) {
    GnawSavedTensor *saved = g_new0(GnawSavedTensor, 1);
    saved->name = g_utf8_make_valid(name, -1);
    saved->device = g_strdup("cpu");
    g_ptr_array_add(tensors, saved);
    return saved;
}

static void free_value(gpointer data) {
    GnawSavedValue *value = data;
    g_free(value->name);
    g_free(value->text);
    g_free(value);
}

GPtrArray *gnaw_saved_values_new(void) {
    return g_ptr_array_new_with_free_func(free_value);
}

static bool is_wanted(const GPtrArray *values) {
    return values && values->len <= GNAW_SAVED_MAX_VALUES;
}

void gnaw_saved_add_value(GPtrArray *values, GnawSavedValue value) {
    if (!is_wanted(values))
        return;
    if (values->len == GNAW_SAVED_MAX_VALUES)
        value = (GnawSavedValue){value.name, GNAW_SAVED_UNREAD,
                                 "this and all later plain values, which are too many", 0};
    value.name = g_utf8_make_valid(value.name, -1);
    value.text = g_utf8_make_valid(value.text, -1);
    g_ptr_array_add(values, g_memdup2(&value, sizeof value));
}

void gnaw_saved_add_bytes(GPtrArray *values, const char *name, const char *bytes, size_t size) {
    enum { SHOWN = 60 };
    if (!is_wanted(values))
        return;
    size_t plain = 0;
    while (plain < MIN(size, SHOWN) && g_ascii_isprint(bytes[plain]))
        plain++;
    char hash[GNAW_HASH_SIZE];
    gnaw_store_hash(bytes, size, hash);
    g_autofree char *text =
        plain == size ? g_strdup_printf("'%.*s'", (int)plain, bytes)
                      : g_strdup_printf("'%.*s...' (%zu bytes, hash %.16s)", (int)plain, bytes, size, hash);
    gnaw_saved_add_value(values, (GnawSavedValue){.name = (char *)name, .text = text});
}

static const Format *find_format(GBytes *bytes) {
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        if (formats[i].recognises(bytes))
            return &formats[i];
    return NULL;
}

bool gnaw_saved_recognises(GBytes *bytes) {
    return find_format(bytes);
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

GPtrArray *gnaw_saved_read(const char *path, GPtrArray *values, GError **error) {
    g_autoptr(GBytes) bytes = gnaw_file_map(path, UINT64_MAX, error);
    if (!bytes)
        return NULL;
    const Format *format = find_format(bytes);
    GPtrArray *list = format ? format->parse(bytes, values, error) : NULL;
    if (!format)
        (void)gnaw_bad_input(error, "it is not a .pt, .npy, .npz or .safetensors file");
    if (!list)
        g_prefix_error(error, "%s: ", path);
    for (guint i = 0; list && i < list->len; i++) {
        GnawSavedTensor *saved = list->pdata[i];
        if (saved->conj || saved->neg)
            resolve_signs(saved);
    }
    return list;
}
