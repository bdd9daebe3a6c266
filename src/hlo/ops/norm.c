/* Softmax and normalisation layers. */
#include "hlo/call.h"

static Hlo read_shifted(const HloCall *c, HloList *axes) {
    Hlo x = hlo_arg_wide(c, "self");
    *axes = hlo_arg_axes(c, "dim", hlo_rank(x));
    return hlo_subtract(x, hlo_reduce("maximum", x, *axes, true));
}

static Hlo lower_softmax(const HloCall *c) {
    HloList axes;
    Hlo powers = hlo_unary("exponential", read_shifted(c, &axes));
    return hlo_divide(powers, hlo_reduce("add", powers, axes, true));
}

static Hlo lower_log_softmax(const HloCall *c) {
    HloList axes;
    Hlo x = read_shifted(c, &axes);
    return hlo_subtract(x, hlo_unary("log", hlo_reduce("add", hlo_unary("exponential", x), axes, true)));
}

/* The statistics keep the reduced axes. */
typedef struct {
    Hlo normalised, mean, inverse_deviation;
} Normalised;

static Hlo inverse_deviation(const HloCall *c, Hlo variance) {
    return hlo_unary("rsqrt", hlo_add(variance, hlo_arg_wide(c, "eps")));
}

static Normalised normalise(const HloCall *c, Hlo x, HloList axes) {
    Hlo mean = hlo_mean(x, axes, true), centred = hlo_subtract(x, mean);
    Hlo inverse = inverse_deviation(c, hlo_mean(hlo_multiply(centred, centred), axes, true));
    return (Normalised){hlo_multiply(centred, inverse), mean, inverse};
}

/* `axes` are those of x that the weight and the bias have. */
static Hlo scale_and_shift(const HloCall *c, Hlo x, HloList axes) {
    if (hlo_arg(c, "weight"))
        x = hlo_multiply(x, hlo_broadcast_axes(hlo_arg_wide(c, "weight"), x->shape, axes));
    return hlo_arg(c, "bias") ? hlo_add(x, hlo_broadcast_axes(hlo_arg_wide(c, "bias"), x->shape, axes)) : x;
}

static Hlo lower_layer_norm(const HloCall *c) {
    Hlo x = hlo_arg_wide(c, "input");
    HloList axes = hlo_list_range(hlo_rank(x) - hlo_arg_sizes(c, "normalized_shape").n, hlo_rank(x));
    Normalised n = normalise(c, x, axes);
    return HLO_TUPLE(c->b, scale_and_shift(c, n.normalised, axes), n.mean, n.inverse_deviation);
}

static Hlo lower_rms_norm(const HloCall *c) {
    Hlo x = hlo_arg_wide(c, "input");
    HloList axes = hlo_list_range(hlo_rank(x) - hlo_arg_sizes(c, "normalized_shape").n, hlo_rank(x));
    return scale_and_shift(c, hlo_multiply(x, inverse_deviation(c, hlo_mean(hlo_multiply(x, x), axes, true))),
                           axes);
}

static Hlo lower_group_norm(const HloCall *c) {
    Hlo x = hlo_arg_wide(c, "input");
    HloList groups = HLO_LIST(x->shape.at[0], hlo_arg_size(c, "group", 1));
    HloSize each =
        hlo_size_divide(c->b, hlo_size_product(c->b, hlo_list_part(x->shape, 1, hlo_rank(x))), groups.at[1]);
    Normalised n = normalise(c, hlo_reshape(x, hlo_list_join(groups, HLO_LIST(each))), HLO_LIST(2));
    Hlo y = scale_and_shift(c, hlo_reshape(n.normalised, x->shape), HLO_LIST(1));
    return HLO_TUPLE(c->b, y, hlo_reshape(n.mean, groups), hlo_reshape(n.inverse_deviation, groups));
}

static Hlo lower_batch_norm_in_training(const HloCall *c) {
    Hlo x = hlo_arg_wide(c, "input");
    HloList channels = HLO_LIST(x->shape.at[1]);
    Normalised n = normalise(c, x, hlo_list_drop(hlo_axes(x), HLO_LIST(1)));
    Hlo y = scale_and_shift(c, n.normalised, HLO_LIST(1));
    return HLO_TUPLE(c->b, y, hlo_reshape(n.mean, channels), hlo_reshape(n.inverse_deviation, channels));
}

static Hlo lower_batch_norm(const HloCall *c) {
    Hlo x = hlo_arg_wide(c, "input"), inverse = inverse_deviation(c, hlo_arg_wide(c, "running_var"));
    x = hlo_subtract(x, hlo_broadcast_axes(hlo_arg_wide(c, "running_mean"), x->shape, HLO_LIST(1)));
    x = scale_and_shift(c, hlo_multiply(x, hlo_broadcast_axes(inverse, x->shape, HLO_LIST(1))), HLO_LIST(1));
    /* In eval mode, save_mean and save_invstd are empty on the CPU, and the running statistics elsewhere. */
    const GnawValue *statistic = c->node->value->n_items > 1 ? &c->node->value->items[1] : NULL;
    bool empty = !statistic || statistic->rank == 0 || statistic->shape[0] == 0;
    Hlo results = HLO_TUPLE(c->b, x, hlo_arg_tensor(c, "running_mean"), inverse);
    for (int i = 1; i < 3; i++)
        results->items[i] = !hlo_is_used(c, i) ? NULL
                            : empty            ? hlo_zeros(c->b, x->dtype, HLO_LIST(0))
                                               : results->items[i];
    return results;
}

const HloOp hlo_norm_ops[] = {
    {"_softmax", lower_softmax, .composite = "aten.softmax"},
    {"_log_softmax", .lower = lower_log_softmax},
    {"native_layer_norm", lower_layer_norm, .composite = "aten.layer_norm"},
    {"gnaw.rms_norm", lower_rms_norm, .composite = "aten.rms_norm"},
    {"native_group_norm", .lower = lower_group_norm},
    {"_native_batch_norm_legit.no_stats", .lower = lower_batch_norm_in_training},
    {"_native_batch_norm_legit_no_training", .lower = lower_batch_norm},
    {0},
};
