#include "hlo/compute.h"

#include "hlo/iree.h"

#include <math.h>

static Hlo float_constant(HloBuilder *b, const GnawDtype *dtype, double number) {
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    bool single = dtype == b->f32;
    number = single ? (float)number : number;
    if (number == floor(number) && fabs(number) < 1e15 && (number != 0 || !signbit(number)))
        return hlo_op(b, dtype, HLO_NONE, "constant dense<%d.0>", (int64_t)number);
    if (isfinite(number))
        g_ascii_formatd(text, sizeof text, single ? "%.8e" : "%.16e", number);
    else /* MLIR accepts inf and NaN only as hex bit patterns. */
        g_snprintf(text, sizeof text, "0x%cF%s", number < 0 ? 'F' : '7',
                   single ? (isnan(number) ? "C00000" : "800000")
                          : (isnan(number) ? "F8000000000000" : "F0000000000000"));
    return hlo_op(b, dtype, HLO_NONE, "constant dense<%s>", text);
}

Hlo hlo_float(HloBuilder *b, const GnawDtype *dtype, double number) {
    if (gnaw_dtype_is_inexact(dtype))
        return hlo_convert(float_constant(b, hlo_wide_dtype(b, gnaw_dtype_part(dtype)), number), dtype);
    if (dtype == b->i1)
        return hlo_integer(b, dtype, number != 0);
    return hlo_integer(b, dtype, fabs(number) < 0x1p63 ? (int64_t)number : INT64_MIN);
}

Hlo hlo_integer(HloBuilder *b, const GnawDtype *dtype, int64_t number) {
    if (gnaw_dtype_is_inexact(dtype))
        return hlo_float(b, dtype, (double)number);
    if (dtype == b->i1)
        return hlo_op(b, dtype, HLO_NONE, "constant dense<%s>", number ? "true" : "false");
    int spare = 64 - 8 * dtype->size;
    uint64_t bits = (uint64_t)number << spare;
    if (dtype->kind == GNAW_DTYPE_UNSIGNED)
        return hlo_op(b, dtype, HLO_NONE, "constant dense<%s>",
                      hlo_format(b, "%ju", (uintmax_t)(bits >> spare)));
    return hlo_op(b, dtype, HLO_NONE, "constant dense<%d>", (int64_t)bits >> spare);
}

Hlo hlo_like(Hlo x, double number) {
    return hlo_float(x->builder, x->dtype, number);
}

Hlo hlo_size_like(Hlo x, HloSize size) {
    return hlo_is_static(size) ? hlo_integer(x->builder, x->dtype, size)
                               : hlo_convert(hlo_size_tensor(x->builder, size), x->dtype);
}

Hlo hlo_zeros(HloBuilder *b, const GnawDtype *dtype, HloList shape) {
    return hlo_broadcast(hlo_integer(b, dtype, 0), shape);
}

Hlo hlo_convert(Hlo x, const GnawDtype *dtype) {
    HloBuilder *b = x->builder;
    if (x->dtype == dtype)
        return x;
    if (dtype == b->i1)
        return hlo_is(x, "NE", 0);
    if (x->dtype->kind == GNAW_DTYPE_COMPLEX && dtype->kind != GNAW_DTYPE_COMPLEX)
        return hlo_convert(hlo_part("real", x), dtype);
    if (x->dtype->kind != GNAW_DTYPE_COMPLEX && dtype->kind == GNAW_DTYPE_COMPLEX)
        x = hlo_convert(x, gnaw_dtype_part(dtype));
    /* Where XLA would saturate, torch wraps around. */
    if (hlo_is_float(x) && !gnaw_dtype_is_inexact(dtype) && dtype->size < 4)
        x = hlo_convert(x, b->i64);
    return hlo_op(b, dtype, x->shape, "convert %v", x);
}

const GnawDtype *hlo_wide_dtype(HloBuilder *b, const GnawDtype *dtype) {
    return dtype->kind == GNAW_DTYPE_FLOAT && dtype->size < 4 ? b->f32 : dtype;
}

Hlo hlo_widen(Hlo x) {
    return hlo_convert(x, hlo_wide_dtype(x->builder, x->dtype));
}

Hlo hlo_unary(const char *op, Hlo x) {
    return hlo_op(x->builder, x->dtype, x->shape, "%s %v", op, x);
}

static Hlo elementwise(const GnawDtype *dtype, const char *op, Hlo *operands, int n) {
    HloList shape = operands[0]->shape;
    for (int i = 1; i < n; i++)
        shape = hlo_common_shape(shape, operands[i]->shape);
    for (int i = 0; i < n; i++)
        operands[i] = hlo_broadcast(operands[i], shape);
    return hlo_op(operands[0]->builder, dtype, shape, "%s %V", op, operands, n);
}

Hlo hlo_binary(const char *op, Hlo x, Hlo y) {
    return elementwise(x->dtype, op, (Hlo[]){x, y}, 2);
}

Hlo hlo_compare(Hlo x, const char *direction, Hlo y) {
    char op[] = "compare ??,";
    memcpy(strchr(op, '?'), direction, 2);
    return elementwise(x->builder->i1, op, (Hlo[]){x, y}, 2);
}

Hlo hlo_select(Hlo condition, Hlo then, Hlo otherwise) {
    return elementwise(then->dtype, "select", (Hlo[]){condition, then, otherwise}, 3);
}

Hlo hlo_part(const char *op, Hlo x) {
    return elementwise(gnaw_dtype_part(x->dtype), op, &x, 1);
}

Hlo hlo_complex(Hlo real, Hlo imaginary) {
    const GnawDtype *dtype = gnaw_dtype_find(real->dtype->size == 4 ? "complex64" : "complex128");
    return elementwise(dtype, "complex", (Hlo[]){real, imaginary}, 2);
}

Hlo hlo_dot(Hlo x, Hlo y, int n_batch, HloList x_summed, HloList y_summed) {
    HloBuilder *b = x->builder;
    HloList batch = hlo_list_range(0, n_batch),
            rest = hlo_list_drop(y->shape, hlo_list_join(batch, y_summed));
    return hlo_op(b, hlo_wide_dtype(b, x->dtype), hlo_list_join(hlo_list_drop(x->shape, x_summed), rest),
                  "dot_general %v, %v, batching_dims = [%l] x [%l], contracting_dims = [%l] x [%l]", x, y,
                  batch, batch, x_summed, y_summed);
}

Hlo hlo_matmul(Hlo x, Hlo y) {
    int n_batch = hlo_rank(x) - 2;
    return hlo_dot(x, y, n_batch, HLO_LIST(n_batch + 1), HLO_LIST(n_batch));
}

Hlo hlo_identity(HloBuilder *b, const GnawDtype *dtype, const char *op) {
    bool lowest = g_str_equal(op, "maximum");
    if (!lowest && !g_str_equal(op, "minimum"))
        return hlo_integer(b, dtype, g_str_equal(op, "multiply") || g_str_equal(op, "and"));
    if (gnaw_dtype_is_inexact(dtype))
        return hlo_float(b, dtype, lowest ? -INFINITY : INFINITY);
    int64_t highest = dtype->kind == GNAW_DTYPE_SIGNED ? INT64_MAX >> (64 - 8 * dtype->size) : -1;
    return hlo_integer(b, dtype, lowest ? ~highest : highest);
}

Hlo hlo_keep_axes(Hlo reduced, Hlo x, HloList axes) {
    HloList shape = x->shape;
    for (int i = 0; i < axes.n; i++)
        shape.at[axes.at[i]] = 1;
    return hlo_reshape(reduced, shape);
}

Hlo hlo_reduce(const char *op, Hlo x, HloList axes, bool keep) {
    if (axes.n == 0)
        return x;
    Hlo reduced = hlo_op(x->builder, x->dtype, hlo_list_drop(x->shape, axes),
                         "reduce(%v init: %v) applies stablehlo.%s across dimensions = [%l]", x,
                         hlo_identity(x->builder, x->dtype, op), op, axes);
    return keep ? hlo_keep_axes(reduced, x, axes) : reduced;
}

Hlo hlo_mean(Hlo x, HloList axes, bool keep) {
    Hlo sum = hlo_reduce("add", x, axes, keep);
    return hlo_divide(sum, hlo_size_like(x, hlo_size_product(x->builder, hlo_list_pick(x->shape, axes))));
}

void hlo_loop(Hlo *state, int n, Hlo limit, void (*step)(Hlo *state, const void *data), const void *data) {
    HloBuilder *b = limit->builder;
    HloRegion region = hlo_region_open(b, state, n);
    const char *condition =
        hlo_region_close(region, &(Hlo){hlo_compare(region.arguments[0], "LT", limit)}, 1);
    region = hlo_region_open(b, state, n);
    step(region.arguments, data);
    const char *body = hlo_region_close(region, region.arguments, n);
    Hlo results = hlo_op_like(b, state, n, "\"while\"(%V) (%s, %s)", state, n, condition, body);
    memcpy(state, results->items, n * sizeof(Hlo));
}

typedef struct {
    const char *op;
    int axis;
} Scan;

/* Combines each element with the one that lies `distance` before it, and doubles the distance. */
static void scan_step(Hlo *state, const void *data) {
    const Scan *scan = data;
    Hlo distance = state[0], x = state[1];
    Hlo earlier = hlo_subtract(hlo_iota(x->builder, HLO_LIST(x->shape.at[scan->axis]), 0), distance);
    Hlo exists = hlo_broadcast_axes(hlo_is(earlier, "GE", 0), x->shape, HLO_LIST(scan->axis));
    /* XLA aborts on a loop whose counter is added to itself. */
    state[0] = hlo_multiply(distance, hlo_like(distance, 2));
    state[1] = hlo_select(exists, hlo_binary(scan->op, hlo_take(x, scan->axis, earlier), x), x);
}

/* A window needs a static length. So blocks of such a length are scanned, and only their totals by a loop. */
static Hlo scan_in_blocks(const char *op, Hlo x, int axis) {
    enum { BLOCK = 16 };
    HloBuilder *b = x->builder;
    HloSize length = x->shape.at[axis], n_blocks = hlo_size_divide_up(b, length, BLOCK),
            padded = hlo_size_multiply(b, n_blocks, BLOCK);
    HloList none = hlo_list_repeat(0, hlo_rank(x)), shape = hlo_list_with(x->shape, axis, padded);
    Hlo identity = hlo_identity(b, x->dtype, op);
    x = hlo_pad(x, identity, none, hlo_list_with(none, axis, hlo_size_subtract(b, padded, length)), HLO_NONE);
    HloList split = hlo_list_join(hlo_list_join(hlo_list_part(shape, 0, axis), HLO_LIST(n_blocks, BLOCK)),
                                  hlo_list_part(shape, axis + 1, shape.n));
    Hlo blocks = hlo_scan(op, hlo_reshape(x, split), axis + 1);
    Hlo state[] = {hlo_integer(b, b->i64, 1), hlo_slice(blocks, axis + 1, BLOCK - 1, 1, 1)};
    hlo_loop(state, 2, hlo_size_tensor(b, n_blocks), scan_step, &(Scan){op, axis});
    none = hlo_list_repeat(0, split.n);
    Hlo before =
        hlo_pad(state[1], identity, hlo_list_with(none, axis, 1), hlo_list_with(none, axis, -1), HLO_NONE);
    return hlo_slice(hlo_reshape(hlo_binary(op, blocks, before), shape), axis, 0, length, 1);
}

Hlo hlo_scan(const char *op, Hlo x, int axis) {
    HloBuilder *b = x->builder;
    HloSize length = x->shape.at[axis];
    if (b->for_iree && !hlo_is_static_list(x->shape))
        return hlo_iree_scan(op, x, axis);
    if (!hlo_is_static(length))
        return scan_in_blocks(op, x, axis);
    /* Compilers recognise this reduce_window as a cumulative op. */
    GString *padding = g_string_new(NULL);
    for (int i = 0; i < hlo_rank(x); i++)
        g_string_append_printf(padding, "%s[%jd, 0]", i ? ", " : "", (intmax_t)(i == axis ? length - 1 : 0));
    g_autofree char *pairs = g_string_free(padding, FALSE);
    return hlo_op(
        b, x->dtype, x->shape,
        "\"reduce_window\"(%v, %v) (%s) {window_dimensions = %a, padding = dense<[%s]> : tensor<%dx2xi64>}",
        x, hlo_identity(b, x->dtype, op), hlo_combiner(b, x->dtype, op),
        hlo_list_with(hlo_list_repeat(1, hlo_rank(x)), axis, length), pairs, (int64_t)hlo_rank(x));
}
