#include "tensor/safetensors.h"

#include "base/json.h"

#define METADATA "__metadata__"

enum { HEADER_AT = sizeof(uint64_t) };

static const struct {
    const char *code, *dtype;
} codes[] = {
    {"F32", "float32"},
    {"F64", "float64"},
    {"F16", "float16"},
    {"BF16", "bfloat16"},
    {"BOOL", "bool"},
    {"I64", "int64"},
    {"I32", "int32"},
    {"I16", "int16"},
    {"I8", "int8"},
    {"U64", "uint64"},
    {"U32", "uint32"},
    {"U16", "uint16"},
    {"U8", "uint8"},
    {"C64", "complex64"},
    {"F8_E4M3", "float8_e4m3fn"},
    {"F8_E4M3FNUZ", "float8_e4m3fnuz"},
    {"F8_E5M2", "float8_e5m2"},
    {"F8_E5M2FNUZ", "float8_e5m2fnuz"},
    {"F8_E8M0", "float8_e8m0fnu"},
    {"F4", "float4_e2m1fn_x2"},
};

static const GnawDtype *find_dtype(const char *code) {
    for (size_t row = 0; row < G_N_ELEMENTS(codes); row++)
        if (g_str_equal(codes[row].code, code))
            return gnaw_dtype_find(codes[row].dtype);
    return NULL;
}

static uint64_t header_length(GBytes *bytes) {
    uint64_t length;
    memcpy(&length, g_bytes_get_data(bytes, NULL), sizeof length);
    return length;
}

bool gnaw_safetensors_recognises(GBytes *bytes) {
    size_t size;
    const char *data = g_bytes_get_data(bytes, &size);
    return size > HEADER_AT && data[HEADER_AT] == '{' && header_length(bytes) <= UINT32_MAX;
}

static bool read_shape(const json_t *shape, bool in_pairs, GnawTensor *tensor, GError **error) {
    if (json_array_size(shape) > GNAW_MAX_RANK)
        return gnaw_bad_input(error, "it is over the limit of %d axes", GNAW_MAX_RANK);
    tensor->rank = (int)json_array_size(shape);
    for (int axis = 0; axis < tensor->rank; axis++)
        tensor->shape[axis] =
            json_is_integer(json_array_get(shape, axis)) ? gnaw_json_int_at(shape, axis) : -1;
    /* The file counts 4-bit numbers, and torch counts pairs of them. */
    if (in_pairs && tensor->rank)
        tensor->shape[tensor->rank - 1] =
            tensor->shape[tensor->rank - 1] % 2 ? -1 : tensor->shape[tensor->rank - 1] / 2;
    gnaw_tensor_pack(tensor);
    return (json_is_array(shape) && gnaw_tensor_span(tensor) >= 0) ||
           gnaw_bad_input(error, "its shape is not valid");
}

typedef struct {
    GBytes *data; /* all that follows the header */
    size_t used;  /* the end of the last tensor */
    GPtrArray *tensors, *values;
} Reader;

static bool read_tensor(Reader *reader, const char *name, const json_t *entry, GError **error) {
    const char *code = gnaw_json_get_string(entry, "dtype");
    const json_t *offsets = json_object_get(entry, "data_offsets");
    int64_t start = gnaw_json_int_at(offsets, 0), end = gnaw_json_int_at(offsets, 1);
    if (!code || json_array_size(offsets) != 2 || start < 0 || end < start)
        return gnaw_bad_input(error, "it lacks a valid dtype or data_offsets");
    if ((uint64_t)end > g_bytes_get_size(reader->data))
        return gnaw_bad_input(error, "the file is truncated");
    reader->used = MAX(reader->used, (size_t)end);
    if (!find_dtype(code)) {
        g_autofree char *what = g_strdup_printf("a tensor of the unknown type %.32s", code);
        gnaw_saved_add_value(reader->values, (GnawSavedValue){(char *)name, GNAW_SAVED_UNREAD, what, 0});
        return true;
    }
    GnawSavedTensor *saved = gnaw_saved_add(reader->tensors, name);
    saved->tensor.dtype = find_dtype(code);
    if (!read_shape(json_object_get(entry, "shape"), g_str_equal(code, "F4"), &saved->tensor, error))
        return false;
    if (gnaw_tensor_span(&saved->tensor) != end - start)
        return gnaw_bad_input(error, "its data_offsets do not fit its shape");
    saved->storage = g_bytes_new_from_bytes(reader->data, start, end - start);
    saved->tensor.data = g_bytes_get_data(saved->storage, NULL);
    return true;
}

static void read_metadata(json_t *metadata, GPtrArray *values) {
    const char *key;
    json_t *text;
    json_object_foreach (metadata, key, text) {
        g_autofree char *name = g_strconcat(METADATA ".", key, NULL);
        if (json_is_string(text))
            gnaw_saved_add_bytes(values, name, json_string_value(text), json_string_length(text));
        else
            gnaw_saved_add_value(values, (GnawSavedValue){name, GNAW_SAVED_UNREAD, "not text", 0});
    }
}

static bool parse(GBytes *bytes, GPtrArray *tensors, GPtrArray *values, GError **error) {
    size_t length = header_length(bytes), left = g_bytes_get_size(bytes) - HEADER_AT;
    if (length > left)
        return gnaw_bad_input(error, "it is truncated");
    g_autoptr(json_t) header =
        gnaw_json_parse((const char *)g_bytes_get_data(bytes, NULL) + HEADER_AT, length, error);
    if (!header) {
        g_prefix_error(error, "its header: ");
        return false;
    }
    g_autoptr(GBytes) data = g_bytes_new_from_bytes(bytes, HEADER_AT + length, left - length);
    Reader reader = {data, 0, tensors, values};
    const char *name;
    json_t *entry;
    json_object_foreach (header, name, entry)
        if (!g_str_equal(name, METADATA) && !read_tensor(&reader, name, entry, error)) {
            g_prefix_error(error, "tensor %.200s: ", name);
            return false;
        }
    read_metadata(json_object_get(header, METADATA), values);
    return reader.used == left - length ||
           gnaw_bad_input(error, "it has %zu bytes of data, not %zu: it is damaged", left - length,
                          reader.used);
}

GPtrArray *gnaw_safetensors_parse(GBytes *bytes, GPtrArray *values, GError **error) {
    g_autoptr(GPtrArray) tensors = gnaw_saved_list_new();
    return parse(bytes, tensors, values, error) ? g_steal_pointer(&tensors) : NULL;
}
