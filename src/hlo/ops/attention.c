/* Scaled dot product attention. */
#include "hlo/call.h"

#include <math.h>

/* Gives keys or values the query's batch axes and, with enable_gqa, its number of heads. */
static Hlo spread(const HloCall *c, Hlo x, HloList batch) {
    int heads = hlo_rank(x) - 3;
    if (hlo_arg_flag(c, "enable_gqa") && x->shape.at[heads] != batch.at[batch.n - 1]) {
        Hlo apart = hlo_insert_axis(x, heads + 1);
        HloSize copies = hlo_size_divide(c->b, batch.at[batch.n - 1], x->shape.at[heads]);
        x = hlo_reshape(hlo_broadcast(apart, hlo_list_with(apart->shape, heads + 1, copies)),
                        hlo_list_with(x->shape, heads, batch.at[batch.n - 1]));
    }
    return hlo_broadcast(x, hlo_list_join(batch, hlo_list_part(x->shape, hlo_rank(x) - 2, hlo_rank(x))));
}

static Hlo apply_masks(const HloCall *c, Hlo scores) {
    int last = hlo_rank(scores) - 1;
    Hlo mask = hlo_arg_tensor(c, "attn_mask");
    if (hlo_arg_flag(c, "is_causal")) {
        HloList square = hlo_list_part(scores->shape, last - 1, last + 1);
        Hlo row = hlo_iota(c->b, square, 0), seen = hlo_compare(row, "GE", hlo_iota(c->b, square, 1));
        scores = hlo_select(seen, scores, hlo_like(scores, -INFINITY));
    }
    if (mask && mask->dtype == c->b->i1)
        return hlo_select(mask, scores, hlo_like(scores, -INFINITY));
    return mask ? hlo_add(scores, hlo_convert(mask, scores->dtype)) : scores;
}

static Hlo lower_attention(const HloCall *c) {
    Hlo query = hlo_arg_wide(c, "query");
    int n_batch = hlo_rank(query) - 2;
    HloList batch = hlo_list_part(query->shape, 0, n_batch), last = HLO_LIST(n_batch + 1);
    Hlo scores = hlo_dot(query, spread(c, hlo_arg_wide(c, "key"), batch), n_batch, last, last);
    Hlo scale = hlo_arg(c, "scale") ? hlo_arg_wide(c, "scale")
                                    : hlo_unary("rsqrt", hlo_size_like(scores, query->shape.at[n_batch + 1]));
    scores = apply_masks(c, hlo_multiply(scores, scale));
    /* As in torch, a row that is all masked gives zeros. */
    Hlo top = hlo_reduce("maximum", scores, last, true), is_blind = hlo_is(top, "EQ", -INFINITY);
    Hlo powers = hlo_unary("exponential", hlo_subtract(scores, hlo_select(is_blind, hlo_like(top, 0), top)));
    Hlo sum = hlo_select(is_blind, hlo_like(top, 1), hlo_reduce("add", powers, last, true));
    Hlo weights = hlo_divide(powers, sum);
    return hlo_matmul(weights, spread(c, hlo_arg_wide(c, "value"), batch));
}

const HloOp hlo_attention_ops[] = {
    {"gnaw.attention", lower_attention, .composite = "aten.scaled_dot_product_attention"},
    {0},
};
