/* Antialiased resizing, as a product with a matrix of weights for each axis. */
#include "hlo/call.h"

static Hlo plus(Hlo x, double number) {
    return hlo_add(x, hlo_like(x, number));
}

static Hlo times(Hlo x, double number) {
    return hlo_multiply(x, hlo_like(x, number));
}

/* Each filter takes a distance that is not negative. */
static Hlo triangle(Hlo x) {
    return hlo_binary("maximum", plus(times(x, -1), 1), hlo_like(x, 0));
}

/* The cubic of Keys with a = -1/2. */
static Hlo cubic(Hlo x) {
    Hlo near = plus(hlo_multiply(hlo_multiply(plus(times(x, 1.5), -2.5), x), x), 1);
    Hlo far = plus(hlo_multiply(plus(hlo_multiply(plus(times(x, -0.5), 2.5), x), -4), x), 2);
    return hlo_select(hlo_is(x, "LT", 1), near, hlo_select(hlo_is(x, "LT", 2), far, hlo_like(x, 0)));
}

/* How many elements of the input there are to one of the result. */
static Hlo find_step(const HloCall *c, Hlo like, HloSize from, HloSize to, const char *factor) {
    HloBuilder *b = c->b;
    if (hlo_arg_flag(c, "align_corners")) {
        Hlo gaps = hlo_size_like(like, hlo_size_subtract(b, to, 1));
        Hlo step = hlo_divide(hlo_size_like(like, hlo_size_subtract(b, from, 1)), gaps);
        return hlo_select(hlo_is(gaps, "EQ", 0), gaps, step);
    }
    Hlo length = hlo_size_like(like, from), new_length = hlo_size_like(like, to);
    if (!hlo_arg(c, factor))
        return hlo_divide(length, new_length);
    /* torch leaves an axis alone if its length stays the same. */
    Hlo one = hlo_like(like, 1);
    return hlo_select(hlo_compare(length, "EQ", new_length), one, hlo_divide(one, hlo_arg_wide(c, factor)));
}

static Hlo resize_axis(const HloCall *c, Hlo x, int axis, HloSize length, const char *factor) {
    HloList shape = HLO_LIST(x->shape.at[axis], length);
    Hlo step = find_step(c, x, shape.at[0], length, factor);
    Hlo centre = hlo_multiply(plus(hlo_convert(hlo_iota(c->b, shape, 1), x->dtype), 0.5), step);
    Hlo distance =
        hlo_unary("abs", hlo_subtract(plus(hlo_convert(hlo_iota(c->b, shape, 0), x->dtype), 0.5), centre));
    Hlo weights = c->row->unary(hlo_divide(distance, hlo_binary("maximum", step, hlo_like(x, 1))));
    weights = hlo_divide(weights, hlo_reduce("add", weights, HLO_LIST(0), true));
    return hlo_move_axis(hlo_dot(x, weights, 0, HLO_LIST(axis), HLO_LIST(0)), hlo_rank(x) - 1, axis);
}

static Hlo lower_resize(const HloCall *c) {
    if (!gnaw_dtype_is_inexact(c->dtype))
        return hlo_refuse(c->b, "only floats are resized with antialiasing");
    HloList sizes = hlo_arg_sizes(c, "output_size");
    return resize_axis(c, resize_axis(c, hlo_arg_wide(c, "self"), 3, sizes.at[1], "scales_w"), 2, sizes.at[0],
                       "scales_h");
}

const HloOp hlo_resize_ops[] = {
    {"_upsample_bilinear2d_aa", lower_resize, .unary = triangle},
    {"_upsample_bicubic2d_aa", lower_resize, .unary = cubic},
    {0},
};
