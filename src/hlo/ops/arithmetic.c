/* Elementwise arithmetic on two or three operands. */
#include "hlo/ops/arithmetic.h"

#include "hlo/call.h"

Hlo hlo_truncate(Hlo x) {
    return hlo_is_float(x) ? hlo_select(hlo_is(x, "LT", 0), hlo_unary("ceil", x), hlo_unary("floor", x)) : x;
}

static Hlo divide_towards_zero(Hlo x, Hlo y) {
    return hlo_truncate(hlo_divide(x, y));
}

/* True where C's remainder differs from Python's, which has the sign of the divisor. */
static Hlo has_wrong_sign(Hlo remainder, Hlo divisor) {
    Hlo differ = hlo_binary("xor", hlo_is(remainder, "LT", 0), hlo_is(divisor, "LT", 0));
    return hlo_binary("and", hlo_is(remainder, "NE", 0), differ);
}

Hlo hlo_modulo(Hlo x, Hlo y) {
    Hlo remainder = hlo_binary("remainder", x, y);
    return hlo_select(has_wrong_sign(remainder, y), hlo_add(remainder, y), remainder);
}

Hlo hlo_floor_divide(Hlo x, Hlo y) {
    Hlo remainder = hlo_binary("remainder", x, y), quotient = hlo_divide(x, y);
    Hlo borrow = hlo_convert(has_wrong_sign(remainder, y), x->dtype);
    if (!hlo_is_float(x))
        return hlo_subtract(quotient, borrow);
    /* floor(x / y) is off by one where the quotient was rounded up to a whole number. */
    Hlo whole =
        hlo_unary("round_nearest_even", hlo_subtract(hlo_divide(hlo_subtract(x, remainder), y), borrow));
    whole = hlo_select(hlo_is(whole, "EQ", 0), hlo_multiply(quotient, hlo_like(x, 0)), whole);
    return hlo_select(hlo_is(y, "EQ", 0), quotient, whole);
}

enum { BIT, PRODUCT, SQUARE, EXPONENT, N_POWER_STATE };

static void square_and_multiply(Hlo *state, G_GNUC_UNUSED const void *data) {
    Hlo one = hlo_like(state[EXPONENT], 1);
    Hlo odd = hlo_compare(hlo_binary("and", state[EXPONENT], one), "EQ", one);
    state[BIT] = hlo_add(state[BIT], hlo_like(state[BIT], 1));
    state[PRODUCT] = hlo_select(odd, hlo_multiply(state[PRODUCT], state[SQUARE]), state[PRODUCT]);
    state[SQUARE] = hlo_multiply(state[SQUARE], state[SQUARE]);
    state[EXPONENT] = hlo_binary("shift_right_logical", state[EXPONENT], one);
}

/* XLA's integer pow looks only at the lowest bits of the exponent, so integers use a loop instead. */
Hlo hlo_power(Hlo base, Hlo exponent) {
    HloBuilder *b = base->builder;
    if (gnaw_dtype_is_inexact(base->dtype))
        return hlo_binary("power", base, exponent);
    if (base->dtype == b->i1)
        return hlo_binary("or", base, hlo_unary("not", exponent));
    HloList shape = hlo_common_shape(base->shape, exponent->shape);
    Hlo state[] = {hlo_integer(b, b->i64, 0), hlo_broadcast(hlo_like(base, 1), shape),
                   hlo_broadcast(base, shape), hlo_broadcast(exponent, shape)};
    hlo_loop(state, N_POWER_STATE, hlo_integer(b, b->i64, 8 * base->dtype->size), square_and_multiply, NULL);
    Hlo not_unit = hlo_binary("and", hlo_is(base, "NE", 1), hlo_is(base, "NE", -1));
    return hlo_select(hlo_binary("and", hlo_is(exponent, "LT", 0), not_unit), hlo_like(base, 0),
                      state[PRODUCT]);
}

static Hlo apply(const HloCall *c, Hlo x, Hlo y) {
    return c->row->binary ? c->row->binary(x, y) : hlo_binary(c->row->op, x, y);
}

/* For ops that take a Python number at its full precision. */
static Hlo lower_wide(const HloCall *c) {
    Hlo x = hlo_arg_wide(c, "self");
    return apply(c, x, hlo_arg_scale(c, "alpha", hlo_arg_wide(c, "other")));
}

static Hlo lower_binary(const HloCall *c) {
    Hlo x = hlo_arg_cast(c, "self"), y = hlo_arg_cast(c, "other");
    return c->row->flags & HLO_EXACT ? apply(c, x, y) : apply(c, hlo_widen(x), hlo_widen(y));
}

static Hlo lower_divide(const HloCall *c) {
    Hlo x = hlo_arg_wide(c, "self"), y = hlo_arg_wide(c, "other");
    if (hlo_arg_says(c, "rounding_mode", "floor"))
        return hlo_floor_divide(x, y);
    return hlo_arg_says(c, "rounding_mode", "trunc") ? divide_towards_zero(x, y) : hlo_divide(x, y);
}

/* torch has formulas of its own for these exponents, which differ from pow at -inf and -0. */
static Hlo lower_power_of_number(const HloCall *c) {
    Hlo x = hlo_arg_wide(c, "self");
    if (hlo_arg_is(c, "exponent", 2))
        return hlo_multiply(x, x);
    if (hlo_arg_is(c, "exponent", 3))
        return hlo_multiply(hlo_multiply(x, x), x);
    if (hlo_arg_is(c, "exponent", 0.5))
        return hlo_unary("sqrt", x);
    if (hlo_arg_is(c, "exponent", -0.5))
        return hlo_unary("rsqrt", x);
    return hlo_power(x, hlo_widen(hlo_arg_cast(c, "exponent")));
}

static Hlo lower_power(const HloCall *c) {
    Hlo base = hlo_widen(hlo_arg_cast(c, "self"));
    return hlo_power(base, hlo_widen(hlo_arg_cast(c, "exponent")));
}

static Hlo clamp(const HloCall *c, const char *low, const char *high) {
    Hlo x = hlo_arg_cast(c, "self");
    x = hlo_arg(c, low) ? hlo_binary("maximum", x, hlo_arg_cast(c, low)) : x;
    return hlo_arg(c, high) ? hlo_binary("minimum", x, hlo_arg_cast(c, high)) : x;
}

static Hlo lower_clamp(const HloCall *c) {
    return clamp(c, "min", "max");
}

static Hlo lower_hardtanh(const HloCall *c) {
    return clamp(c, "min_val", "max_val");
}

static Hlo shift_right(Hlo x, Hlo y) {
    return hlo_binary(x->dtype->kind == GNAW_DTYPE_SIGNED ? "shift_right_arithmetic" : "shift_right_logical",
                      x, y);
}

const HloOp hlo_arithmetic_ops[] = {
    {"add.Tensor add.Scalar", lower_wide, .flags = HLO_COMPLEX, .op = "add"},
    {"sub.Tensor sub.Scalar", lower_wide, .flags = HLO_COMPLEX, .op = "subtract"},
    {"mul.Tensor mul.Scalar", lower_wide, .flags = HLO_COMPLEX, .op = "multiply"},
    {"div.Tensor div.Scalar div.Tensor_mode div.Scalar_mode", lower_divide, .flags = HLO_COMPLEX},
    {"floor_divide floor_divide.Scalar", lower_wide, .binary = hlo_floor_divide},
    {"fmod.Tensor fmod.Scalar", lower_binary, .op = "remainder"},
    {"remainder.Tensor remainder.Scalar remainder.Scalar_Tensor", lower_binary, .binary = hlo_modulo},
    {"atan2", lower_binary, .op = "atan2"},
    {"maximum", lower_binary, .flags = HLO_EXACT, .op = "maximum"},
    {"minimum", lower_binary, .flags = HLO_EXACT, .op = "minimum"},
    {"pow.Tensor_Scalar", .lower = lower_power_of_number},
    {"pow.Tensor_Tensor pow.Scalar", .lower = lower_power},
    {"clamp clamp.Tensor", .lower = lower_clamp},
    {"hardtanh", .lower = lower_hardtanh},
    {"bitwise_and.Tensor bitwise_and.Scalar", lower_binary, .op = "and"},
    {"bitwise_or.Tensor bitwise_or.Scalar", lower_binary, .op = "or"},
    {"bitwise_xor.Tensor bitwise_xor.Scalar", lower_binary, .op = "xor"},
    {"bitwise_left_shift.Tensor bitwise_left_shift.Tensor_Scalar __lshift__.Tensor __lshift__.Scalar",
     lower_binary, .op = "shift_left"},
    {"bitwise_right_shift.Tensor bitwise_right_shift.Tensor_Scalar __rshift__.Tensor __rshift__.Scalar",
     lower_binary, .binary = shift_right},
    {0},
};
