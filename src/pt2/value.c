/* Constants, types and symbolic expressions. */
#include "pt2/reader.h"

static const char *const dtypes[] = {
    [1] = "uint8",    "int8",          "int16",         "int32",       "int64",           "float16",
    "float32",        "float64",       "complex32",     "complex64",   "complex128",      "bool",
    "bfloat16",       [28] = "uint16", "float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "float8_e5m2fnuz",
    "float8_e8m0fnu", "uint32",        "uint64",
};
static const char *const layouts[] = {
    [1] = "torch.sparse_coo", "torch.sparse_csr", "torch.sparse_csc", "torch.sparse_bsr",
    "torch.sparse_bsc",       "torch._mkldnn",    "torch.strided",
};
static const char *const memory_formats[] = {
    [1] = "torch.contiguous_format",
    "torch.channels_last",
    "torch.channels_last_3d",
    "torch.preserve_format",
};

static const char *look_up(GnawPt2Reader *reader, const char *what, const char *const *names, size_t count,
                           const json_t *code) {
    json_int_t index = json_integer_value(code);
    if ((size_t)index < count && names[index])
        return names[index];
    gnaw_pt2_fail(reader, "gnaw does not know number %" JSON_INTEGER_FORMAT " of the %s", index, what);
    return names[1];
}

#define LOOK_UP(reader, names, code) look_up(reader, #names, names, G_N_ELEMENTS(names), code)

static json_t *real(const json_t *number) {
    const char *word = json_string_value(number);
    if (!word)
        return json_real(json_number_value(number));
    return json_pack("{ss}", "float", word[0] == 'I' ? "inf" : word[0] == '-' ? "-inf" : "nan");
}

static json_t *device(const json_t *json) {
    const char *type = gnaw_json_get_string(json, "type");
    if (!json_is_integer(json_object_get(json, "index")))
        return json_string(type ? type : "cpu");
    return json_sprintf("%s:%jd", type ? type : "cpu", (intmax_t)gnaw_json_get_int(json, "index"));
}

json_t *gnaw_pt2_constant(GnawPt2Reader *reader, const char *tag, const json_t *inside) {
    if (g_str_equal(tag, "as_none"))
        return json_null();
    if (g_str_equal(tag, "as_int"))
        return json_integer(json_integer_value(inside));
    if (g_str_equal(tag, "as_bool"))
        return json_boolean(json_is_true(inside));
    if (g_str_equal(tag, "as_float"))
        return real(inside);
    if (g_str_equal(tag, "as_string") && json_is_string(inside))
        return json_incref((json_t *)inside);
    if (g_str_equal(tag, "as_complex"))
        return json_pack("{s[oo]}", "complex", real(json_object_get(inside, "real")),
                         real(json_object_get(inside, "imag")));
    if (g_str_equal(tag, "as_scalar_type"))
        return json_pack("{ss}", "dtype", LOOK_UP(reader, dtypes, inside));
    if (g_str_equal(tag, "as_layout"))
        return json_pack("{ss}", "object", LOOK_UP(reader, layouts, inside));
    if (g_str_equal(tag, "as_memory_format"))
        return json_pack("{ss}", "object", LOOK_UP(reader, memory_formats, inside));
    if (g_str_equal(tag, "as_device"))
        return json_pack("{so}", "device", device(inside));
    if (g_str_equal(tag, "as_operator") && json_is_string(inside))
        return json_pack("{sO}", "object", inside);
    gnaw_pt2_fail(reader, "gnaw does not know arguments of the kind \"%.40s\"", tag);
    return json_null();
}

const char *gnaw_pt2_name(const json_t *arg) {
    const char *tag = gnaw_pt2_tag(arg);
    const json_t *inside = gnaw_pt2_inside(arg);
    if (g_str_equal(tag, "as_tensor") || g_str_equal(tag, "as_custom_obj"))
        return gnaw_json_get_string(inside, "name");
    return g_str_has_prefix(tag, "as_sym_") ? gnaw_json_get_string(inside, "as_name") : NULL;
}

/* Turns one term of sympy's srepr, such as Mul(Integer(2), Symbol('s0', integer=True)), into 2*s0. Gives the
 * place after the term. */
static const char *append_term(GString *text, const char *at, bool is_factor, int room) {
    size_t length = strcspn(at, "(,)");
    g_autofree char *head = g_strndup(at, length);
    at += length;
    if (*at != '(' || room == 0) {
        g_string_append(text, g_strstrip(g_strdelimit(head, "'", ' ')));
        return at;
    }
    bool sum = g_str_equal(head, "Add"), product = g_str_equal(head, "Mul");
    bool atom = g_str_equal(head, "Symbol") || g_str_equal(head, "Integer") || g_str_equal(head, "Float");
    bool enclosed = sum ? is_factor : !product && !atom;
    if (enclosed)
        g_string_append_printf(text, "%s(", sum ? "" : head);
    at = append_term(text, at + 1, product, room - 1);
    while (!atom && *at == ',') {
        g_string_append(text, sum ? " + " : product ? "*" : ", ");
        at = append_term(text, at + 1 + (at[1] == ' '), product, room - 1);
    }
    g_string_append(text, enclosed ? ")" : "");
    at += strcspn(at, ")");
    return at + (*at == ')');
}

/* The expression of a symbolic number, or NULL. */
static json_t *symbol(const json_t *number) {
    const char *written = gnaw_json_get_string(json_object_get(number, "as_expr"), "expr_str");
    if (!written)
        return NULL;
    g_autoptr(GString) text = g_string_new(NULL);
    append_term(text, written, false, GNAW_JSON_MAX_DEPTH);
    return json_string(text->str);
}

/* The union that holds a number's value in the example; NULL if that depends on data. */
static const json_t *example(const json_t *number) {
    const json_t *expression = json_object_get(number, "as_expr");
    return expression ? json_object_get(expression, "hint") : number;
}

int64_t gnaw_pt2_example(const json_t *number) {
    return gnaw_json_get_int(example(number), "as_int");
}

json_t *gnaw_pt2_tensor_type(GnawPt2Reader *reader, const json_t *meta) {
    g_autoptr(json_t) symbols = json_array();
    g_autoptr(json_t) place = device(json_object_get(meta, "device"));
    json_t *size, *shape = json_array();
    size_t axis;
    bool symbolic = false;
    if (json_array_size(json_object_get(meta, "sizes")) > GNAW_MAX_RANK)
        gnaw_pt2_fail(reader, "a tensor is over the limit of %d axes", GNAW_MAX_RANK);
    json_array_foreach (reader->error ? NULL : json_object_get(meta, "sizes"), axis, size) {
        json_t *expression = symbol(size);
        symbolic |= expression != NULL;
        json_array_append_new(shape, json_integer(gnaw_pt2_example(size)));
        json_array_append_new(symbols, expression ? expression : json_null());
    }
    return json_pack("{sssosO*sO*}", "dtype", LOOK_UP(reader, dtypes, json_object_get(meta, "dtype")),
                     "shape", shape, "sym", symbolic ? symbols : NULL, "device",
                     g_str_equal(json_string_value(place), "cpu") ? NULL : place);
}

json_t *gnaw_pt2_type(GnawPt2Reader *reader, const json_t *graph, const char *name) {
    static const struct {
        const char *table, *tag;
    } scalars[] = {
        {"sym_int_values", "as_int"}, {"sym_float_values", "as_float"}, {"sym_bool_values", "as_bool"}};
    const json_t *meta = json_object_get(json_object_get(graph, "tensor_values"), name);
    if (meta)
        return gnaw_pt2_tensor_type(reader, meta);
    for (size_t i = 0; i < G_N_ELEMENTS(scalars); i++) {
        const json_t *number = json_object_get(json_object_get(graph, scalars[i].table), name);
        if (number)
            return json_pack("{soso*}", "scalar",
                             gnaw_pt2_constant(reader, scalars[i].tag, gnaw_pt2_inside(example(number))),
                             "sym", symbol(number));
    }
    return json_object();
}
