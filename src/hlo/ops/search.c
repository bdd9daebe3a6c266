/* Finding the place of numbers among others: searchsorted and histograms. */
#include "hlo/call.h"

enum { REACH, LOW, HIGH, N_SEARCH_STATE };

typedef struct {
    Hlo sorted, wanted;
    bool from_right;
} Search;

/* sorted[..., position], where the leading axes of `position` are those of `sorted`. */
static Hlo take_in_rows(Hlo sorted, Hlo position) {
    Hlo indices[HLO_MAX_RANK];
    for (int axis = 0; axis < hlo_rank(sorted); axis++)
        indices[axis] =
            axis == hlo_rank(sorted) - 1 ? position : hlo_iota(sorted->builder, position->shape, axis);
    return hlo_gather(sorted, hlo_axes(sorted), indices);
}

/* A NaN goes right, as in torch. */
static void halve(Hlo *state, const void *data) {
    const Search *search = data;
    Hlo two = hlo_like(state[REACH], 2), middle = hlo_divide(hlo_add(state[LOW], state[HIGH]), two);
    Hlo goes_left =
        hlo_compare(take_in_rows(search->sorted, middle), search->from_right ? "GT" : "GE", search->wanted);
    goes_left = hlo_binary("or", goes_left, hlo_compare(state[LOW], "EQ", state[HIGH]));
    state[REACH] = hlo_multiply(state[REACH], two);
    state[LOW] = hlo_select(goes_left, state[LOW], hlo_add(middle, hlo_like(middle, 1)));
    state[HIGH] = hlo_select(goes_left, middle, state[HIGH]);
}

static Hlo lower_search(const HloCall *c) {
    HloBuilder *b = c->b;
    Hlo sorted = hlo_arg_tensor(c, c->row->op), wanted = hlo_arg_tensor(c, "self");
    HloSize length = sorted->shape.at[hlo_rank(sorted) - 1];
    Hlo zeros = hlo_zeros(b, b->i64, wanted->shape);
    if (length == 0)
        return zeros;
    if (hlo_arg(c, "sorter"))
        sorted = take_in_rows(sorted, hlo_arg_tensor(c, "sorter"));
    /* A Python number takes the dtype of floats, as does an integer. */
    const GnawNode *node = gnaw_graph_node_of(c->graph, hlo_arg(c, "self"));
    bool is_wider = node && node->value->dtype && wanted->dtype->size > sorted->dtype->size;
    const GnawDtype *dtype = hlo_is_float(sorted) && !(hlo_is_float(wanted) && is_wider) ? sorted->dtype
                             : hlo_is_float(wanted)                                      ? wanted->dtype
                                                                                         : b->i64;
    dtype = hlo_wide_dtype(b, dtype);
    Search search = {hlo_convert(sorted, dtype), hlo_convert(wanted, dtype),
                     hlo_arg_flag(c, "right") || hlo_arg_says(c, "side", "right")};
    Hlo state[] = {hlo_integer(b, b->i64, 1), zeros,
                   hlo_broadcast(hlo_size_tensor(b, length), wanted->shape)};
    hlo_loop(state, N_SEARCH_STATE, hlo_size_tensor(b, hlo_size_add(b, length, 1)), halve, &search);
    return state[LOW];
}

static Hlo lower_histogram(const HloCall *c) {
    HloBuilder *b = c->b;
    const GnawDtype *dtype = gnaw_dtype_is_inexact(c->dtype) ? hlo_wide_dtype(b, c->dtype) : b->f64;
    Hlo x = hlo_operand(c, hlo_arg(c, "self"), dtype);
    HloSize n_bins = hlo_arg_size(c, "bins", 0);
    Hlo counts = hlo_zeros(b, b->i64, HLO_LIST(n_bins));
    if (hlo_list_has(x->shape, 0))
        return counts;
    x = hlo_reshape(x, HLO_LIST(hlo_size_product(b, x->shape)));
    Hlo low = hlo_operand(c, hlo_arg(c, "min"), dtype), high = hlo_operand(c, hlo_arg(c, "max"), dtype);
    /* Equal bounds stand for those of the data, which are moved apart if they are equal too. */
    Hlo is_open = hlo_compare(low, "EQ", high);
    low = hlo_select(is_open, hlo_reduce("minimum", x, HLO_LIST(0), false), low);
    high = hlo_select(is_open, hlo_reduce("maximum", x, HLO_LIST(0), false), high);
    Hlo margin = hlo_convert(hlo_compare(low, "EQ", high), dtype);
    low = hlo_subtract(low, margin);
    high = hlo_add(high, margin);
    Hlo scaled = hlo_multiply(hlo_subtract(x, low), hlo_size_like(x, n_bins));
    /* XLA would multiply by the reciprocal, which moves a number on the edge of a bin to the one before. */
    Hlo width = hlo_subtract(high, low), bin = hlo_unary("round_nearest_even", hlo_divide(scaled, width));
    bin = hlo_subtract(bin, hlo_convert(hlo_compare(hlo_multiply(bin, width), "GT", scaled), dtype));
    bin =
        hlo_binary("minimum", hlo_convert(bin, b->i64), hlo_size_tensor(b, hlo_size_subtract(b, n_bins, 1)));
    Hlo is_inside = hlo_binary("and", hlo_compare(x, "GE", low), hlo_compare(x, "LE", high));
    return hlo_scatter(counts, HLO_LIST(0), &bin, hlo_convert(is_inside, b->i64), "add");
}

const HloOp hlo_search_ops[] = {
    {"searchsorted.Tensor searchsorted.Scalar", lower_search, .op = "sorted_sequence"},
    {"bucketize.Tensor bucketize.Scalar", lower_search, .op = "boundaries"},
    {"histc", .lower = lower_histogram},
    {0},
};
