/* Embedding bags. */
#include "hlo/call.h"

enum { SUM, MEAN, MAXIMUM };

/* The bag that each index belongs to. */
static Hlo find_bags(Hlo indices, Hlo offsets) {
    Hlo one = hlo_like(indices, 1), zeros = hlo_zeros(one->builder, one->dtype, indices->shape);
    Hlo starts = hlo_scatter(zeros, HLO_LIST(0), &offsets, hlo_broadcast(one, offsets->shape), "add");
    return hlo_subtract(hlo_scan("add", starts, 0), one);
}

static Hlo combine(const char *op, Hlo rows, Hlo bags, HloSize n_bags) {
    Hlo start =
        hlo_broadcast(hlo_identity(rows->builder, rows->dtype, op), hlo_list_with(rows->shape, 0, n_bags));
    return hlo_scatter(start, HLO_LIST(0), &bags, rows, op);
}

/* For each element of a maximum, the first index that gives it. */
static Hlo find_winners(Hlo indices, Hlo rows, Hlo bags, Hlo maxima) {
    Hlo place = hlo_iota(rows->builder, rows->shape, 0),
        wins = hlo_compare(rows, "EQ", hlo_take(maxima, 0, bags));
    place = hlo_select(wins, place, hlo_size_like(place, rows->shape.at[0]));
    return hlo_take(indices, 0, combine("minimum", place, bags, maxima->shape.at[0]));
}

/* The results that serve the gradient are empty or all zeros where torch has no use for them. */
static Hlo as_recorded(const HloCall *c, int item, Hlo x) {
    HloList shape;
    if (!hlo_is_used(c, item) || !hlo_recorded_shape(c, &c->node->value->items[item], &shape))
        return hlo_is_used(c, item) ? x : NULL;
    return !x || hlo_list_has(shape, 0) ? hlo_zeros(c->b, c->b->i64, shape) : x;
}

static Hlo lower_embedding_bag(const HloCall *c) {
    HloBuilder *b = c->b;
    Hlo weight = hlo_arg_tensor(c, "weight"), indices = hlo_operand(c, hlo_arg(c, "indices"), b->i64);
    Hlo offsets = hlo_operand(c, hlo_arg(c, "offsets"), b->i64);
    HloSize n_bags = hlo_size_subtract(b, offsets->shape.at[0], hlo_arg_flag(c, "include_last_offset"));
    HloList shape = hlo_list_with(weight->shape, 0, n_bags);
    if (hlo_list_has(indices->shape, 0) || hlo_list_has(shape, 0))
        return HLO_TUPLE(b, hlo_zeros(b, c->dtype, shape), as_recorded(c, 1, NULL), as_recorded(c, 2, NULL),
                         as_recorded(c, 3, NULL));
    Hlo rows = hlo_widen(hlo_take(weight, 0, indices)), owners = find_bags(indices, offsets);
    /* padding_idx gets a bag that is out of range, which scatter ignores. */
    Hlo is_padding = hlo_compare(indices, "EQ", hlo_size_like(indices, hlo_arg_size(c, "padding_idx", -1)));
    Hlo bags = hlo_select(is_padding, hlo_size_like(owners, offsets->shape.at[0]), owners);
    if (hlo_arg(c, "per_sample_weights"))
        rows = hlo_multiply(rows, hlo_insert_axis(hlo_arg_wide(c, "per_sample_weights"), 1));
    Hlo x = combine(hlo_arg_is(c, "mode", MAXIMUM) ? "maximum" : "add", rows, bags, n_bags), sizes = NULL,
        winners = NULL;
    if (!hlo_arg_is(c, "mode", SUM)) {
        sizes = winners = combine("add", hlo_broadcast(hlo_like(bags, 1), bags->shape), bags, n_bags);
        Hlo counts = hlo_insert_axis(sizes, 1), is_empty = hlo_is(counts, "EQ", 0);
        if (hlo_arg_is(c, "mode", MEAN))
            x = hlo_divide(x, hlo_convert(counts, x->dtype));
        else if (hlo_is_used(c, 3))
            winners = hlo_select(is_empty, hlo_like(indices, 0), find_winners(indices, rows, bags, x));
        x = hlo_select(is_empty, hlo_like(x, 0), x);
    }
    return HLO_TUPLE(b, x, as_recorded(c, 1, owners), as_recorded(c, 2, sizes), as_recorded(c, 3, winners));
}

const HloOp hlo_bag_ops[] = {
    {"_embedding_bag _embedding_bag_forward_only", .lower = lower_embedding_bag},
    {0},
};
