/* Convolutions of any number of axes, and their gradients. */
#include "hlo/call.h"

/* Each list has an item for each spatial axis. */
typedef struct {
    HloList stride, before, after, spread, dilation; /* `spread` dilates the input, `dilation` the kernel */
    int64_t feature_groups, batch_groups;
} Window;

static HloList spatial(Hlo x) {
    return hlo_list_part(x->shape, 2, hlo_rank(x));
}

static HloSize dilate(HloBuilder *b, HloSize size, int64_t dilation) {
    return dilation == 1 ? size
                         : hlo_size_add(b, hlo_size_multiply(b, hlo_size_subtract(b, size, 1), dilation), 1);
}

static HloList after_two_zeros(HloList list) {
    return hlo_list_join(HLO_LIST(0, 0), list);
}

/* Both operands are laid out as in torch. */
static Hlo convolve(Hlo x, Hlo kernel, Window w) {
    HloBuilder *b = x->builder;
    int n = w.stride.n;
    bool plain = hlo_is_static_list(w.before) && hlo_is_static_list(w.after);
    for (int i = 0; i < n; i++)
        plain &= w.before.at[i] >= 0 && w.after.at[i] >= 0;
    if (!plain) {
        for (int i = 0; i < n; i++)
            w.spread.at[i]--;
        x = hlo_pad(x, hlo_like(x, 0), after_two_zeros(w.before), after_two_zeros(w.after),
                    after_two_zeros(w.spread));
        w.before = w.after = hlo_list_repeat(0, n);
        w.spread = hlo_list_repeat(1, n);
    }
    HloList shape = HLO_LIST(hlo_size_divide(b, x->shape.at[0], w.batch_groups), kernel->shape.at[0]);
    g_autoptr(GString) padding = g_string_new(NULL);
    for (int i = 0; i < n; i++) {
        HloSize padded =
            hlo_size_add(b, dilate(b, x->shape.at[2 + i], w.spread.at[i]), w.before.at[i] + w.after.at[i]);
        HloSize room = hlo_size_subtract(b, padded, dilate(b, kernel->shape.at[2 + i], w.dilation.at[i]));
        hlo_list_add(&shape, hlo_size_add(b, hlo_size_divide(b, room, w.stride.at[i]), 1));
        g_string_append_printf(padding, "%s[%jd, %jd]", i ? ", " : "", (intmax_t)w.before.at[i],
                               (intmax_t)w.after.at[i]);
    }
    HloList axes = hlo_list_range(0, n);
    return hlo_op(b, x->dtype, shape,
                  "convolution(%v, %v) dim_numbers = [b, f, %l]x[o, i, %l]->[b, f, %l], window = {stride = "
                  "[%l], pad = [%s], "
                  "lhs_dilate = [%l], rhs_dilate = [%l]} {feature_group_count = %d : i64, batch_group_count "
                  "= %d : i64}",
                  x, kernel, axes, axes, axes, w.stride, padding->str, w.spread, w.dilation, w.feature_groups,
                  w.batch_groups);
}

static Window read_window(const HloCall *c, int n) {
    HloList padding = hlo_arg_sizes(c, "padding");
    padding = padding.n == 1 ? hlo_list_repeat(padding.at[0], n) : padding;
    return (Window){
        hlo_arg_ints(c, "stride", n), padding, padding, hlo_list_repeat(1, n), hlo_arg_ints(c, "dilation", n),
        hlo_arg_int(c, "groups"),     1};
}

static Hlo swap_first_axes(Hlo x) {
    return hlo_move_axis(x, 0, 1);
}

/* The input gradient of a convolution with `kernel` and `w`. That input's spatial shape is `sizes`. */
static Hlo convolve_back(Hlo x, Hlo kernel, Window w, HloList sizes) {
    HloBuilder *b = x->builder;
    HloSize each = hlo_size_divide(b, kernel->shape.at[0], w.feature_groups), others = kernel->shape.at[1];
    kernel = hlo_reshape(kernel, hlo_list_join(HLO_LIST(w.feature_groups, each, others), spatial(kernel)));
    HloList shape = hlo_list_join(HLO_LIST(hlo_size_multiply(b, w.feature_groups, others), each),
                                  hlo_list_part(kernel->shape, 3, hlo_rank(kernel)));
    kernel = hlo_reverse(hlo_reshape(hlo_move_axis(kernel, 1, 2), shape), hlo_list_range(2, shape.n));
    Window back = w;
    back.stride = w.spread;
    back.spread = w.stride;
    for (int i = 0; i < sizes.n; i++) {
        HloSize reach = hlo_size_subtract(b, dilate(b, shape.at[2 + i], w.dilation.at[i]), 1);
        back.before.at[i] = hlo_size_subtract(b, reach, w.before.at[i]);
        back.after.at[i] = hlo_size_subtract(b, hlo_size_add(b, sizes.at[i], w.before.at[i]),
                                             dilate(b, x->shape.at[2 + i], w.stride.at[i]));
    }
    return convolve(x, kernel, back);
}

static Hlo convolve_transposed(const HloCall *c, Hlo x, Hlo kernel, Window w) {
    HloBuilder *b = c->b;
    HloList sizes = hlo_arg_ints(c, "output_padding", w.stride.n);
    for (int i = 0; i < sizes.n; i++) {
        HloSize reach =
            hlo_size_add(b, dilate(b, kernel->shape.at[2 + i], w.dilation.at[i]), sizes.at[i] - 1);
        HloSize full = hlo_size_add(b, dilate(b, x->shape.at[2 + i], w.stride.at[i]), reach);
        sizes.at[i] = hlo_size_subtract(b, full, hlo_size_multiply(b, w.before.at[i], 2));
    }
    return convolve_back(x, kernel, w, sizes);
}

static Hlo lower_convolution(const HloCall *c) {
    Hlo x = hlo_arg_wide(c, "input"), kernel = hlo_arg_wide(c, "weight");
    Window w = read_window(c, hlo_rank(kernel) - 2);
    Hlo y = hlo_arg_flag(c, "transposed") ? convolve_transposed(c, x, kernel, w) : convolve(x, kernel, w);
    return hlo_arg(c, "bias") ? hlo_add(y, hlo_broadcast_axes(hlo_arg_wide(c, "bias"), y->shape, HLO_LIST(1)))
                              : y;
}

/* The gradient of the kernel in a convolution of x through `w`: the batch becomes the axis that is summed. */
static Hlo kernel_gradient(Hlo x, Hlo gradient, Window w, HloList sizes) {
    HloBuilder *b = x->builder;
    Window across = {w.dilation, w.before, w.after, w.spread, w.stride, 1, w.feature_groups};
    for (int i = 0; i < sizes.n; i++) {
        HloSize needed = hlo_size_add(b, dilate(b, gradient->shape.at[2 + i], w.stride.at[i]),
                                      hlo_size_subtract(b, dilate(b, sizes.at[i], w.dilation.at[i]), 1));
        across.after.at[i] =
            hlo_size_subtract(b, needed, hlo_size_add(b, x->shape.at[2 + i], w.before.at[i]));
    }
    x = swap_first_axes(x);
    return swap_first_axes(convolve(x, swap_first_axes(gradient), across));
}

static Hlo lower_convolution_backward(const HloCall *c) {
    HloBuilder *b = c->b;
    Hlo gradient = hlo_widen(hlo_arg_tensor(c, "grad_output")), x = hlo_widen(hlo_arg_tensor(c, "input"));
    Hlo kernel = hlo_widen(hlo_arg_tensor(c, "weight")), results = hlo_tuple(b, NULL, 3);
    Window w = read_window(c, hlo_rank(kernel) - 2);
    bool transposed = hlo_arg_flag(c, "transposed");
    if (hlo_is_used(c, 0)) {
        Hlo y = transposed ? convolve(gradient, kernel, w) : convolve_back(gradient, kernel, w, spatial(x));
        for (int axis = 2; axis < hlo_rank(x); axis++)
            y = hlo_slice(y, axis, 0, x->shape.at[axis], 1);
        results->items[0] = y;
    }
    if (hlo_is_used(c, 1))
        results->items[1] = transposed ? kernel_gradient(gradient, x, w, spatial(kernel))
                                       : kernel_gradient(x, gradient, w, spatial(kernel));
    if (hlo_is_used(c, 2))
        results->items[2] =
            hlo_reduce("add", gradient, hlo_list_drop(hlo_axes(gradient), HLO_LIST(1)), false);
    return results;
}

const HloOp hlo_convolution_ops[] = {
    {"convolution", .lower = lower_convolution},
    {"convolution_backward", .lower = lower_convolution_backward},
    {0},
};
