/* Quantising and dequantising, as arithmetic on plain integers, and products of narrow numbers. */
#include "hlo/call.h"

/* The scale or the zero point, in x's dtype: one for all of x, or one for each position along "axis". */
static Hlo read_parameter(const HloCall *c, Hlo x, const char *name) {
    const GnawArg *arg = hlo_arg(c, name) ? hlo_arg(c, name) : hlo_arg(c, hlo_format(c->b, "%ss", name));
    if (!arg)
        return hlo_like(x, 0);
    Hlo parameter = hlo_operand(c, arg, x->dtype);
    return hlo_arg(c, "axis") ? hlo_broadcast_axes(parameter, x->shape, hlo_arg_axes(c, "axis", hlo_rank(x)))
                              : hlo_reshape(parameter, HLO_NONE);
}

/* The level of each number, as a float that may lie outside the range. */
static Hlo find_levels(const HloCall *c, Hlo x) {
    Hlo inverse = hlo_divide(hlo_like(x, 1), read_parameter(c, x, "scale"));
    return hlo_add(hlo_unary("round_nearest_even", hlo_multiply(x, inverse)),
                   read_parameter(c, x, "zero_point"));
}

static Hlo clamp(const HloCall *c, Hlo levels) {
    levels = hlo_binary("maximum", levels, hlo_operand(c, hlo_arg(c, "quant_min"), levels->dtype));
    return hlo_binary("minimum", levels, hlo_operand(c, hlo_arg(c, "quant_max"), levels->dtype));
}

static Hlo restore(const HloCall *c, Hlo levels) {
    levels = hlo_subtract(levels, read_parameter(c, levels, "zero_point"));
    return hlo_multiply(levels, read_parameter(c, levels, "scale"));
}

static Hlo lower_quantise(const HloCall *c) {
    return clamp(c, find_levels(c, hlo_widen(hlo_arg_tensor(c, "input"))));
}

static Hlo lower_dequantise(const HloCall *c) {
    return restore(c, hlo_arg_wide(c, "input"));
}

static Hlo lower_int8_product(const HloCall *c) {
    Hlo x = hlo_arg_wide(c, "self");
    return hlo_arg_scale(c, "scales", hlo_dot(x, hlo_arg_wide(c, "mat2"), 0, HLO_LIST(1), HLO_LIST(1)));
}

static Hlo lower_scaled_product(const HloCall *c) {
    Hlo x = hlo_widen(hlo_arg_tensor(c, "self")),
        product = hlo_matmul(x, hlo_widen(hlo_arg_tensor(c, "mat2")));
    Hlo by_row = hlo_arg_tensor(c, "scale_a"), by_column = hlo_arg_tensor(c, "scale_b");
    if (hlo_arg(c, "scale_result") || (hlo_rank(by_row) == 2 && by_row->shape.at[1] != 1) ||
        (hlo_rank(by_column) == 2 && by_column->shape.at[0] != 1) || by_row->dtype != c->b->f32)
        return hlo_refuse(c->b, "only scales for whole operands, rows and columns are lowered");
    product = hlo_multiply(hlo_multiply(product, by_row), by_column);
    return hlo_arg(c, "bias") ? hlo_add(product, hlo_operand(c, hlo_arg(c, "bias"), product->dtype))
                              : product;
}

#define DECOMPOSED(verb)                                                                                     \
    "quantized_decomposed." verb "_per_tensor quantized_decomposed." verb "_per_tensor.tensor "              \
    "quantized_decomposed." verb "_per_channel"

const HloOp hlo_quantised_ops[] = {
    {DECOMPOSED("quantize"), .lower = lower_quantise},
    {DECOMPOSED("dequantize"), .lower = lower_dequantise},
    {"_weight_int8pack_mm", .lower = lower_int8_product},
    {"_scaled_mm", .lower = lower_scaled_product},
    {0},
};
