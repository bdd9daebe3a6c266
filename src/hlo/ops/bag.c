/* Embedding bags. */
#include "hlo/call.h"

enum { SUM, MEAN, MAXIMUM };

/* The bag that each index belongs to. padding_idx gets an out-of-range bag, which scatter ignores. */
static Hlo find_bags(const HloCall *c, Hlo indices, Hlo offsets) {
    Hlo one = hlo_like(indices, 1), zeros = hlo_zeros(c->b, c->b->i64, indices->shape);
    Hlo starts = hlo_scatter(zeros, HLO_LIST(0), &offsets, hlo_broadcast(one, offsets->shape), "add");
    Hlo bags = hlo_subtract(hlo_scan("add", starts, 0), one);
    Hlo padding = hlo_compare(indices, "EQ", hlo_size_like(indices, hlo_arg_size(c, "padding_idx", -1)));
    return hlo_select(padding, hlo_size_like(bags, offsets->shape.at[0]), bags);
}

static Hlo lower_embedding_bag(const HloCall *c) {
    HloBuilder *b = c->b;
    if (c->used_items > 1)
        return hlo_refuse(b, "only its first result is lowered; the others serve its gradient");
    Hlo weight = hlo_arg_tensor(c, "weight"), indices = hlo_operand(c, hlo_arg(c, "indices"), b->i64);
    Hlo offsets = hlo_operand(c, hlo_arg(c, "offsets"), b->i64);
    HloSize n_bags = hlo_size_subtract(b, offsets->shape.at[0], hlo_arg_flag(c, "include_last_offset"));
    HloList shape = hlo_list_with(weight->shape, 0, n_bags);
    if (hlo_list_has(indices->shape, 0) || hlo_list_has(shape, 0))
        return HLO_TUPLE(b, hlo_zeros(b, c->dtype, shape));
    Hlo rows = hlo_widen(hlo_take(weight, 0, indices)), bags = find_bags(c, indices, offsets);
    if (hlo_arg(c, "per_sample_weights"))
        rows = hlo_multiply(rows, hlo_insert_axis(hlo_arg_wide(c, "per_sample_weights"), 1));
    const char *op = hlo_arg_is(c, "mode", MAXIMUM) ? "maximum" : "add";
    Hlo x = hlo_scatter(hlo_broadcast(hlo_identity(b, rows->dtype, op), shape), HLO_LIST(0), &bags, rows, op);
    if (hlo_arg_is(c, "mode", SUM))
        return HLO_TUPLE(b, x);
    Hlo ones = hlo_broadcast(hlo_like(x, 1), hlo_list_with(rows->shape, 1, 1));
    Hlo counts = hlo_scatter(hlo_zeros(b, x->dtype, HLO_LIST(n_bags, 1)), HLO_LIST(0), &bags, ones, "add");
    x = hlo_arg_is(c, "mode", MEAN) ? hlo_divide(x, counts) : x;
    return HLO_TUPLE(b, hlo_select(hlo_is(counts, "EQ", 0), hlo_like(x, 0), x));
}

const HloOp hlo_bag_ops[] = {
    {"_embedding_bag _embedding_bag_forward_only", .lower = lower_embedding_bag},
    {0},
};
