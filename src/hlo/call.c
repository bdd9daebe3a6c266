#include "hlo/call.h"

#include <math.h>

const GnawDtype *hlo_dtype_of_literal(HloBuilder *b, const GnawArg *literal) {
    GnawArgKind kind = literal ? literal->kind : GNAW_ARG_NONE;
    if (kind == GNAW_ARG_INT || kind == GNAW_ARG_BIG_INT)
        return b->i64;
    return kind == GNAW_ARG_BOOL      ? b->i1
           : kind == GNAW_ARG_FLOAT   ? b->f64
           : kind == GNAW_ARG_COMPLEX ? gnaw_dtype_find("complex128")
                                      : NULL;
}

const GnawDtype *hlo_dtype_of(HloBuilder *b, const GnawValue *value) {
    return value->dtype ? value->dtype : hlo_dtype_of_literal(b, value->scalar);
}

const GnawArg *hlo_arg(const HloCall *c, const char *name) {
    const GnawArg *arg = gnaw_arg_get(&c->node->kwargs, name);
    return gnaw_arg_is(arg, GNAW_ARG_NONE) ? NULL : arg;
}

Hlo hlo_result_of(const HloCall *c, const GnawArg *arg) {
    int index = gnaw_graph_find(c->graph, gnaw_arg_node(arg));
    return index < 0 ? NULL : c->results[index];
}

static Hlo literal_tensor(HloBuilder *b, const GnawArg *literal, const GnawDtype *dtype) {
    const GnawArg *parts = gnaw_arg_is(literal, GNAW_ARG_COMPLEX) ? literal : NULL;
    const char *digits = gnaw_arg_text(literal, GNAW_ARG_BIG_INT);
    if (parts) {
        const GnawDtype *part =
            hlo_wide_dtype(b, dtype->kind == GNAW_DTYPE_COMPLEX ? gnaw_dtype_part(dtype) : b->f64);
        Hlo real = literal_tensor(b, gnaw_arg_at(parts, 0), part);
        return hlo_convert(hlo_complex(real, literal_tensor(b, gnaw_arg_at(parts, 1), part)), dtype);
    }
    if (digits && !gnaw_dtype_is_inexact(dtype))
        return hlo_integer(b, dtype, (int64_t)g_ascii_strtoull(digits, NULL, 10));
    if (digits)
        return hlo_float(b, dtype, g_ascii_strtod(digits, NULL));
    if (gnaw_arg_is(literal, GNAW_ARG_FLOAT))
        return hlo_float(b, dtype, literal->real);
    return hlo_integer(b, dtype, gnaw_arg_is_true(literal) ? 1 : gnaw_arg_int(literal));
}

static Hlo number_tensor(Hlo number) {
    HloBuilder *b = number->builder;
    Hlo tensor = hlo_convert(hlo_size_tensor(b, number->numerator), number->dtype);
    return number->denominator == 1 ? tensor : hlo_divide(tensor, hlo_size_like(tensor, number->denominator));
}

Hlo hlo_operand(const HloCall *c, const GnawArg *arg, const GnawDtype *dtype) {
    if (!arg || gnaw_arg_is(arg, GNAW_ARG_NONE))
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
    const GnawArg *arg = hlo_arg(c, name);
    if (gnaw_arg_is(arg, GNAW_ARG_FLOAT))
        return arg->real == number;
    return (gnaw_arg_is(arg, GNAW_ARG_INT) || gnaw_arg_is(arg, GNAW_ARG_BOOL)) &&
           (double)arg->integer == number;
}

bool hlo_arg_says(const HloCall *c, const char *name, const char *text) {
    return g_strcmp0(gnaw_arg_string(hlo_arg(c, name)), text) == 0;
}

Hlo hlo_arg_scale(const HloCall *c, const char *name, Hlo x) {
    const GnawArg *factor = hlo_arg(c, name);
    return !factor || hlo_arg_is(c, name, 1) ? x : hlo_multiply(x, hlo_operand(c, factor, x->dtype));
}

bool hlo_fraction(const HloCall *c, const GnawArg *arg, HloSize *numerator, HloSize *denominator) {
    enum { FINEST = 1 << 12 };
    Hlo number = hlo_result_of(c, arg);
    *numerator = number ? number->numerator : gnaw_arg_is_true(arg) ? 1 : gnaw_arg_int(arg);
    *denominator = number ? number->denominator : 1;
    if (number)
        return number->denominator != 0;
    if (!gnaw_arg_is(arg, GNAW_ARG_FLOAT))
        return (gnaw_arg_is(arg, GNAW_ARG_INT) || gnaw_arg_is(arg, GNAW_ARG_BOOL)) &&
               hlo_is_static(*numerator);
    double scaled = arg->real;
    for (; scaled != floor(scaled) && *denominator < FINEST; scaled *= 2)
        *denominator *= 2;
    *numerator = fabs(scaled) < INT32_MAX ? (HloSize)scaled : 0;
    return (double)*numerator == scaled;
}

HloSize hlo_size(const HloCall *c, const GnawArg *arg) {
    HloSize size, denominator;
    if (gnaw_arg_is(arg, GNAW_ARG_INT))
        return CLAMP(gnaw_arg_int(arg), -HLO_SIZE_LIMIT, HLO_SIZE_LIMIT);
    if (hlo_fraction(c, arg, &size, &denominator) && denominator == 1)
        return size;
    hlo_refuse(c->b, "a size or position depends on data, or on inexact arithmetic");
    return hlo_size_unknown(c->b);
}

HloSize hlo_arg_size(const HloCall *c, const char *name, HloSize if_none) {
    return hlo_arg(c, name) ? hlo_size(c, hlo_arg(c, name)) : if_none;
}

HloList hlo_arg_sizes(const HloCall *c, const char *name) {
    const GnawArg *arg = hlo_arg(c, name), *items = gnaw_arg_sequence(arg);
    HloList sizes = arg && !items ? HLO_LIST(hlo_size(c, arg)) : HLO_NONE;
    for (size_t i = 0; i < gnaw_arg_count(items); i++)
        hlo_list_add(&sizes, hlo_size(c, gnaw_arg_at(items, i)));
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
