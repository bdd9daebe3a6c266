#include "tensor/npy.h"

#include "base/file.h"

#include <inttypes.h>

#define MAGIC "\x93NUMPY"

enum { MAGIC_SIZE = sizeof MAGIC - 1, ALIGNMENT = 64 };

static const struct {
    const char *code, *dtype;
} codes[] = {
    {"f2", "float16"},     {"f4", "float32"}, {"f8", "float64"}, {"c8", "complex64"},
    {"c16", "complex128"}, {"i1", "int8"},    {"i2", "int16"},   {"i4", "int32"},
    {"i8", "int64"},       {"b1", "bool"},    {"u1", "uint8"},   {"u2", "uint16"},
    {"u4", "uint32"},      {"u8", "uint64"},  {"V1", "bits8"},   {"V2", "bits16"},
};

static GString *make_header(const GnawTensor *tensor) {
    GString *header = g_string_new_len(MAGIC "\1\0??{'descr': '<", MAGIC_SIZE + 16);
    size_t row = 0;
    while (row < G_N_ELEMENTS(codes) && !g_str_equal(codes[row].dtype, tensor->dtype->name))
        row++;
    if (row < G_N_ELEMENTS(codes))
        g_string_append(header, codes[row].code);
    else
        g_string_append_printf(header, "V%d", tensor->dtype->size);
    g_string_append(header, "', 'fortran_order': False, 'shape': (");
    for (int axis = 0; axis < tensor->rank; axis++)
        g_string_append_printf(header, "%" PRId64 ",", tensor->shape[axis]);
    g_string_append(header, ")}");
    g_string_append_printf(header, "%*s\n", (int)(ALIGNMENT - 1 - header->len % ALIGNMENT), "");
    uint16_t length = header->len - MAGIC_SIZE - 4;
    memcpy(header->str + MAGIC_SIZE + 2, &length, sizeof length);
    return header;
}

bool gnaw_npy_write(const char *path, const GnawTensor *tensor, GError **error) {
    g_autoptr(GString) header = make_header(tensor);
    g_autoptr(GBytes) packed = gnaw_tensor_is_packed(tensor) ? NULL : gnaw_tensor_gather(tensor);
    GnawFilePart parts[] = {
        {header->str, header->len},
        {packed ? g_bytes_get_data(packed, NULL) : tensor->data,
         gnaw_tensor_count(tensor) * tensor->dtype->size},
    };
    return gnaw_file_write_parts(path, parts, G_N_ELEMENTS(parts), false, error);
}

bool gnaw_npy_recognises(GBytes *bytes) {
    return g_bytes_get_size(bytes) >= MAGIC_SIZE &&
           memcmp(g_bytes_get_data(bytes, NULL), MAGIC, MAGIC_SIZE) == 0;
}

/* The header is a Python dict. Gives the text of one of its values and all after it, or "". */
static const char *find_value(const char *header, const char *key) {
    const char *at = strstr(header, key);
    return at ? at + strlen(key) + strspn(at + strlen(key), "'\": ") : "";
}

const GnawDtype *gnaw_npy_dtype(const char *descr) {
    const char *code = descr + strspn(descr, "<>|=");
    size_t length = strcspn(code, "'\"");
    for (size_t row = 0; row < G_N_ELEMENTS(codes); row++)
        if (length == strlen(codes[row].code) && g_str_has_prefix(code, codes[row].code))
            return gnaw_dtype_find(codes[row].dtype);
    return NULL;
}

static bool read_shape(const char *text, GnawTensor *tensor, GError **error) {
    const char *at = text + (*text == '(');
    for (char *end; g_ascii_isdigit(*at); at = end + strspn(end, "L, ")) {
        if (tensor->rank == GNAW_MAX_RANK)
            return gnaw_bad_input(error, "it is over the limit of %d axes", GNAW_MAX_RANK);
        tensor->shape[tensor->rank++] = g_ascii_strtoll(at, &end, 10);
    }
    return (*text == '(' && *at == ')') || gnaw_bad_input(error, "its shape is not valid");
}

static GBytes *swap_bytes(const char *from, size_t size, size_t width) {
    char *to = g_malloc(size);
    for (size_t i = 0; i < size; i++)
        to[i] = from[i ^ (width - 1)];
    return g_bytes_new_take(to, size);
}

bool gnaw_npy_take_data(GnawSavedTensor *saved, GBytes *data, bool big_endian, bool fortran_order,
                        GError **error) {
    GnawTensor *tensor = &saved->tensor;
    gnaw_tensor_pack(tensor);
    if (gnaw_tensor_span(tensor) < 0)
        return gnaw_bad_input(error, "its shape is not valid");
    for (int axis = 0; fortran_order && axis < tensor->rank; axis++)
        tensor->stride[axis] = axis ? tensor->stride[axis - 1] * tensor->shape[axis - 1] : 1;
    size_t span = gnaw_tensor_span(tensor), size = g_bytes_get_size(data);
    if (span > size)
        return gnaw_bad_input(error, "it is truncated: it has %zu of %zu bytes of data", size, span);
    if (span < size)
        return gnaw_bad_input(
            error, "it has %zu bytes of data, not %zu: it is damaged, or holds several arrays", size, span);
    saved->storage =
        big_endian ? swap_bytes(g_bytes_get_data(data, NULL), span, gnaw_dtype_part(tensor->dtype)->size)
                   : g_bytes_ref(data);
    tensor->data = g_bytes_get_data(saved->storage, NULL);
    return true;
}

/* Gives the header's text, and the offset of the data. */
static bool read_header(GBytes *bytes, char **header, size_t *end, GError **error) {
    size_t size;
    const char *data = g_bytes_get_data(bytes, &size);
    if (size < ALIGNMENT / 4)
        return gnaw_bad_input(error, "it is truncated");
    int version = (uint8_t)data[MAGIC_SIZE];
    if (version < 1 || version > 3)
        return gnaw_bad_input(error, "it has version %d of the .npy format, and gnaw reads 1 to 3", version);
    size_t length = 0, width = version == 1 ? 2 : 4, start = MAGIC_SIZE + 2 + width;
    memcpy(&length, data + MAGIC_SIZE + 2, width);
    if (length > size - start)
        return gnaw_bad_input(error, "it is truncated");
    *header = g_strndup(data + start, length);
    *end = start + length;
    return true;
}

bool gnaw_npy_lacks_numbers(GBytes *bytes) {
    g_autofree char *header = NULL;
    size_t start;
    return read_header(bytes, &header, &start, NULL) && !gnaw_npy_dtype(find_value(header, "descr"));
}

static bool parse(GBytes *bytes, GnawSavedTensor *saved, GError **error) {
    g_autofree char *header = NULL;
    size_t start;
    if (!read_header(bytes, &header, &start, error))
        return false;
    const char *descr = find_value(header, "descr");
    if (!(saved->tensor.dtype = gnaw_npy_dtype(descr)))
        return gnaw_bad_input(error, "its items are not numbers of a type that gnaw knows");
    g_autoptr(GBytes) data = g_bytes_new_from_bytes(bytes, start, g_bytes_get_size(bytes) - start);
    return read_shape(find_value(header, "shape"), &saved->tensor, error) &&
           gnaw_npy_take_data(saved, data, *descr == '>', *find_value(header, "fortran_order") == 'T', error);
}

GPtrArray *gnaw_npy_parse(GBytes *bytes, G_GNUC_UNUSED GPtrArray *values, GError **error) {
    g_autoptr(GPtrArray) list = gnaw_saved_list_new();
    return parse(bytes, gnaw_saved_add(list, ""), error) ? g_steal_pointer(&list) : NULL;
}
