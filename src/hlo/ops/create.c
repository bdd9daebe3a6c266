/* Ops that make a tensor from numbers, or copy one. */
#include "hlo/call.h"

/* The shape of "size", or else of "self", or else that of a scalar. */
static HloList shape_to_fill(const HloCall *c) {
    return hlo_arg(c, "self") ? hlo_arg_tensor(c, "self")->shape : hlo_arg_sizes(c, "size");
}

static Hlo lower_fill(const HloCall *c) {
    return hlo_broadcast(hlo_arg_cast(c, c->row->op), shape_to_fill(c));
}

static Hlo lower_empty(const HloCall *c) {
    return hlo_zeros(c->b, c->dtype, shape_to_fill(c));
}

static Hlo lower_same(const HloCall *c) {
    return hlo_arg_tensor(c, c->row->op);
}

static HloSize count_steps(const HloCall *c) {
    static const char *const names[] = {"start", "end", "step"};
    HloBuilder *b = c->b;
    HloSize top[3], bottom[3];
    for (int i = 0; i < 3; i++)
        if (!hlo_fraction(c, hlo_arg(c, names[i]), &top[i], &bottom[i])) {
            hlo_refuse(b, "its length depends on data, or on inexact arithmetic");
            return hlo_size_unknown(b);
        }
    HloSize span = hlo_size_subtract(b, hlo_size_multiply(b, top[1], bottom[0]),
                                     hlo_size_multiply(b, top[0], bottom[1]));
    return hlo_size_divide_up(b, hlo_size_multiply(b, span, bottom[2]),
                              hlo_size_product(b, HLO_LIST(top[2], bottom[0], bottom[1])));
}

static Hlo lower_arange(const HloCall *c) {
    HloSize count = hlo_result_size(c, 0, gnaw_value_symbol(c->node->value, 0) ? count_steps(c) : 0);
    Hlo x = hlo_iota(c->b, HLO_LIST(count), 0);
    if (hlo_arg_is(c, "start", 0) && hlo_arg_is(c, "step", 1))
        return x;
    /* As in torch, float32 is computed in float64. */
    if (gnaw_dtype_is_inexact(c->dtype))
        x = hlo_convert(x, c->dtype->size < 4 ? c->b->f32 : c->b->f64);
    x = hlo_arg_scale(c, "step", x);
    return hlo_add(x, hlo_operand(c, hlo_arg(c, "start"), x->dtype));
}

static Hlo lower_iota(const HloCall *c) {
    Hlo x = hlo_arg_scale(c, "step", hlo_iota(c->b, hlo_arg_sizes(c, "length"), 0));
    return hlo_add(x, hlo_operand(c, hlo_arg(c, "start"), x->dtype));
}

const HloOp hlo_create_ops[] = {
    {"full full_like", lower_fill, .flags = HLO_COMPLEX, .op = "fill_value"},
    {"fill.Scalar fill.Tensor", lower_fill, .flags = HLO_COMPLEX, .op = "value"},
    {"scalar_tensor", lower_fill, .flags = HLO_COMPLEX, .op = "s"},
    {"copy", lower_fill, .flags = HLO_COMPLEX, .op = "src"},
    {"empty.memory_format empty_strided empty_permuted empty_like _efficientzerotensor", lower_empty,
     .flags = HLO_COMPLEX},
    {"_to_copy clone alias detach lift_fresh lift_fresh_copy", lower_same, .flags = HLO_COMPLEX,
     .op = "self"},
    {"prims.convert_element_type prims.view_of prims.device_put", lower_same, .flags = HLO_COMPLEX,
     .op = "a"},
    {"arange.start_step", .lower = lower_arange},
    {"prims.iota", .lower = lower_iota},
    {0},
};
