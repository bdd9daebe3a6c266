/* Reductions and running reductions. */
#include "hlo/call.h"

/* An empty list means all axes, as None does. */
static HloList read_axes(const HloCall *c, Hlo x) {
    HloList axes = hlo_arg_axes(c, "dim", hlo_rank(x));
    return axes.n ? axes : hlo_axes(x);
}

static Hlo read_summands(const HloCall *c) {
    Hlo x = hlo_arg_cast(c, "self");
    return c->row->flags & HLO_EXACT ? x : hlo_widen(x);
}

static Hlo lower_reduce(const HloCall *c) {
    Hlo x = read_summands(c);
    return hlo_reduce(c->row->op, x, read_axes(c, x), hlo_arg_flag(c, "keepdim"));
}

static Hlo lower_truth(const HloCall *c) {
    Hlo x = hlo_operand(c, hlo_arg(c, "self"), c->b->i1);
    HloList axes = hlo_arg(c, "dim") ? hlo_arg_axes(c, "dim", hlo_rank(x)) : hlo_axes(x);
    return hlo_reduce(c->row->op, x, axes, hlo_arg_flag(c, "keepdim"));
}

static Hlo lower_mean(const HloCall *c) {
    Hlo x = hlo_arg_wide(c, "self");
    return hlo_mean(x, read_axes(c, x), hlo_arg_flag(c, "keepdim"));
}

static Hlo variance(const HloCall *c, Hlo x) {
    HloList axes = read_axes(c, x);
    Hlo centred = hlo_subtract(x, hlo_mean(x, axes, true));
    Hlo sum = hlo_reduce("add", hlo_multiply(centred, centred), axes, hlo_arg_flag(c, "keepdim"));
    Hlo correction = hlo_arg(c, "correction") ? hlo_operand(c, hlo_arg(c, "correction"), x->dtype)
                                              : hlo_like(x, !hlo_arg_is(c, "unbiased", false));
    Hlo count = hlo_size_like(x, hlo_size_product(c->b, hlo_list_pick(x->shape, axes)));
    return hlo_divide(sum, hlo_binary("maximum", hlo_subtract(count, correction), hlo_like(x, 0)));
}

static Hlo lower_var(const HloCall *c) {
    return variance(c, hlo_arg_wide(c, "self"));
}

static Hlo lower_var_mean(const HloCall *c) {
    return HLO_TUPLE(c->b, lower_var(c), lower_mean(c));
}

static Hlo lower_std(const HloCall *c) {
    return hlo_unary("sqrt", lower_var(c));
}

/* As in torch, a NaN is both the maximum and the minimum. */
static Hlo is_extreme(Hlo x, Hlo extreme) {
    Hlo equal = hlo_compare(x, "EQ", extreme);
    return hlo_is_float(x) ? hlo_binary("or", equal, hlo_is_nan(x)) : equal;
}

/* The max or min along "dim", or of all elements, and the first index at which it occurs. */
static Hlo lower_extreme(const HloCall *c) {
    HloBuilder *b = c->b;
    Hlo self = hlo_arg_tensor(c, "self");
    bool flat = !hlo_arg(c, "dim") || hlo_rank(self) == 0;
    Hlo x = flat ? hlo_reshape(self, HLO_LIST(hlo_size_product(b, self->shape))) : self;
    HloList axis = HLO_LIST(flat ? 0 : hlo_arg_axis(c, "dim", hlo_rank(x)));
    Hlo extreme = hlo_reduce(c->row->op, x, axis, false), position = NULL;
    if (c->node->value->dtype || hlo_is_used(c, 1)) {
        Hlo found = is_extreme(x, hlo_keep_axes(extreme, x, axis));
        position =
            hlo_select(found, hlo_iota(b, x->shape, (int)axis.at[0]), hlo_identity(b, b->i64, "minimum"));
        position = hlo_reduce("minimum", position, axis, false);
    }
    Hlo results = HLO_TUPLE(b, extreme, position);
    for (int i = 0; i < 2; i++)
        if (results->items[i] && hlo_arg_flag(c, "keepdim"))
            results->items[i] = hlo_keep_axes(results->items[i], self, read_axes(c, self));
    return results;
}

static Hlo lower_position(const HloCall *c) {
    return lower_extreme(c)->items[1];
}

static Hlo lower_scan(const HloCall *c) {
    Hlo x = read_summands(c);
    return hlo_rank(x) ? hlo_scan(c->row->op, x, hlo_arg_axis(c, "dim", hlo_rank(x))) : x;
}

/* cummax and cummin. On a tie, the index is that of the latest element. */
static Hlo lower_running_extreme(const HloCall *c) {
    Hlo x = hlo_arg_tensor(c, "self");
    if (hlo_rank(x) == 0 || hlo_list_has(x->shape, 0))
        return HLO_TUPLE(c->b, x, hlo_zeros(c->b, c->b->i64, x->shape));
    int axis = hlo_arg_axis(c, "dim", hlo_rank(x));
    Hlo extreme = hlo_scan(c->row->op, x, axis), position = hlo_iota(c->b, x->shape, axis);
    position = hlo_select(is_extreme(x, extreme), position, hlo_like(position, 0));
    return HLO_TUPLE(c->b, extreme, hlo_scan("maximum", position, axis));
}

const HloOp hlo_reduce_ops[] = {
    {"sum sum.dim_IntList", lower_reduce, .flags = HLO_COMPLEX, .op = "add"},
    {"prod prod.dim_int", lower_reduce, .op = "multiply"},
    {"amax max", lower_reduce, .flags = HLO_EXACT, .op = "maximum"},
    {"amin min", lower_reduce, .flags = HLO_EXACT, .op = "minimum"},
    {"any any.dim any.dims", lower_truth, .op = "or"},
    {"all all.dim all.dims", lower_truth, .op = "and"},
    {"mean mean.dim", lower_mean, .flags = HLO_COMPLEX},
    {"var.correction var.dim", .lower = lower_var},
    {"var_mean.correction", .lower = lower_var_mean},
    {"std.correction", .lower = lower_std},
    {"max.dim", lower_extreme, .op = "maximum"},
    {"min.dim", lower_extreme, .op = "minimum"},
    {"argmax", lower_position, .op = "maximum"},
    {"argmin", lower_position, .op = "minimum"},
    {"cumsum", lower_scan, .op = "add"},
    {"cumprod", lower_scan, .op = "multiply"},
    {"cummax", lower_running_extreme, .op = "maximum"},
    {"cummin", lower_running_extreme, .op = "minimum"},
    {0},
};
