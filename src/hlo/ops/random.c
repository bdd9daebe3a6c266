/* Random numbers. StableHLO's own generator needs static sizes, so these come from SplitMix64: the number at
 * each position is a hash of the state plus that position's multiple of a constant. */
#include "hlo/lowering.h"
#include "hlo/ops/sort.h"

#include <math.h>

static Hlo word(HloBuilder *b, uint64_t bits) {
    return hlo_integer(b, b->i64, (int64_t)bits);
}

static Hlo shift_down(Hlo x, int places) {
    return hlo_binary("shift_right_logical", x, word(x->builder, places));
}

static Hlo mix(Hlo x, int places) {
    return hlo_binary("xor", x, shift_down(x, places));
}

static Hlo draw_bits(const HloCall *c, HloList shape) {
    HloBuilder *b = c->b;
    HloLowering *lowering = c->lowering;
    if (!lowering->module->options->may_draw)
        hlo_refuse(b, "it draws random numbers, which would not be eager mode's; call eval() on the model");
    else if (b->depth)
        hlo_refuse(b, "it draws random numbers inside a branch, a loop or a composite");
    if (!lowering->first_state)
        lowering->first_state = lowering->random_state = hlo_value(b, b->i64, HLO_NONE);
    HloSize count = hlo_size_product(b, shape);
    Hlo step = word(b, 0x9E3779B97F4A7C15), first = hlo_add(lowering->random_state, step);
    Hlo x = hlo_add(hlo_multiply(hlo_iota(b, HLO_LIST(count), 0), step), first);
    lowering->random_state = hlo_add(lowering->random_state, hlo_multiply(hlo_size_tensor(b, count), step));
    x = hlo_multiply(mix(x, 30), word(b, 0xBF58476D1CE4E5B9));
    x = hlo_multiply(mix(x, 27), word(b, 0x94D049BB133111EB));
    return hlo_reshape(mix(x, 31), shape);
}

/* From 0 up to 1, in the opmath dtype. They have no more bits than `dtype`, so none is rounded to 1. */
static Hlo draw_uniform(const HloCall *c, HloList shape, const GnawDtype *dtype) {
    int bits = 1 - ilogb(dtype->epsilon);
    Hlo x = hlo_convert(shift_down(draw_bits(c, shape), 64 - bits), hlo_wide_dtype(c->b, dtype));
    return hlo_multiply(x, hlo_like(x, ldexp(1, -bits)));
}

static Hlo draw_exponential(const HloCall *c, HloList shape, const GnawDtype *dtype) {
    return hlo_unary("negate", hlo_unary("log_plus_one", hlo_unary("negate", draw_uniform(c, shape, dtype))));
}

static HloList read_shape(const HloCall *c) {
    return hlo_arg(c, "self") ? hlo_arg_tensor(c, "self")->shape
                              : hlo_arg_sizes(c, hlo_arg(c, "shape") ? "shape" : "size");
}

static Hlo lower_uniform(const HloCall *c) {
    Hlo x = draw_uniform(c, read_shape(c), c->dtype);
    Hlo low = hlo_arg_wide(c, hlo_arg(c, "low") ? "low" : "from"),
        high = hlo_arg_wide(c, hlo_arg(c, "high") ? "high" : "to");
    return low ? hlo_add(hlo_multiply(x, hlo_subtract(high, low)), low) : x;
}

/* By the method of Box and Muller. */
static Hlo lower_normal(const HloCall *c) {
    const GnawDtype *dtype = hlo_wide_dtype(c->b, c->dtype);
    Hlo square = draw_exponential(c, read_shape(c), dtype), turn = draw_uniform(c, square->shape, dtype);
    Hlo radius = hlo_unary("sqrt", hlo_add(square, square));
    Hlo x = hlo_arg_scale(
        c, "std", hlo_multiply(radius, hlo_unary("cosine", hlo_multiply(turn, hlo_like(turn, 2 * M_PI)))));
    return hlo_arg(c, "mean") ? hlo_add(x, hlo_arg_wide(c, "mean")) : x;
}

static Hlo lower_integers(const HloCall *c) {
    Hlo low = hlo_arg(c, "low") ? hlo_operand(c, hlo_arg(c, "low"), c->b->i64) : word(c->b, 0);
    Hlo span = hlo_subtract(hlo_operand(c, hlo_arg(c, "high"), c->b->i64), low);
    return hlo_add(hlo_binary("remainder", shift_down(draw_bits(c, read_shape(c)), 1), span), low);
}

static Hlo draw_truths(const HloCall *c, HloList shape, const char *chance) {
    Hlo x = draw_uniform(c, shape, c->dtype == c->b->f64 ? c->b->f64 : c->b->f32);
    return hlo_compare(x, "LT", hlo_operand(c, hlo_arg(c, chance), x->dtype));
}

static Hlo lower_bernoulli(const HloCall *c) {
    return draw_truths(c, read_shape(c), hlo_arg(c, "p") ? "p" : "self");
}

static Hlo lower_dropout(const HloCall *c) {
    Hlo x = hlo_arg_tensor(c, "input");
    if (hlo_arg_is(c, "train", false) || hlo_arg_is(c, "p", 0))
        return HLO_TUPLE(c->b, x, hlo_broadcast(hlo_integer(c->b, c->b->i1, true), x->shape));
    Hlo kept = hlo_unary("not", draw_truths(c, x->shape, "p"));
    x = hlo_arg_wide(c, "input");
    x = hlo_multiply(x, hlo_convert(kept, x->dtype));
    if (!hlo_arg_is(c, "p", 1))
        x = hlo_divide(x, hlo_subtract(hlo_like(x, 1), hlo_arg_wide(c, "p")));
    return HLO_TUPLE(c->b, x, kept);
}

static Hlo lower_permutation(const HloCall *c) {
    return hlo_sort(draw_bits(c, hlo_arg_sizes(c, "n")), 0, false)->items[1];
}

/* The categories race: each takes an exponential time, at the speed of its weight. */
static Hlo lower_multinomial(const HloCall *c) {
    Hlo weights = hlo_widen(hlo_arg_tensor(c, "self"));
    HloSize count = hlo_arg_size(c, "num_samples", 1);
    int last = hlo_rank(weights) - 1;
    HloList shape = hlo_list_with(weights->shape, last, count);
    bool races_anew = hlo_arg_flag(c, "replacement");
    if (races_anew) {
        weights = hlo_insert_axis(weights, last);
        weights = hlo_broadcast(weights, hlo_list_with(weights->shape, last++, count));
    }
    Hlo times = hlo_divide(draw_exponential(c, weights->shape, weights->dtype), weights);
    return hlo_reshape(hlo_slice(hlo_sort(times, last, false)->items[1], last, 0, races_anew ? 1 : count, 1),
                       shape);
}

const HloOp hlo_random_ops[] = {
    {"rand rand_like uniform prims.uniform", .lower = lower_uniform},
    {"randn randn_like normal_functional prims.normal", .lower = lower_normal},
    {"randint randint.low randint_like randint_like.low_dtype", .lower = lower_integers},
    {"bernoulli bernoulli.p bernoulli.Tensor", .lower = lower_bernoulli},
    {"native_dropout", .lower = lower_dropout},
    {"randperm", .lower = lower_permutation},
    {"multinomial", .lower = lower_multinomial},
    {0},
};
