/* Ops that compute elements. Operands are broadcast to each other, but must have one dtype. */
#pragma once

#include "hlo/layout.h"

/* Scalar constants. An integer wraps around, as it does in torch. */
Hlo hlo_float(HloBuilder *b, const GnawDtype *dtype, double number);
Hlo hlo_integer(HloBuilder *b, const GnawDtype *dtype, int64_t number);
/* A scalar of x's dtype. */
Hlo hlo_like(Hlo x, double number);
Hlo hlo_size_like(Hlo x, HloSize size);
Hlo hlo_zeros(HloBuilder *b, const GnawDtype *dtype, HloList shape);

Hlo hlo_convert(Hlo x, const GnawDtype *dtype);
/* The opmath dtype: torch computes on 16-bit floats in float32, and rounds once for each op. */
const GnawDtype *hlo_wide_dtype(HloBuilder *b, const GnawDtype *dtype);
Hlo hlo_widen(Hlo x);

static inline bool hlo_is_float(Hlo x) {
    return x->dtype->kind == GNAW_DTYPE_FLOAT;
}

/* `op` is the name of an op of StableHLO, and `direction` is "LT", "EQ" and so on. */
Hlo hlo_unary(const char *op, Hlo x);
Hlo hlo_binary(const char *op, Hlo x, Hlo y);
Hlo hlo_compare(Hlo x, const char *direction, Hlo y);
Hlo hlo_select(Hlo condition, Hlo then, Hlo otherwise);

static inline Hlo hlo_add(Hlo x, Hlo y) {
    return hlo_binary("add", x, y);
}

static inline Hlo hlo_subtract(Hlo x, Hlo y) {
    return hlo_binary("subtract", x, y);
}

static inline Hlo hlo_multiply(Hlo x, Hlo y) {
    return hlo_binary("multiply", x, y);
}

static inline Hlo hlo_divide(Hlo x, Hlo y) {
    return hlo_binary("divide", x, y);
}

static inline Hlo hlo_is(Hlo x, const char *direction, double number) {
    return hlo_compare(x, direction, hlo_like(x, number));
}

static inline Hlo hlo_is_nan(Hlo x) {
    return hlo_compare(x, "NE", x);
}

/* "real", "imag" or "abs" of a complex tensor. */
Hlo hlo_part(const char *op, Hlo x);
Hlo hlo_complex(Hlo real, Hlo imaginary);

/* Sums over the axes `x_summed` and `y_summed`. The first `n_batch` axes of both are batch axes. 16-bit
 * floats give float32. */
Hlo hlo_dot(Hlo x, Hlo y, int n_batch, HloList x_summed, HloList y_summed);
/* A product of matrices, whose other axes are the same. */
Hlo hlo_matmul(Hlo x, Hlo y);

/* The identity element of "add", "multiply", "maximum", "minimum", "and" or "or". */
Hlo hlo_identity(HloBuilder *b, const GnawDtype *dtype, const char *op);

/* Reduces with one of those ops. With `keep`, the axes stay, with size 1. */
Hlo hlo_reduce(const char *op, Hlo x, HloList axes, bool keep);
Hlo hlo_mean(Hlo x, HloList axes, bool keep);
/* Restores the reduced axes of `x` with size 1, as keepdim=True does. */
Hlo hlo_keep_axes(Hlo reduced, Hlo x, HloList axes);

/* A cumulative reduction along an axis, such as cumsum. */
Hlo hlo_scan(const char *op, Hlo x, int axis);

/* Emits a while loop that updates `state` with `step` as long as state[0] < limit. */
void hlo_loop(Hlo *state, int n, Hlo limit, void (*step)(Hlo *state, const void *data), const void *data);
