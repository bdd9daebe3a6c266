/* Products of matrices, and distances between their rows. */
#include "hlo/call.h"

#include <math.h>

static Hlo multiply(const HloCall *c, const char *left, const char *right) {
    Hlo x = hlo_arg_cast(c, left);
    return hlo_matmul(x, hlo_arg_cast(c, right));
}

static Hlo lower_product(const HloCall *c) {
    return multiply(c, "self", "mat2");
}

static Hlo lower_addmm(const HloCall *c) {
    Hlo product = hlo_arg_scale(c, "alpha", multiply(c, "mat1", "mat2"));
    /* With beta == 0, torch ignores "self", even if it holds NaN. */
    return hlo_arg_is(c, "beta", 0) ? product
                                    : hlo_add(product, hlo_arg_scale(c, "beta", hlo_arg_wide(c, "self")));
}

/* Consecutive rows go to one of the matrices, up to its offset. StableHLO has no op for that, so each matrix
 * gets all rows, with zeros for those of the others. */
static Hlo multiply_groups(const HloCall *c, const char *left, const char *right) {
    HloBuilder *b = c->b;
    Hlo x = hlo_arg_tensor(c, left), y = hlo_arg_tensor(c, right),
        ends = hlo_operand(c, hlo_arg(c, "offs"), b->i64);
    if (!ends)
        return hlo_matmul(x, y);
    if (hlo_rank(x) != 2 || hlo_rank(y) != 3)
        return hlo_refuse(b, "only a matrix times a stack of matrices is lowered");
    HloSize n_groups = y->shape.at[0];
    Hlo starts = hlo_pad(hlo_slice(ends, 0, 0, hlo_size_subtract(b, n_groups, 1), 1), hlo_like(ends, 0),
                         HLO_LIST(1), HLO_LIST(0), HLO_NONE);
    Hlo row = hlo_iota(b, HLO_LIST(x->shape.at[0], n_groups), 0);
    Hlo belongs = hlo_binary("and", hlo_compare(row, "GE", starts), hlo_compare(row, "LT", ends));
    x = hlo_select(hlo_insert_axis(belongs, 2), hlo_insert_axis(x, 1), hlo_like(x, 0));
    HloSize depth = hlo_size_multiply(b, n_groups, y->shape.at[1]);
    x = hlo_reshape(x, HLO_LIST(x->shape.at[0], depth));
    return hlo_matmul(x, hlo_reshape(y, HLO_LIST(depth, y->shape.at[2])));
}

static Hlo lower_grouped(const HloCall *c) {
    return hlo_arg(c, "self") ? multiply_groups(c, "self", "mat2") : multiply_groups(c, "input", "weight");
}

/* The p-norm of the differences along their last axis. */
static Hlo norm(const HloCall *c, Hlo difference) {
    HloList last = HLO_LIST(hlo_rank(difference) - 1);
    Hlo x = hlo_unary("abs", difference), p = hlo_arg_wide(c, "p");
    if (hlo_arg_is(c, "p", 0))
        return hlo_reduce("add", hlo_convert(hlo_is(x, "NE", 0), x->dtype), last, false);
    if (hlo_arg_is(c, "p", 2))
        return hlo_unary("sqrt", hlo_reduce("add", hlo_multiply(x, x), last, false));
    if (hlo_arg_is(c, "p", INFINITY) || hlo_arg_is(c, "p", -INFINITY))
        return hlo_binary("maximum", hlo_reduce("maximum", x, last, false), hlo_like(x, 0));
    return hlo_binary("power", hlo_reduce("add", hlo_binary("power", x, p), last, false),
                      hlo_divide(hlo_like(p, 1), p));
}

/* [..., rows, columns] gains an axis of size 1, before or after its rows. */
static Hlo spread(Hlo x, bool after) {
    return hlo_insert_axis(x, hlo_rank(x) - 2 + after);
}

static Hlo lower_cdist(const HloCall *c) {
    Hlo x = spread(hlo_arg_wide(c, "x1"), true);
    return norm(c, hlo_subtract(x, spread(hlo_arg_wide(c, "x2"), false)));
}

/* Scatters the distances above the diagonal into the result; the rest get out-of-range indices. */
static Hlo lower_pdist(const HloCall *c) {
    HloBuilder *b = c->b;
    Hlo x = hlo_arg_wide(c, "self"), all = norm(c, hlo_subtract(spread(x, true), spread(x, false)));
    HloSize n = x->shape.at[0],
            count = hlo_size_divide(b, hlo_size_multiply(b, n, hlo_size_subtract(b, n, 1)), 2);
    Hlo row = hlo_iota(b, all->shape, 0), column = hlo_iota(b, all->shape, 1), one = hlo_like(row, 1);
    Hlo next = hlo_add(row, one),
        skipped = hlo_divide(hlo_multiply(next, hlo_add(next, one)), hlo_like(row, 2));
    Hlo place = hlo_subtract(hlo_add(hlo_multiply(row, hlo_size_like(row, n)), column), skipped);
    place = hlo_select(hlo_compare(row, "LT", column), place, hlo_size_like(row, count));
    return hlo_scatter(hlo_zeros(b, x->dtype, HLO_LIST(count)), HLO_LIST(0), &place, all, NULL);
}

const HloOp hlo_matmul_ops[] = {
    {"mm bmm _int_mm", lower_product, .flags = HLO_COMPLEX},
    {"addmm", lower_addmm, .flags = HLO_COMPLEX},
    {"_grouped_mm transformers.grouped_mm_fallback", .lower = lower_grouped},
    {"_cdist_forward", .lower = lower_cdist},
    {"_pdist_forward", .lower = lower_pdist},
    {0},
};
