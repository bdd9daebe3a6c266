/* Pooling over the last axes, and its gradients. */
#include "hlo/call.h"

/* Each list has an item for every axis of the input. */
typedef struct {
    int first; /* the first axis that is pooled */
    HloList window, stride, dilation, padding;
    HloList after; /* the padding at the end, which makes room for the last window */
    HloList shape; /* of the result */
} Pool;

static HloList for_all_axes(const HloCall *c, const char *name, int first, int rank, int64_t neutral) {
    HloList given = hlo_arg_ints(c, name, rank - first);
    return hlo_list_join(hlo_list_repeat(neutral, rank - given.n), given);
}

static Pool read_pool(const HloCall *c, Hlo x) {
    HloBuilder *b = c->b;
    int rank = hlo_rank(x), first = rank - c->row->n_axes;
    Pool p = {.first = first, .shape = x->shape};
    p.window = for_all_axes(c, "kernel_size", first, rank, 1);
    p.stride = for_all_axes(c, hlo_arg_sizes(c, "stride").n ? "stride" : "kernel_size", first, rank, 1);
    p.dilation = for_all_axes(c, "dilation", first, rank, 1);
    p.after = p.padding = for_all_axes(c, "padding", first, rank, 0);
    for (int axis = first; axis < rank; axis++) {
        int64_t stride = p.stride.at[axis], padding = p.padding.at[axis];
        HloSize length = x->shape.at[axis];
        HloSize room =
            hlo_size_add(b, length, 2 * padding - (p.window.at[axis] - 1) * p.dilation.at[axis] - 1);
        HloSize steps = hlo_size_divide(b, room, stride);
        if (hlo_arg_flag(c, "ceil_mode")) {
            /* No window may start in the padding at the end. */
            steps = hlo_size_min(b, hlo_size_divide_up(b, room, stride),
                                 hlo_size_divide(b, hlo_size_add(b, length, padding - 1), stride));
            p.after.at[axis] =
                hlo_size_add(b, padding, hlo_size_subtract(b, hlo_size_multiply(b, steps, stride), room));
        }
        p.shape.at[axis] = hlo_size_add(b, steps, 1);
    }
    return p;
}

static Hlo reduce_windows(const Pool *p, const Hlo *inputs, const Hlo *identities, int n,
                          const char *region) {
    HloBuilder *b = inputs[0]->builder;
    Hlo padded[2], like[2];
    for (int i = 0; i < n; i++) {
        padded[i] = hlo_pad(inputs[i], identities[i], p->padding, p->after, HLO_NONE);
        like[i] = hlo_value(b, inputs[i]->dtype,
                            hlo_list_join(hlo_list_part(inputs[i]->shape, 0, p->first),
                                          hlo_list_part(p->shape, p->first, p->shape.n)));
    }
    return hlo_op_like(
        b, like, n,
        "\"reduce_window\"(%V, %V) (%s) {window_dimensions = %a, window_strides = %a, window_dilations = %a}",
        padded, n, identities, n, region, p->window, p->stride, p->dilation);
}

static Hlo pool(const Pool *p, const char *op, Hlo x) {
    Hlo identity = hlo_identity(x->builder, x->dtype, op);
    if (!x->builder->for_iree || hlo_is_static_list(x->shape))
        return reduce_windows(p, &x, &identity, 1, hlo_combiner(x->builder, x->dtype, op))->items[0];
    x = hlo_pad(x, identity, p->padding, p->after, HLO_NONE);
    for (int axis = p->first; axis < hlo_rank(x); axis++) {
        Hlo whole = x;
        for (int64_t place = 0; place < p->window.at[axis]; place++) {
            Hlo part =
                hlo_slice(whole, axis, place * p->dilation.at[axis], p->shape.at[axis], p->stride.at[axis]);
            x = place ? hlo_binary(op, x, part) : part;
        }
    }
    return x;
}

/* `shape` with size 1 for each axis that is not pooled. */
static HloList plane_of(const Pool *p, HloList shape) {
    return hlo_list_join(hlo_list_repeat(1, p->first), hlo_list_part(shape, p->first, shape.n));
}

/* Reshapes to two axes: those that are not pooled, and those that are. */
static Hlo flatten_planes(const Pool *p, Hlo x) {
    HloList outer = hlo_list_part(x->shape, 0, p->first);
    HloSize plane = hlo_size_product(x->builder, plane_of(p, x->shape));
    return hlo_reshape(x, HLO_LIST(hlo_size_product(x->builder, outer), plane));
}

/* Picks the greater of two values, with its position: the first if they are equal, the last of NaNs. */
static const char *maximum_with_position(const Hlo *scalars) {
    HloRegion region =
        hlo_region_open(scalars[0]->builder, (Hlo[]){scalars[0], scalars[1], scalars[0], scalars[1]}, 4);
    Hlo x = region.arguments[0], i = region.arguments[1], y = region.arguments[2], j = region.arguments[3];
    Hlo earlier = hlo_compare(j, "LT", i);
    Hlo wins = hlo_select(hlo_compare(y, "EQ", x), earlier, hlo_compare(y, "GT", x));
    wins = hlo_select(hlo_is_nan(y), hlo_unary("not", hlo_binary("and", hlo_is_nan(x), earlier)), wins);
    return hlo_region_close(region, (Hlo[]){hlo_select(wins, y, x), hlo_select(wins, j, i)}, 2);
}

/* The position that PyTorch gives for a window which holds only padding: on each axis, its first place that
 * is not before the input. */
static Hlo window_starts(const Pool *p, Hlo x) {
    Hlo starts = hlo_zeros(x->builder, x->builder->i64, p->shape);
    for (int axis = p->first; axis < hlo_rank(x); axis++) {
        int64_t padding = p->padding.at[axis], dilation = p->dilation.at[axis];
        Hlo start =
            hlo_multiply(hlo_iota(x->builder, p->shape, axis), hlo_size_like(starts, p->stride.at[axis]));
        Hlo ahead = hlo_add(start, hlo_size_like(starts, padding * (dilation - 1)));
        start = hlo_binary("maximum", hlo_subtract(start, hlo_size_like(starts, padding)),
                           hlo_binary("remainder", ahead, hlo_size_like(starts, dilation)));
        starts = hlo_add(hlo_multiply(starts, hlo_size_like(starts, x->shape.at[axis])), start);
    }
    return starts;
}

static Hlo lower_max_pool(const HloCall *c) {
    HloBuilder *b = c->b;
    Hlo x = hlo_arg_tensor(c, "self");
    Pool p = read_pool(c, x);
    if (!hlo_is_used(c, 1))
        return HLO_TUPLE(b, pool(&p, "maximum", x), NULL);
    HloList plane = plane_of(&p, x->shape);
    Hlo positions =
        hlo_broadcast(hlo_reshape(hlo_iota(b, HLO_LIST(hlo_size_product(b, plane)), 0), plane), x->shape);
    Hlo identities[] = {hlo_identity(b, x->dtype, "maximum"), hlo_identity(b, b->i64, "minimum")};
    Hlo found = reduce_windows(&p, (Hlo[]){x, positions}, identities, 2, maximum_with_position(identities));
    if (hlo_list_is_all(p.dilation, 1) || hlo_list_is_all(p.padding, 0))
        return found;
    Hlo is_empty = hlo_compare(found->items[1], "EQ", identities[1]);
    return HLO_TUPLE(b, found->items[0], hlo_select(is_empty, window_starts(&p, x), found->items[1]));
}

static Hlo lower_max_pool_backward(const HloCall *c) {
    Hlo x = hlo_arg_tensor(c, "self");
    Pool p = read_pool(c, x);
    Hlo gradient = flatten_planes(&p, hlo_arg_wide(c, "grad_output"));
    Hlo positions[] = {hlo_iota(c->b, gradient->shape, 0), flatten_planes(&p, hlo_arg_tensor(c, "indices"))};
    Hlo zeros = flatten_planes(&p, hlo_zeros(c->b, gradient->dtype, x->shape));
    return hlo_reshape(hlo_scatter(zeros, HLO_LIST(0, 1), positions, gradient, "add"), x->shape);
}

/* What the sum of each window is divided by. */
static Hlo divisor(const HloCall *c, Pool p, Hlo x) {
    if (hlo_arg(c, "divisor_override"))
        return hlo_arg_wide(c, "divisor_override");
    bool counts_padding = hlo_arg_flag(c, "count_include_pad") || hlo_list_is_all(p.padding, 0);
    if (counts_padding && !hlo_arg_flag(c, "ceil_mode"))
        return hlo_size_like(x, hlo_size_product(c->b, p.window));
    HloList counted = plane_of(&p, x->shape);
    for (int axis = p.first; counts_padding && axis < counted.n; axis++) {
        counted.at[axis] = hlo_size_add(c->b, counted.at[axis], 2 * p.padding.at[axis]);
        p.after.at[axis] = hlo_size_subtract(c->b, p.after.at[axis], p.padding.at[axis]);
        p.padding.at[axis] = 0;
    }
    return pool(&p, "add", hlo_broadcast(hlo_like(x, 1), counted));
}

static Hlo lower_average_pool(const HloCall *c) {
    Hlo x = hlo_arg_wide(c, "self");
    Pool p = read_pool(c, x);
    Hlo sums = pool(&p, "add", x);
    return hlo_divide(sums, divisor(c, p, x));
}

/* Each window's gradient is divided evenly among its elements, and summed where windows overlap. */
static Hlo lower_average_pool_backward(const HloCall *c) {
    HloBuilder *b = c->b;
    Hlo x = hlo_arg_wide(c, "self");
    Pool p = read_pool(c, x);
    Hlo shares = hlo_divide(hlo_arg_wide(c, "grad_output"), divisor(c, p, x));
    HloList zeros = hlo_list_repeat(0, hlo_rank(x)), before = zeros, after = zeros, between = zeros;
    for (int axis = p.first; axis < hlo_rank(x); axis++) {
        HloSize last_start =
            hlo_size_multiply(b, hlo_size_subtract(b, p.shape.at[axis], 1), p.stride.at[axis]);
        between.at[axis] = p.stride.at[axis] - 1;
        before.at[axis] = p.window.at[axis] - 1 - p.padding.at[axis];
        after.at[axis] =
            hlo_size_subtract(b, hlo_size_add(b, x->shape.at[axis], p.padding.at[axis] - 1), last_start);
    }
    Pool back = {p.first, p.window, p.dilation, p.dilation, zeros, zeros, x->shape};
    return pool(&back, "add", hlo_pad(shares, hlo_like(x, 0), before, after, between));
}

/* Resamples one axis between `length` elements and `bins` averages, or with `back` the other way. Bin i holds
 * the elements from floor(i length / bins) up to ceil((i + 1) length / bins). */
static Hlo adapt_axis(Hlo x, int axis, HloSize length, HloSize bins, bool back) {
    HloBuilder *b = x->builder;
    if (length == bins)
        return x;
    HloList pairs = back ? HLO_LIST(length, bins) : HLO_LIST(bins, length);
    Hlo bin = hlo_iota(b, pairs, back), element = hlo_iota(b, pairs, !back), one = hlo_like(bin, 1);
    Hlo n = hlo_size_like(bin, length), m = hlo_size_like(bin, bins);
    Hlo start = hlo_divide(hlo_multiply(bin, n), m);
    Hlo end = hlo_divide(hlo_add(hlo_multiply(hlo_add(bin, one), n), hlo_subtract(m, one)), m);
    Hlo inside = hlo_binary("and", hlo_compare(start, "LE", element), hlo_compare(element, "LT", end));
    int last = hlo_rank(x) - 1;
    x = hlo_insert_axis(hlo_move_axis(x, axis, last), last);
    Hlo shares =
        hlo_select(inside, hlo_divide(x, hlo_convert(hlo_subtract(end, start), x->dtype)), hlo_like(x, 0));
    return hlo_move_axis(hlo_reduce("add", shares, HLO_LIST(last + 1), false), last, axis);
}

static Hlo lower_adaptive_pool(const HloCall *c) {
    Hlo x = hlo_arg_wide(c, "self");
    HloList bins = hlo_arg_sizes(c, "output_size");
    for (int i = 0, axis = hlo_rank(x) - bins.n; i < bins.n; i++, axis++)
        x = adapt_axis(x, axis, x->shape.at[axis], bins.at[i], false);
    return x;
}

static Hlo lower_adaptive_pool_backward(const HloCall *c) {
    Hlo x = hlo_arg_tensor(c, "self"), gradient = hlo_arg_wide(c, "grad_output");
    for (int axis = hlo_rank(x) - c->row->n_axes; axis < hlo_rank(x); axis++)
        gradient = adapt_axis(gradient, axis, x->shape.at[axis], gradient->shape.at[axis], true);
    return gradient;
}

const HloOp hlo_pool_ops[] = {
    {"max_pool2d_with_indices", lower_max_pool, .n_axes = 2},
    {"max_pool3d_with_indices", lower_max_pool, .n_axes = 3},
    {"max_pool2d_with_indices_backward", lower_max_pool_backward, .n_axes = 2},
    {"max_pool3d_with_indices_backward", lower_max_pool_backward, .n_axes = 3},
    {"avg_pool2d", lower_average_pool, .n_axes = 2},
    {"avg_pool3d", lower_average_pool, .n_axes = 3},
    {"avg_pool2d_backward", lower_average_pool_backward, .n_axes = 2},
    {"avg_pool3d_backward", lower_average_pool_backward, .n_axes = 3},
    {"_adaptive_avg_pool2d _adaptive_avg_pool3d", .lower = lower_adaptive_pool},
    {"_adaptive_avg_pool2d_backward", lower_adaptive_pool_backward, .n_axes = 2},
    {"_adaptive_avg_pool3d_backward", lower_adaptive_pool_backward, .n_axes = 3},
    {0},
};
