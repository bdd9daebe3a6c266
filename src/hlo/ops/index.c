/* Reading and writing elements by their positions. */
#include "hlo/call.h"
#include "hlo/ops/arithmetic.h"

static Hlo read_index(const HloCall *c, const char *name) {
    return hlo_operand(c, hlo_arg(c, name), c->b->i64);
}

static Hlo at_least_vector(Hlo x) {
    return hlo_rank(x) ? x : hlo_reshape(x, HLO_LIST(1));
}

static Hlo flatten(Hlo x) {
    return hlo_reshape(x, HLO_LIST(hlo_size_product(x->builder, x->shape)));
}

static Hlo lower_embedding(const HloCall *c) {
    return hlo_take(hlo_arg_tensor(c, "weight"), 0, read_index(c, "indices"));
}

static Hlo lower_index_select(const HloCall *c) {
    Hlo x = hlo_arg_tensor(c, "self");
    return hlo_rank(x)
               ? hlo_take(x, hlo_arg_axis(c, "dim", hlo_rank(x)), at_least_vector(read_index(c, "index")))
               : x;
}

/* Full coordinates for gather and scatter: `index` for `axis`, and an iota for every other axis. */
static const Hlo *positions_along(Hlo index, int axis) {
    Hlo *positions = hlo_tuple(index->builder, NULL, hlo_rank(index))->items;
    for (int i = 0; i < hlo_rank(index); i++)
        positions[i] = i == axis ? index : hlo_iota(index->builder, index->shape, i);
    return positions;
}

static Hlo lower_gather(const HloCall *c) {
    Hlo x = at_least_vector(hlo_arg_tensor(c, "self")), index = read_index(c, "index");
    const Hlo *positions = positions_along(at_least_vector(index), hlo_arg_axis(c, "dim", hlo_rank(x)));
    return hlo_reshape(hlo_gather(x, hlo_axes(x), positions), index->shape);
}

/* StableHLO's op for a reduction of torch's; NULL to overwrite. */
static const char *read_reduction(const HloCall *c) {
    static const char *const ops[][2] = {{"sum", "add"},       {"add", "add"},      {"mean", "add"},
                                         {"prod", "multiply"}, {"amax", "maximum"}, {"multiply", "multiply"},
                                         {"amin", "minimum"}};
    for (size_t i = 0; i < G_N_ELEMENTS(ops); i++)
        if (hlo_arg_says(c, "reduce", ops[i][0]))
            return ops[i][1];
    return c->row->op;
}

static Hlo lower_scatter(const HloCall *c) {
    HloBuilder *b = c->b;
    const char *op = read_reduction(c);
    Hlo self = hlo_arg_tensor(c, "self"), index = at_least_vector(read_index(c, "index"));
    if (hlo_list_has(index->shape, 0))
        return self;
    Hlo x = at_least_vector(op ? hlo_widen(self) : self);
    Hlo updates = hlo_convert(hlo_arg_cast(c, hlo_arg(c, "src") ? "src" : "value"), x->dtype);
    for (int axis = 0; axis < hlo_rank(updates); axis++)
        updates = hlo_slice(updates, axis, 0, index->shape.at[axis], 1);
    const Hlo *positions = positions_along(index, hlo_arg_axis(c, "dim", hlo_rank(x)));
    bool fresh = hlo_arg_is(c, "include_self", false);
    if (fresh)
        x = hlo_scatter(x, hlo_axes(x), positions, hlo_broadcast(hlo_identity(b, x->dtype, op), index->shape),
                        NULL);
    x = hlo_scatter(x, hlo_axes(x), positions, hlo_broadcast(updates, index->shape), op);
    if (hlo_arg_says(c, "reduce", "mean")) {
        Hlo one = hlo_like(x, 1), counts = hlo_broadcast(hlo_like(x, !fresh), x->shape);
        counts = hlo_scatter(counts, hlo_axes(x), positions, hlo_broadcast(one, index->shape), "add");
        counts = hlo_select(hlo_is(counts, "EQ", 0), one, counts);
        x = hlo_is_float(x) ? hlo_divide(x, counts) : hlo_floor_divide(x, counts);
    }
    return hlo_reshape(x, self->shape);
}

/* The index tensors of an expression such as x[a, :, b]. */
typedef struct {
    HloList axes, shape; /* which axes of x they index; their common shape */
    Hlo indices[HLO_MAX_RANK];
    int position; /* where that shape stands in the result */
    bool has_mask;
} Subscript;

static Subscript read_subscript(const HloCall *c, Hlo x) {
    const GnawArg *items = gnaw_arg_sequence(hlo_arg(c, "indices"));
    Subscript s = {0};
    for (int axis = 0; axis < (int)gnaw_arg_count(items); axis++) {
        Hlo index = hlo_result_of(c, gnaw_arg_at(items, axis));
        if (!index)
            continue;
        if (index->dtype->size == 1) {
            s.has_mask = true;
        } else {
            index = hlo_convert(index, c->b->i64);
            index = hlo_select(hlo_is(index, "LT", 0),
                               hlo_add(index, hlo_size_like(index, x->shape.at[axis])), index);
            s.shape = hlo_common_shape(s.shape, index->shape);
        }
        s.indices[s.axes.n] = index;
        hlo_list_add(&s.axes, axis);
    }
    bool adjacent = s.axes.n && s.axes.at[s.axes.n - 1] - s.axes.at[0] == s.axes.n - 1;
    s.position = adjacent ? (int)s.axes.at[0] : 0;
    return s;
}

/* Moves `n` axes that start at `from` to the front, or with `back` undoes that. */
static Hlo bring_forward(Hlo x, int from, int n, bool back) {
    int split = back ? n : from;
    HloList order = hlo_list_join(hlo_list_range(split, from + n), hlo_list_range(0, split));
    return hlo_transpose(x, hlo_list_join(order, hlo_list_range(from + n, hlo_rank(x))));
}

static Hlo lower_by_values(const HloCall *c) {
    return hlo_refuse(c->b,
                      "the size of its result depends on values, and XLA fixes all sizes when it compiles");
}

static Hlo lower_index(const HloCall *c) {
    Hlo x = hlo_arg_tensor(c, "self");
    Subscript s = read_subscript(c, x);
    if (s.has_mask)
        return lower_by_values(c);
    return s.axes.n ? bring_forward(hlo_gather(x, s.axes, s.indices), s.position, s.shape.n, true) : x;
}

/* For each element of a mask, the number of true elements before it. */
static Hlo count_picked_before(Hlo mask) {
    Hlo picked = hlo_convert(flatten(mask), mask->builder->i64);
    return hlo_reshape(hlo_subtract(hlo_scan("add", picked, 0), picked), mask->shape);
}

/* x[mask] = values, which have a row for each element that is picked, or one row for all. */
static Hlo put_by_mask(const HloCall *c, Hlo x, Hlo mask, int axis, Hlo values) {
    int end = axis + hlo_rank(mask), rows = hlo_rank(values) - 1 - (hlo_rank(x) - end);
    mask = hlo_convert(mask, c->b->i1);
    if (rows >= 0)
        values = hlo_take(values, rows, count_picked_before(mask));
    if (hlo_rank(values) > hlo_rank(x))
        values = hlo_reshape(values,
                             hlo_list_part(values->shape, hlo_rank(values) - hlo_rank(x), hlo_rank(values)));
    mask = hlo_broadcast_axes(mask, x->shape, hlo_list_range(axis, end));
    return hlo_select(mask, hlo_arg_flag(c, "accumulate") ? hlo_add(x, values) : values, x);
}

static Hlo lower_index_put(const HloCall *c) {
    Hlo x = hlo_arg_tensor(c, "self"), values = hlo_arg_cast(c, "values");
    Subscript s = read_subscript(c, x);
    if (hlo_list_has(values->shape, 0) || hlo_list_has(s.shape, 0))
        return x;
    if (s.has_mask)
        return s.axes.n == 1 ? put_by_mask(c, x, s.indices[0], (int)s.axes.at[0], values)
                             : hlo_refuse(c->b, "it has a mask beside other indices");
    HloList others = hlo_list_drop(x->shape, s.axes),
            shape = hlo_list_join(hlo_list_part(others, 0, s.position), s.shape);
    shape = hlo_list_join(shape, hlo_list_part(others, s.position, others.n));
    values = hlo_reshape(values,
                         hlo_list_part(values->shape, MAX(hlo_rank(values) - shape.n, 0), hlo_rank(values)));
    values = bring_forward(hlo_broadcast(values, shape), s.position, s.shape.n, false);
    if (hlo_arg_flag(c, "accumulate"))
        return hlo_scatter(hlo_widen(x), s.axes, s.indices, hlo_widen(values), "add");
    return hlo_scatter(x, s.axes, s.indices, values, NULL);
}

static Hlo lower_masked_scatter(const HloCall *c) {
    Hlo x = hlo_arg_tensor(c, "self"), mask = hlo_arg_tensor(c, "mask"), source = hlo_arg_tensor(c, "source");
    HloList shape = hlo_common_shape(x->shape, mask->shape);
    if (hlo_list_has(source->shape, 0))
        return hlo_broadcast(x, shape);
    mask = hlo_broadcast(mask, shape);
    return hlo_select(mask, hlo_take(flatten(source), 0, count_picked_before(mask)), x);
}

/* The positions along "dim1" and "dim2" of a diagonal's elements. */
static HloList find_diagonal(const HloCall *c, Hlo x, Hlo positions[2]) {
    HloBuilder *b = c->b;
    HloList axes = HLO_LIST(hlo_arg_axis(c, "dim1", hlo_rank(x)), hlo_arg_axis(c, "dim2", hlo_rank(x)));
    int64_t offset = hlo_arg_int(c, "offset");
    if (axes.at[0] > axes.at[1]) {
        axes = HLO_LIST(axes.at[1], axes.at[0]);
        offset = -offset;
    }
    int64_t starts[] = {MAX(-offset, 0), MAX(offset, 0)};
    HloSize length = hlo_size_min(b, hlo_size_subtract(b, x->shape.at[axes.at[0]], starts[0]),
                                  hlo_size_subtract(b, x->shape.at[axes.at[1]], starts[1]));
    Hlo steps = hlo_iota(b, HLO_LIST(hlo_size_max(b, length, 0)), 0);
    for (int i = 0; i < 2; i++)
        positions[i] = hlo_add(steps, hlo_size_like(steps, starts[i]));
    return axes;
}

static Hlo lower_diagonal(const HloCall *c) {
    Hlo x = hlo_arg_tensor(c, "self"), positions[2];
    HloList axes = find_diagonal(c, x, positions);
    return hlo_move_axis(hlo_gather(x, axes, positions), 0, hlo_rank(x) - 2);
}

static Hlo lower_diagonal_scatter(const HloCall *c) {
    Hlo x = hlo_arg_tensor(c, "self"), positions[2];
    HloList axes = find_diagonal(c, x, positions);
    return hlo_scatter(x, axes, positions, hlo_move_axis(hlo_arg_cast(c, "src"), hlo_rank(x) - 2, 0), NULL);
}

static Hlo strided_positions(HloBuilder *b, HloList shape, HloList strides, HloSize offset) {
    Hlo sum = hlo_broadcast(hlo_size_tensor(b, offset), shape);
    for (int axis = 0; axis < shape.n; axis++)
        sum = hlo_add(sum, hlo_multiply(hlo_iota(b, shape, axis), hlo_size_tensor(b, strides.at[axis])));
    return sum;
}

/* gnaw.export.strides ensures that the operand is contiguous and covers its whole storage. */
static Hlo read_strided_positions(const HloCall *c) {
    return strided_positions(c->b, hlo_arg_sizes(c, "size"), hlo_arg_sizes(c, "stride"),
                             hlo_arg_size(c, "storage_offset", 0));
}

static Hlo lower_as_strided(const HloCall *c) {
    return hlo_take(flatten(hlo_arg_tensor(c, "self")), 0, read_strided_positions(c));
}

static Hlo lower_as_strided_scatter(const HloCall *c) {
    Hlo x = hlo_arg_tensor(c, "self"), positions = read_strided_positions(c);
    return hlo_reshape(hlo_scatter(flatten(x), HLO_LIST(0), &positions, hlo_arg_cast(c, "src"), NULL),
                       x->shape);
}

static Hlo lower_unfold(const HloCall *c) {
    Hlo self = hlo_arg_tensor(c, "self"), x = at_least_vector(self);
    int axis = hlo_arg_axis(c, "dimension", hlo_rank(x));
    HloSize size = hlo_arg_size(c, "size", 0), step = hlo_arg_size(c, "step", 1);
    HloSize count =
        hlo_size_add(c->b, hlo_size_divide(c->b, hlo_size_subtract(c->b, x->shape.at[axis], size), step), 1);
    Hlo windows = hlo_take(x, axis, strided_positions(c->b, HLO_LIST(count, size), HLO_LIST(step, 1), 0));
    return hlo_rank(self) ? hlo_move_axis(windows, axis + 1, hlo_rank(x))
                          : hlo_reshape(windows, HLO_LIST(size));
}

const HloOp hlo_index_ops[] = {
    {"embedding", lower_embedding, .flags = HLO_COMPLEX},
    {"index_select", lower_index_select, .flags = HLO_COMPLEX},
    {"gather", lower_gather, .flags = HLO_COMPLEX},
    {"scatter.src scatter.value scatter.reduce scatter.value_reduce scatter_reduce.two",
     .lower = lower_scatter},
    {"scatter_add", lower_scatter, .op = "add"},
    {"index.Tensor _unsafe_index.Tensor", lower_index, .flags = HLO_COMPLEX},
    {"index_put _unsafe_index_put", lower_index_put, .flags = HLO_COMPLEX},
    {"nonzero masked_select _unique2 unique_dim unique_consecutive bincount", lower_by_values,
     .flags = HLO_COMPLEX},
    {"masked_scatter", lower_masked_scatter, .flags = HLO_COMPLEX},
    {"diagonal", lower_diagonal, .flags = HLO_COMPLEX},
    {"diagonal_scatter", lower_diagonal_scatter, .flags = HLO_COMPLEX},
    {"as_strided", lower_as_strided, .flags = HLO_COMPLEX},
    {"as_strided_scatter", lower_as_strided_scatter, .flags = HLO_COMPLEX},
    {"unfold", lower_unfold, .flags = HLO_COMPLEX},
    {0},
};
