#include "graph/value.h"

#include "tensor/store.h"

static bool is_name(const char *text, bool dotted) {
    bool at_start = true;
    for (; text && *text; text = g_utf8_next_char(text)) {
        gunichar letter = g_utf8_get_char(text);
        if (dotted && letter == '.' && !at_start)
            at_start = true;
        else if (letter == '_' || g_ascii_isalpha(*text) || g_unichar_isalpha(letter) ||
                 (!at_start && g_unichar_isdigit(letter)))
            at_start = false;
        else
            return false;
    }
    return !at_start;
}

bool gnaw_is_identifier(const char *text) {
    return is_name(text, false);
}

bool gnaw_is_dotted_name(const char *text) {
    return is_name(text, true);
}

json_t *gnaw_arg_items(const json_t *arg) {
    return json_is_array(arg) ? (json_t *)arg : json_object_get(arg, "tuple");
}

/* The array or object that holds the arguments inside a tagged one, or NULL. */
static json_t *contents(const json_t *arg, const char **tag) {
    void *only = json_object_iter((json_t *)arg);
    json_t *inside = json_object_iter_value(only);
    *tag = json_object_iter_key(only);
    return json_is_array(inside) || json_is_object(inside) ? inside : NULL;
}

bool gnaw_arg_walk(const json_t *arg, bool (*visit)(const json_t *arg, void *data), void *data) {
    if (!visit(arg, data))
        return false;
    const char *key;
    size_t index;
    json_t *item, *inside = json_is_array(arg) ? (json_t *)arg : contents(arg, &key);
    json_array_foreach (inside, index, item)
        if (!gnaw_arg_walk(item, visit, data))
            return false;
    json_object_foreach (inside, key, item)
        if (!gnaw_arg_walk(item, visit, data))
            return false;
    return true;
}

json_t *gnaw_arg_map(const json_t *arg, json_t *(*replace)(const json_t *arg, void *data), void *data) {
    json_t *replaced = replace(arg, data);
    if (replaced)
        return replaced;
    const char *tag = NULL, *key;
    size_t index;
    json_t *item, *copy = NULL, *inside = json_is_array(arg) ? (json_t *)arg : contents(arg, &tag);
    json_array_foreach (inside, index, item) {
        g_autoptr(json_t) mapped = gnaw_arg_map(item, replace, data);
        if (mapped != item)
            json_array_set(copy = copy ? copy : json_copy(inside), index, mapped);
    }
    json_object_foreach (inside, key, item) {
        g_autoptr(json_t) mapped = gnaw_arg_map(item, replace, data);
        if (mapped != item)
            json_object_set(copy = copy ? copy : json_copy(inside), key, mapped);
    }
    if (!copy)
        return json_incref((json_t *)arg);
    return tag ? json_pack("{so}", tag, copy) : copy;
}

static bool holds_identifier(const json_t *inside) {
    return gnaw_is_identifier(json_string_value(inside));
}

static bool holds_dotted_name(const json_t *inside) {
    return gnaw_is_dotted_name(json_string_value(inside));
}

static bool holds_string(const json_t *inside) {
    return json_is_string(inside);
}

static bool holds_array(const json_t *inside) {
    return json_is_array(inside);
}

static bool holds_pair(const json_t *inside) {
    return json_array_size(inside) == 2;
}

static bool holds_triple(const json_t *inside) {
    return json_array_size(inside) == 3;
}

static bool holds_object(const json_t *inside) {
    return json_is_object(inside);
}

static bool holds_null(const json_t *inside) {
    return json_is_null(inside);
}

static bool holds_special_float(const json_t *inside) {
    return json_is_string(inside) &&
           g_strv_contains((const char *[]){"inf", "-inf", "nan", NULL}, json_string_value(inside));
}

static bool holds_digits(const json_t *inside) {
    return json_is_string(inside) &&
           g_regex_match_simple("\\A-?[1-9][0-9]*\\z", json_string_value(inside), 0, 0);
}

static bool holds_kernel(const json_t *inside) {
    for (size_t i = 1; i < json_array_size(inside); i++)
        if (!json_is_string(json_array_get(inside, i)))
            return false;
    return holds_identifier(json_array_get(inside, 0));
}

static bool holds_pairs(const json_t *inside) {
    for (size_t i = 0; i < json_array_size(inside); i++)
        if (!holds_pair(json_array_get(inside, i)))
            return false;
    return json_array_size(inside) > 0;
}

static const struct {
    const char *tag;
    bool (*holds)(const json_t *inside);
} tags[] = {
    {"node", holds_identifier}, {"tuple", holds_array},      {"slice", holds_triple},
    {"dict", holds_object},     {"ellipsis", holds_null},    {"float", holds_special_float},
    {"complex", holds_pair},    {"int", holds_digits},       {"dtype", holds_identifier},
    {"device", holds_string},   {"graph", holds_identifier}, {"object", holds_dotted_name},
    {"opaque", holds_string},   {"triton", holds_kernel},    {"grids", holds_pairs},
};

bool gnaw_arg_verify(const json_t *arg, GError **error) {
    if (!json_is_object(arg))
        return true;
    for (size_t i = 0; json_object_size(arg) == 1 && i < G_N_ELEMENTS(tags); i++) {
        const json_t *inside = json_object_get(arg, tags[i].tag);
        if (inside && tags[i].holds(inside))
            return true;
    }
    g_autofree char *text = gnaw_json_text(arg);
    return gnaw_bad_input(error, "%.80s is not an argument", text);
}

GnawTensor gnaw_value_layout(const json_t *value) {
    const json_t *shape = json_object_get(value, "shape"), *stride = json_object_get(value, "stride");
    GnawTensor layout;
    layout.data = NULL;
    layout.dtype = gnaw_dtype_find(gnaw_json_get_string(value, "dtype"));
    layout.rank = (int)json_array_size(shape);
    for (int axis = 0; axis < layout.rank; axis++) {
        layout.shape[axis] = gnaw_json_int_at(shape, axis);
        layout.stride[axis] = gnaw_json_int_at(stride, axis);
    }
    if (!stride)
        gnaw_tensor_pack(&layout);
    return layout;
}

/* The bytes that a storage needs for this view, or -1. */
static int64_t reach(const json_t *value) {
    GnawTensor layout = gnaw_value_layout(value);
    int64_t span = gnaw_tensor_span(&layout), offset = gnaw_json_get_int(value, "offset");
    if (span < 0 || offset < 0 || __builtin_mul_overflow(offset, layout.dtype->size, &offset) ||
        __builtin_add_overflow(offset, span, &offset))
        return -1;
    return span ? offset : 0;
}

int64_t gnaw_value_bytes(const json_t *value) {
    return json_object_get(value, "bytes") ? gnaw_json_get_int(value, "bytes") : reach(value);
}

static bool is_axes(const json_t *list, size_t rank, json_type type, json_type other_type) {
    size_t index;
    json_t *item;
    json_array_foreach (list, index, item)
        if (json_typeof(item) != type && json_typeof(item) != other_type)
            return false;
    return json_is_array(list) && json_array_size(list) == rank;
}

static bool is_constant(const json_t *arg, void *error) {
    return gnaw_arg_verify(arg, error) && (!(gnaw_arg_node(arg) || json_object_get(arg, "graph")) ||
                                           gnaw_bad_input(error, "its value names a part of the graph"));
}

static bool verify_tensor(const json_t *value, GError **error) {
    const json_t *shape = json_object_get(value, "shape"), *stride = json_object_get(value, "stride");
    const json_t *symbols = json_object_get(value, "sym"), *data = json_object_get(value, "data");
    const json_t *fill = json_object_get(value, "fill"), *device = json_object_get(value, "device");
    const char *dtype = gnaw_json_get_string(value, "dtype");
    size_t rank = json_array_size(shape);
    if (!gnaw_dtype_find(dtype))
        return gnaw_bad_input(error, "unknown dtype \"%.40s\"", dtype ? dtype : "");
    if (rank > GNAW_MAX_RANK)
        return gnaw_bad_input(error, "%zu axes are over the limit of %d", rank, GNAW_MAX_RANK);
    if (!is_axes(shape, rank, JSON_INTEGER, JSON_INTEGER) ||
        (stride && !is_axes(stride, rank, JSON_INTEGER, JSON_INTEGER)) ||
        (symbols && !is_axes(symbols, rank, JSON_STRING, JSON_NULL)))
        return gnaw_bad_input(error, "\"shape\", \"stride\" and \"sym\" need one entry for each axis");
    int64_t needed = reach(value);
    if (needed < 0 || (json_object_get(value, "bytes") && needed > gnaw_json_get_int(value, "bytes")))
        return gnaw_bad_input(error, "its shape, strides and offset do not fit its storage");
    if (data && !gnaw_store_is_hash(json_string_value(data)))
        return gnaw_bad_input(error, "\"data\" is not a hash");
    if (device && !json_is_string(device))
        return gnaw_bad_input(error, "\"device\" is not a string");
    if (json_is_string(fill) &&
        !g_strv_contains((const char *[]){"randn", "arange", "zerotensor", NULL}, json_string_value(fill)))
        return gnaw_bad_input(error, "unknown fill \"%.40s\"", json_string_value(fill));
    return !fill || gnaw_arg_walk(fill, is_constant, error);
}

bool gnaw_value_verify(const json_t *value, GError **error) {
    if (gnaw_value_is_tensor(value))
        return verify_tensor(value, error);
    size_t index;
    json_t *item;
    json_array_foreach (json_object_get(value, "items"), index, item)
        if (!gnaw_value_verify(item, error))
            return false;
    const json_t *scalar = json_object_get(value, "scalar");
    if (scalar && !gnaw_arg_walk(scalar, is_constant, error))
        return false;
    return json_is_object(value) || gnaw_bad_input(error, "its value is not an object");
}
