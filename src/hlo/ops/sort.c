/* Sorting. NaN counts as the greatest number. */
#include "hlo/call.h"

static Hlo comes_before(Hlo x, Hlo y) {
    Hlo less = hlo_compare(x, "LT", y);
    return hlo_is_float(x) ? hlo_binary("or", less, hlo_compare(hlo_is_nan(x), "LT", hlo_is_nan(y))) : less;
}

/* The values and their positions. Equal values keep their order. */
static Hlo sort(Hlo x, int axis, bool descending) {
    HloBuilder *b = x->builder;
    if (hlo_rank(x) == 0)
        return HLO_TUPLE(b, x, hlo_integer(b, b->i64, 0));
    Hlo operands[] = {x, hlo_iota(b, x->shape, axis)};
    Hlo value = hlo_value(b, x->dtype, HLO_NONE), position = hlo_value(b, b->i64, HLO_NONE);
    HloRegion region = hlo_region_open(b, (Hlo[]){value, value, position, position}, 4);
    Hlo verdict = comes_before(region.arguments[descending], region.arguments[!descending]);
    return hlo_op_like(b, operands, 2, "\"sort\"(%V) (%s) {dimension = %d : i64, is_stable = true}", operands,
                       2, hlo_region_close(region, &verdict, 1), (int64_t)axis);
}

static Hlo lower_sort(const HloCall *c) {
    Hlo x = hlo_arg_tensor(c, "self");
    return sort(x, hlo_arg_axis(c, "dim", hlo_rank(x)), hlo_arg_flag(c, "descending"));
}

static Hlo lower_topk(const HloCall *c) {
    Hlo x = hlo_arg_tensor(c, "self");
    int axis = hlo_arg_axis(c, "dim", hlo_rank(x));
    Hlo sorted = sort(x, axis, hlo_arg_flag(c, "largest"));
    for (int i = 0; i < 2 && hlo_rank(x); i++)
        sorted->items[i] = hlo_slice(sorted->items[i], axis, 0, hlo_arg_size(c, "k", 0), 1);
    return sorted;
}

const HloOp hlo_sort_ops[] = {
    {"sort sort.stable", .lower = lower_sort},
    {"topk", .lower = lower_topk},
    {0},
};
