#include "hlo/layout.h"

#include "hlo/iree.h"

HloList hlo_common_shape(HloList first, HloList second) {
    if (first.n < second.n)
        return hlo_common_shape(second, first);
    for (int axis = 0; axis < second.n; axis++) {
        HloSize *size = &first.at[first.n - second.n + axis], other = second.at[axis];
        if (*size == 1 || (other != 1 && hlo_is_static(other)))
            *size = other;
    }
    return first;
}

Hlo hlo_broadcast_axes(Hlo x, HloList shape, HloList axes) {
    HloBuilder *b = x->builder;
    bool changes = !hlo_list_equal(axes, hlo_list_range(0, shape.n));
    for (int axis = 0; axis < axes.n; axis++)
        changes |= x->shape.at[axis] == 1 && shape.at[axes.at[axis]] != 1;
    if (!changes)
        return x;
    if (hlo_is_static_list(shape))
        return hlo_op(b, x->dtype, shape, "broadcast_in_dim %v, dims = [%l]", x, axes);
    return hlo_op(b, x->dtype, shape, "dynamic_broadcast_in_dim %v, %v, dims = [%l]", x,
                  hlo_shape_tensor(b, shape), axes);
}

Hlo hlo_broadcast(Hlo x, HloList shape) {
    return hlo_broadcast_axes(x, shape, hlo_list_range(shape.n - hlo_rank(x), shape.n));
}

Hlo hlo_reshape(Hlo x, HloList shape) {
    if (hlo_list_equal(x->shape, shape))
        return x;
    if (x->builder->for_iree && !(hlo_is_static_list(shape) && hlo_is_static_list(x->shape)))
        return hlo_iree_reshape(x, shape);
    if (hlo_is_static_list(shape))
        return hlo_op(x->builder, x->dtype, shape, "reshape %v", x);
    return hlo_op(x->builder, x->dtype, shape, "dynamic_reshape %v, %v", x,
                  hlo_shape_tensor(x->builder, shape));
}

Hlo hlo_insert_axis(Hlo x, int axis) {
    HloList front = hlo_list_join(hlo_list_part(x->shape, 0, axis), HLO_LIST(1));
    return hlo_reshape(x, hlo_list_join(front, hlo_list_part(x->shape, axis, hlo_rank(x))));
}

Hlo hlo_transpose(Hlo x, HloList order) {
    if (hlo_list_equal(order, hlo_axes(x)))
        return x;
    return hlo_op(x->builder, x->dtype, hlo_list_pick(x->shape, order), "transpose %v, dims = [%l]", x,
                  order);
}

Hlo hlo_move_axis(Hlo x, int from, int to) {
    HloList others = hlo_list_drop(hlo_axes(x), HLO_LIST(from)), order = hlo_list_part(others, 0, to);
    hlo_list_add(&order, from);
    return hlo_transpose(x, hlo_list_join(order, hlo_list_part(others, to, others.n)));
}

Hlo hlo_reverse(Hlo x, HloList axes) {
    return axes.n ? hlo_op(x->builder, x->dtype, x->shape, "reverse %v, dims = [%l]", x, axes) : x;
}

Hlo hlo_concatenate(const Hlo *parts, int n, int axis) {
    HloBuilder *b = parts[0]->builder;
    HloList shape = parts[0]->shape;
    for (int i = 1; i < n; i++)
        shape.at[axis] = hlo_size_add(b, shape.at[axis], parts[i]->shape.at[axis]);
    return n == 1 ? parts[0]
                  : hlo_op(b, parts[0]->dtype, shape, "concatenate %V, dim = %d", parts, n, (int64_t)axis);
}

Hlo hlo_slice(Hlo x, int axis, HloSize start, HloSize count, HloSize step) {
    HloBuilder *b = x->builder;
    if (start == 0 && step == 1 && count == x->shape.at[axis])
        return x;
    HloSize end = hlo_size_add(b, start, hlo_size_multiply(b, count, step));
    HloList shape = hlo_list_with(x->shape, axis, count);
    HloList starts = hlo_list_with(hlo_list_repeat(0, shape.n), axis, start);
    HloList ends = hlo_list_with(shape, axis, step == 1 ? end : hlo_size_min(b, end, x->shape.at[axis]));
    HloList steps = hlo_list_with(hlo_list_repeat(1, shape.n), axis, step);
    if (hlo_is_static_list(ends) && hlo_is_static_list(HLO_LIST(start, step)))
        return hlo_op(b, x->dtype, shape,
                      "\"slice\"(%v) {start_indices = %a, limit_indices = %a, strides = %a}", x, starts, ends,
                      steps);
    Hlo operands[] = {x, hlo_shape_tensor(b, starts), hlo_shape_tensor(b, ends), hlo_shape_tensor(b, steps)};
    return hlo_op(b, x->dtype, shape, "real_dynamic_slice %V", operands, 4);
}

Hlo hlo_pad(Hlo x, Hlo fill, HloList before, HloList after, HloList between) {
    HloBuilder *b = x->builder;
    HloList shape = x->shape;
    between = between.n ? between : hlo_list_repeat(0, shape.n);
    if (hlo_list_is_all(before, 0) && hlo_list_is_all(after, 0) && hlo_list_is_all(between, 0))
        return x;
    for (int axis = 0; axis < shape.n; axis++) {
        HloSize gaps = hlo_size_max(b, hlo_size_subtract(b, shape.at[axis], 1), 0);
        HloSize inside = hlo_size_add(b, shape.at[axis], hlo_size_multiply(b, gaps, between.at[axis]));
        shape.at[axis] = hlo_size_add(b, inside, hlo_size_add(b, before.at[axis], after.at[axis]));
    }
    if (hlo_is_static_list(before) && hlo_is_static_list(after) && hlo_is_static_list(between))
        return hlo_op(b, x->dtype, shape, "pad %v, %v, low = [%l], high = [%l], interior = [%l]", x, fill,
                      before, after, between);
    if (b->for_iree)
        return hlo_iree_pad(x, fill, shape, before, between);
    Hlo operands[] = {x, fill, hlo_shape_tensor(b, before), hlo_shape_tensor(b, after),
                      hlo_shape_tensor(b, between)};
    return hlo_op(b, x->dtype, shape, "dynamic_pad %V", operands, 5);
}

Hlo hlo_iota(HloBuilder *b, HloList shape, int axis) {
    if (hlo_is_static_list(shape))
        return hlo_op(b, b->i64, shape, "iota dim = %d", (int64_t)axis);
    return hlo_op(b, b->i64, shape, "dynamic_iota %v, dim = %d", hlo_shape_tensor(b, shape), (int64_t)axis);
}

/* The indices side by side, along a new last axis. */
static Hlo stack_indices(const Hlo *indices, int n) {
    HloList shape = HLO_NONE;
    Hlo columns[HLO_LIST_SIZE];
    g_assert(n > 0);
    for (int i = 0; i < n; i++)
        shape = hlo_common_shape(shape, indices[i]->shape);
    for (int i = 0; i < n; i++)
        columns[i] = hlo_broadcast_axes(indices[i], hlo_list_join(shape, HLO_LIST(1)),
                                        hlo_list_range(shape.n - hlo_rank(indices[i]), shape.n));
    return hlo_concatenate(columns, n, shape.n);
}

/* Like hlo_gather, but the axes of the indices start at `position` in the result. */
static Hlo gather_at(Hlo x, HloList axes, const Hlo *indices, int position) {
    HloBuilder *b = x->builder;
    bool is_static = hlo_is_static_list(x->shape);
    for (int i = 0; i < axes.n; i++)
        is_static &= hlo_is_static_list(indices[i]->shape);
    if (b->for_iree && !is_static && (axes.n < hlo_rank(x) || axes.n == 1))
        return hlo_iree_gather(x, axes, indices, position);
    Hlo stacked = stack_indices(indices, axes.n);
    int rank = hlo_rank(stacked) - 1;
    HloList others = hlo_list_drop(x->shape, axes), window = x->shape;
    HloList shape = hlo_list_join(hlo_list_part(others, 0, position), hlo_list_part(stacked->shape, 0, rank));
    shape = hlo_list_join(shape, hlo_list_part(others, position, others.n));
    HloList offsets = hlo_list_drop(hlo_list_range(0, shape.n), hlo_list_range(position, position + rank));
    for (int i = 0; i < axes.n; i++)
        window.at[axes.at[i]] = 1;
#define NUMBERS                                                                                              \
    "dimension_numbers = #stablehlo.gather<offset_dims = [%l], collapsed_slice_dims = [%l], "                \
    "start_index_map = [%l], index_vector_dim = %d>"
    if (hlo_is_static_list(window))
        return hlo_op(b, x->dtype, shape, "\"gather\"(%v, %v) {" NUMBERS ", slice_sizes = %a}", x, stacked,
                      offsets, axes, axes, (int64_t)rank, window);
    return hlo_op(b, x->dtype, shape, "\"dynamic_gather\"(%v, %v, %v) {" NUMBERS "}", x, stacked,
                  hlo_shape_tensor(b, window), offsets, axes, axes, (int64_t)rank);
#undef NUMBERS
}

Hlo hlo_gather(Hlo x, HloList axes, const Hlo *indices) {
    return gather_at(x, axes, indices, 0);
}

Hlo hlo_take(Hlo x, int axis, Hlo index) {
    return gather_at(x, HLO_LIST(axis), &index, axis);
}

Hlo hlo_scatter(Hlo x, HloList axes, const Hlo *indices, Hlo updates, const char *combine) {
    HloBuilder *b = x->builder;
    Hlo stacked = stack_indices(indices, axes.n);
    int rank = hlo_rank(stacked) - 1;
    return hlo_op(
        b, x->dtype, x->shape,
        "\"scatter\"(%v, %v, %v) (%s) {scatter_dimension_numbers = #stablehlo.scatter<"
        "update_window_dims = [%l], inserted_window_dims = [%l], scatter_dims_to_operand_dims = [%l], "
        "index_vector_dim = %d>}",
        x, stacked, updates, hlo_combiner(b, x->dtype, combine), hlo_list_range(rank, hlo_rank(updates)),
        axes, axes, (int64_t)rank);
}

const char *hlo_combiner(HloBuilder *b, const GnawDtype *dtype, const char *op) {
    Hlo scalar = hlo_value(b, dtype, HLO_NONE);
    HloRegion region = hlo_region_open(b, (Hlo[]){scalar, scalar}, 2);
    Hlo result = op ? hlo_op(b, dtype, HLO_NONE, "%s %V", op, region.arguments, 2) : region.arguments[1];
    return hlo_region_close(region, &result, 1);
}
