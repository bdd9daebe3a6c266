/* Sorting. NaN counts as the greatest number. */
#include "hlo/ops/sort.h"

#include "hlo/call.h"

#include <math.h>

static Hlo comes_before(Hlo x, Hlo y) {
    Hlo less = hlo_compare(x, "LT", y);
    return hlo_is_float(x) ? hlo_binary("or", less, hlo_compare(hlo_is_nan(x), "LT", hlo_is_nan(y))) : less;
}

Hlo hlo_sort(Hlo x, int axis, bool descending) {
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
    return hlo_sort(x, hlo_arg_axis(c, "dim", hlo_rank(x)), hlo_arg_flag(c, "descending"));
}

/* XLA picks the greatest elements without sorting the rest, if it finds just this sort of float32 along the
 * last axis. In its order, a NaN is the greatest number only if it has no sign. */
static Hlo find_top(Hlo x, HloSize k, bool largest) {
    HloBuilder *b = x->builder;
    int last = hlo_rank(x) - 1;
    Hlo keys = hlo_select(hlo_is_nan(x), hlo_like(x, NAN), x);
    keys = largest ? keys : hlo_unary("negate", keys);
    Hlo positions = hlo_is_static_list(x->shape) ? hlo_op(b, b->i32, x->shape, "iota dim = %d", (int64_t)last)
                                                 : hlo_op(b, b->i32, x->shape, "dynamic_iota %v, dim = %d",
                                                          hlo_shape_tensor(b, x->shape), (int64_t)last);
    Hlo value = hlo_value(b, x->dtype, HLO_NONE), position = hlo_value(b, b->i32, HLO_NONE);
    HloRegion region = hlo_region_open(b, (Hlo[]){value, value, position, position}, 4);
    Hlo verdict = hlo_op(b, b->i1, HLO_NONE, "compare GT, %V, TOTALORDER", region.arguments, 2);
    Hlo operands[] = {keys, positions};
    Hlo sorted = hlo_op_like(b, operands, 2, "\"sort\"(%V) (%s) {dimension = %d : i64, is_stable = true}",
                             operands, 2, hlo_region_close(region, &verdict, 1), (int64_t)last);
    Hlo top = hlo_slice(sorted->items[0], last, 0, k, 1);
    return HLO_TUPLE(b, largest ? top : hlo_unary("negate", top), hlo_slice(sorted->items[1], last, 0, k, 1));
}

static Hlo lower_topk(const HloCall *c) {
    Hlo x = hlo_widen(hlo_arg_tensor(c, "self"));
    int axis = hlo_arg_axis(c, "dim", hlo_rank(x)), last = hlo_rank(x) - 1;
    HloSize k = hlo_arg_size(c, "k", 0);
    bool largest = hlo_arg_flag(c, "largest"), is_fast = x->dtype == c->b->f32 && last >= 0 && k != 0;
    Hlo found = is_fast ? find_top(hlo_move_axis(x, axis, last), k, largest) : hlo_sort(x, axis, largest);
    for (int i = 0; i < 2 && last >= 0; i++)
        found->items[i] =
            is_fast ? hlo_move_axis(found->items[i], last, axis) : hlo_slice(found->items[i], axis, 0, k, 1);
    return found;
}

const HloOp hlo_sort_ops[] = {
    {"sort sort.stable", .lower = lower_sort},
    {"topk", .lower = lower_topk},
    {0},
};
