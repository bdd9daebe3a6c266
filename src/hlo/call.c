#include "hlo/call.h"

#include <math.h>

const GnawDtype *hlo_dtype_of_literal(HloBuilder *b, const json_t *literal) {
    if (json_is_boolean(literal))
        return b->i1;
    if (json_is_integer(literal) || json_object_get(literal, "int"))
        return b->i64;
    if (json_is_real(literal) || json_object_get(literal, "float"))
        return b->f64;
    return json_object_get(literal, "complex") ? gnaw_dtype_find("complex128") : NULL;
}

const GnawDtype *hlo_dtype_of(HloBuilder *b, const json_t *value) {
    return gnaw_value_is_tensor(value) ? gnaw_dtype_find(gnaw_json_get_string(value, "dtype"))
                                       : hlo_dtype_of_literal(b, json_object_get(value, "scalar"));
}

const json_t *hlo_arg(const HloCall *c, const char *name) {
    const json_t *arg = json_object_get(c->node->kwargs, name);
    return json_is_null(arg) ? NULL : arg;
}

Hlo hlo_result_of(const HloCall *c, const json_t *arg) {
    int index = gnaw_graph_find(c->graph, gnaw_arg_node(arg));
    return index < 0 ? NULL : c->results[index];
}

static Hlo literal_tensor(HloBuilder *b, const json_t *literal, const GnawDtype *dtype) {
    const json_t *parts = json_object_get(literal, "complex");
    const char *special = gnaw_json_get_string(literal, "float"),
               *digits = gnaw_json_get_string(literal, "int");
    if (parts) {
        const GnawDtype *part =
            hlo_wide_dtype(b, dtype->kind == GNAW_DTYPE_COMPLEX ? gnaw_dtype_part(dtype) : b->f64);
        Hlo real = literal_tensor(b, json_array_get(parts, 0), part);
        return hlo_convert(hlo_complex(real, literal_tensor(b, json_array_get(parts, 1), part)), dtype);
    }
    if (digits && !gnaw_dtype_is_inexact(dtype))
        return hlo_integer(b, dtype, (int64_t)g_ascii_strtoull(digits, NULL, 10));
    if (special || digits)
        return hlo_float(b, dtype, g_ascii_strtod(special ? special : digits, NULL));
    if (json_is_real(literal))
        return hlo_float(b, dtype, json_real_value(literal));
    return hlo_integer(b, dtype, json_is_true(literal) ? 1 : json_integer_value(literal));
}

static Hlo number_tensor(Hlo number) {
    HloBuilder *b = number->builder;
    Hlo tensor = hlo_convert(hlo_size_tensor(b, number->numerator), number->dtype);
    return number->denominator == 1 ? tensor : hlo_divide(tensor, hlo_size_like(tensor, number->denominator));
}

Hlo hlo_operand(const HloCall *c, const json_t *arg, const GnawDtype *dtype) {
    if (!arg || json_is_null(arg))
        return NULL;
    Hlo x = hlo_result_of(c, arg);
    if (x) {
        x = x->denominator ? number_tensor(x) : x;
        return dtype ? hlo_convert(x, dtype) : x;
    }
    const GnawDtype *own = hlo_dtype_of_literal(c->b, arg);
    if (!own)
        hlo_refuse(c->b, "it has an argument that is neither a tensor nor a number");
    return literal_tensor(c->b, arg, dtype ? dtype : own ? own : c->b->i64);
}

bool hlo_arg_is(const HloCall *c, const char *name, double number) {
    const json_t *arg = hlo_arg(c, name);
    return json_is_number(arg) ? json_number_value(arg) == number
                               : json_is_boolean(arg) && json_is_true(arg) == number;
}

bool hlo_arg_says(const HloCall *c, const char *name, const char *text) {
    return g_strcmp0(json_string_value(hlo_arg(c, name)), text) == 0;
}

Hlo hlo_arg_scale(const HloCall *c, const char *name, Hlo x) {
    const json_t *factor = hlo_arg(c, name);
    return !factor || hlo_arg_is(c, name, 1) ? x : hlo_multiply(x, hlo_operand(c, factor, x->dtype));
}

bool hlo_fraction(const HloCall *c, const json_t *arg, HloSize *numerator, HloSize *denominator) {
    enum { FINEST = 1 << 12 };
    Hlo number = hlo_result_of(c, arg);
    *numerator = number ? number->numerator : json_is_true(arg) ? 1 : json_integer_value(arg);
    *denominator = number ? number->denominator : 1;
    if (number)
        return number->denominator != 0;
    if (!json_is_real(arg))
        return (json_is_integer(arg) || json_is_boolean(arg)) && hlo_is_static(*numerator);
    double scaled = json_real_value(arg);
    for (; scaled != floor(scaled) && *denominator < FINEST; scaled *= 2)
        *denominator *= 2;
    *numerator = fabs(scaled) < INT32_MAX ? (HloSize)scaled : 0;
    return (double)*numerator == scaled;
}

HloSize hlo_size(const HloCall *c, const json_t *arg) {
    HloSize size, denominator;
    if (json_is_integer(arg))
        return CLAMP(json_integer_value(arg), -HLO_SIZE_LIMIT, HLO_SIZE_LIMIT);
    if (hlo_fraction(c, arg, &size, &denominator) && denominator == 1)
        return size;
    hlo_refuse(c->b, "a size or position depends on data, or on inexact arithmetic");
    return hlo_size_unknown(c->b);
}

HloSize hlo_arg_size(const HloCall *c, const char *name, HloSize if_none) {
    return hlo_arg(c, name) ? hlo_size(c, hlo_arg(c, name)) : if_none;
}

HloList hlo_arg_sizes(const HloCall *c, const char *name) {
    const json_t *arg = hlo_arg(c, name), *items = gnaw_arg_items(arg);
    HloList sizes = arg && !items ? HLO_LIST(hlo_size(c, arg)) : HLO_NONE;
    for (size_t i = 0; i < json_array_size(items); i++)
        hlo_list_add(&sizes, hlo_size(c, json_array_get(items, i)));
    return sizes;
}

HloList hlo_arg_ints(const HloCall *c, const char *name, int n) {
    HloList ints = hlo_arg_sizes(c, name);
    if (!hlo_is_static_list(ints)) {
        hlo_refuse(c->b, hlo_format(c->b, "its %s is symbolic", name));
        ints = hlo_list_repeat(1, ints.n);
    }
    return ints.n == 1 ? hlo_list_repeat(ints.at[0], n) : ints;
}

int64_t hlo_arg_int(const HloCall *c, const char *name) {
    return hlo_arg_ints(c, name, 1).at[0];
}

HloList hlo_arg_axes(const HloCall *c, const char *name, int rank) {
    HloList axes = rank ? hlo_arg_ints(c, name, 1) : HLO_NONE;
    for (int i = 0; i < axes.n; i++)
        axes.at[i] = (axes.at[i] % rank + rank) % rank;
    return axes;
}

int hlo_arg_axis(const HloCall *c, const char *name, int rank) {
    return (int)hlo_arg_axes(c, name, rank).at[0];
}
