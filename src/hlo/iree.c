#include "hlo/iree.h"

#include "hlo/compute.h"

/* `positions` has an index for each axis of x, and room for one more. */
static Hlo pick(Hlo x, Hlo *positions, HloList shape) {
    if (hlo_rank(x) == 1) {
        x = hlo_broadcast_axes(x, HLO_LIST(x->shape.at[0], 2), HLO_LIST(0));
        positions[1] = hlo_integer(x->builder, x->builder->i64, 0);
    }
    for (int axis = 0; axis < hlo_rank(x); axis++)
        positions[axis] = hlo_broadcast(positions[axis], shape);
    return hlo_rank(x) ? hlo_gather(x, hlo_axes(x), positions) : hlo_broadcast(x, shape);
}

/* The axes of `shape` that those of `part` can become, if the others have size 1; otherwise fewer. */
static HloList find_among_ones(HloList part, HloList shape) {
    HloList axes = HLO_NONE;
    for (int axis = 0; axis < shape.n; axis++)
        if (axes.n < part.n && shape.at[axis] == part.at[axes.n])
            hlo_list_add(&axes, axis);
        else if (shape.at[axis] != 1)
            return HLO_NONE;
    return axes;
}

Hlo hlo_iree_reshape(Hlo x, HloList shape) {
    HloBuilder *b = x->builder;
    HloList axes = find_among_ones(x->shape, shape);
    if (axes.n == hlo_rank(x))
        return hlo_broadcast_axes(x, shape, axes);
    Hlo positions[HLO_LIST_SIZE] = {0}, rest = hlo_integer(b, b->i64, 0);
    int first = 0, end = hlo_rank(x), new_end = shape.n;
    for (; first < MIN(end, new_end) && x->shape.at[first] == shape.at[first]; first++)
        positions[first] = hlo_iota(b, shape, first);
    while (first < MIN(end, new_end) && x->shape.at[end - 1] == shape.at[new_end - 1])
        positions[--end] = hlo_iota(b, shape, --new_end);
    /* The axes between those are counted through in row-major order. */
    for (int axis = first; axis < new_end; axis++)
        rest = hlo_add(hlo_multiply(rest, hlo_size_tensor(b, shape.at[axis])), hlo_iota(b, shape, axis));
    for (int axis = end; axis-- > first;) {
        Hlo size = hlo_size_tensor(b, x->shape.at[axis]);
        positions[axis] = axis == first ? rest : hlo_binary("remainder", rest, size);
        rest = axis == first ? rest : hlo_divide(rest, size);
    }
    return pick(x, positions, shape);
}

Hlo hlo_iree_gather(Hlo x, HloList axes, const Hlo *indices, int position) {
    HloList common = HLO_NONE, others = hlo_list_drop(x->shape, axes),
            other_axes = hlo_list_drop(hlo_axes(x), axes);
    for (int i = 0; i < axes.n; i++)
        common = hlo_common_shape(common, indices[i]->shape);
    HloList shape = hlo_list_join(hlo_list_join(hlo_list_part(others, 0, position), common),
                                  hlo_list_part(others, position, others.n));
    Hlo positions[HLO_LIST_SIZE] = {0};
    int end = position + common.n;
    for (int i = 0; i < axes.n; i++)
        positions[axes.at[i]] =
            hlo_broadcast_axes(indices[i], shape, hlo_list_range(end - hlo_rank(indices[i]), end));
    for (int i = 0; i < others.n; i++)
        positions[other_axes.at[i]] = hlo_iota(x->builder, shape, i < position ? i : i + common.n);
    return pick(x, positions, shape);
}

Hlo hlo_iree_pad(Hlo x, Hlo fill, HloList shape, HloList before, HloList between) {
    HloBuilder *b = x->builder;
    Hlo positions[HLO_LIST_SIZE] = {0}, is_inside = hlo_integer(b, b->i1, true);
    for (int axis = 0; axis < shape.n; axis++) {
        Hlo step = hlo_size_tensor(b, hlo_size_add(b, between.at[axis], 1)), place = hlo_iota(b, shape, axis);
        place = hlo_subtract(place, hlo_size_tensor(b, before.at[axis]));
        positions[axis] = hlo_divide(place, step);
        is_inside = hlo_binary("and", is_inside, hlo_is(place, "GE", 0));
        is_inside = hlo_binary("and", is_inside, hlo_is(hlo_binary("remainder", place, step), "EQ", 0));
        is_inside = hlo_binary("and", is_inside,
                               hlo_compare(positions[axis], "LT", hlo_size_tensor(b, x->shape.at[axis])));
    }
    return hlo_select(is_inside, pick(x, positions, shape), fill);
}

Hlo hlo_iree_scan(const char *op, Hlo x, int axis) {
    HloBuilder *b = x->builder;
    int last = hlo_rank(x);
    HloList shape = hlo_list_join(x->shape, HLO_LIST(x->shape.at[axis]));
    Hlo moved = hlo_move_axis(x, axis, last - 1);
    Hlo all = hlo_broadcast_axes(moved, shape, hlo_list_drop(hlo_list_range(0, last + 1), HLO_LIST(axis)));
    Hlo own = hlo_iota(b, shape, axis), is_earlier = hlo_compare(hlo_iota(b, shape, last), "LE", own);
    return hlo_reduce(op, hlo_select(is_earlier, all, hlo_identity(b, x->dtype, op)), HLO_LIST(last), false);
}
