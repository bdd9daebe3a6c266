/* Views, slices, joins and padding. */
#include "hlo/call.h"

static Hlo lower_view(const HloCall *c) {
    Hlo x = hlo_arg_tensor(c, "self");
    HloList shape = hlo_arg_sizes(c, "size");
    for (int axis = 0; axis < shape.n; axis++)
        if (shape.at[axis] == -1) {
            HloSize others = hlo_size_product(c->b, hlo_list_drop(shape, HLO_LIST(axis)));
            shape.at[axis] = hlo_size_divide(c->b, hlo_size_product(c->b, x->shape), others);
        }
    for (int axis = 0; axis < shape.n; axis++)
        shape.at[axis] = hlo_result_size(c, axis, shape.at[axis]);
    return hlo_reshape(x, shape);
}

static Hlo lower_view_dtype(const HloCall *c) {
    Hlo x = hlo_arg_tensor(c, "self");
    int last = hlo_rank(x) - 1, from = x->dtype->size, to = c->dtype->size;
    /* A bool is one bit to StableHLO, and one byte to torch. */
    const GnawDtype *byte = gnaw_dtype_find("uint8"), *dtype = c->dtype == c->b->i1 ? byte : c->dtype;
    x = x->dtype == c->b->i1 ? hlo_convert(x, byte) : x;
    if (from == to)
        return hlo_op(c->b, dtype, x->shape, "bitcast_convert %v", x);
    HloSize length = hlo_size_divide(c->b, hlo_size_multiply(c->b, x->shape.at[last], from), to);
    HloList shape = hlo_list_with(x->shape, last, length);
    if (from > to)
        return hlo_reshape(
            hlo_op(c->b, dtype, hlo_list_join(x->shape, HLO_LIST(from / to)), "bitcast_convert %v", x),
            shape);
    return hlo_op(c->b, dtype, shape, "bitcast_convert %v",
                  hlo_reshape(x, hlo_list_join(shape, HLO_LIST(to / from))));
}

static Hlo lower_unsqueeze(const HloCall *c) {
    Hlo x = hlo_arg_tensor(c, "self");
    return hlo_insert_axis(x, hlo_arg_axis(c, "dim", hlo_rank(x) + 1));
}

static Hlo lower_squeeze(const HloCall *c) {
    Hlo x = hlo_arg_tensor(c, "self");
    HloList named = hlo_arg(c, "dim") ? hlo_arg_axes(c, "dim", hlo_rank(x)) : hlo_axes(x), gone = HLO_NONE;
    for (int i = 0; i < named.n; i++) {
        HloSize size = x->shape.at[named.at[i]];
        if (size == 1)
            hlo_list_add(&gone, named.at[i]);
        else if (!hlo_is_static(size))
            hlo_size_assert(c->b, hlo_size_less(c->b, 1, size),
                            "an axis is too short: at size 1, squeeze would remove it");
    }
    return hlo_reshape(x, hlo_list_drop(x->shape, gone));
}

static Hlo lower_permute(const HloCall *c) {
    Hlo x = hlo_arg_tensor(c, "self");
    return hlo_transpose(x, hlo_arg_axes(c, "dims", hlo_rank(x)));
}

static Hlo lower_flip(const HloCall *c) {
    Hlo x = hlo_arg_tensor(c, "self");
    return hlo_reverse(x, hlo_arg_axes(c, "dims", hlo_rank(x)));
}

static Hlo lower_expand(const HloCall *c) {
    Hlo x = hlo_arg_tensor(c, "self");
    HloList shape = hlo_arg_sizes(c, "size");
    for (int axis = 0; axis < shape.n; axis++)
        shape.at[axis] = hlo_result_size(
            c, axis, shape.at[axis] == -1 ? x->shape.at[axis - shape.n + hlo_rank(x)] : shape.at[axis]);
    return hlo_broadcast(x, shape);
}

static Hlo lower_broadcast_in_dim(const HloCall *c) {
    return hlo_broadcast_axes(hlo_arg_tensor(c, "a"), hlo_arg_sizes(c, "shape"),
                              hlo_arg_sizes(c, "broadcast_dimensions"));
}

static Hlo lower_repeat(const HloCall *c) {
    Hlo x = hlo_arg_tensor(c, "self");
    HloList repeats = hlo_arg_sizes(c, "repeats"), paired = HLO_NONE, axes = HLO_NONE, shape = HLO_NONE;
    for (int axis = 0; axis < repeats.n; axis++) {
        int own = axis - repeats.n + hlo_rank(x);
        HloSize size = own < 0 ? 1 : x->shape.at[own];
        paired = hlo_list_join(paired, HLO_LIST(repeats.at[axis], size));
        hlo_list_add(&shape, hlo_size_multiply(c->b, repeats.at[axis], size));
        if (own >= 0)
            hlo_list_add(&axes, 2 * axis + 1);
    }
    return hlo_reshape(hlo_broadcast_axes(x, paired, axes), shape);
}

static Hlo lower_cat(const HloCall *c) {
    const GnawArg *tensors = gnaw_arg_sequence(hlo_arg(c, "tensors"));
    Hlo *parts = hlo_tuple(c->b, NULL, (int)gnaw_arg_count(tensors))->items;
    int n = 0;
    for (size_t i = 0; i < gnaw_arg_count(tensors); i++) {
        /* torch skips a tensor of shape [0], whatever the rank of the others. */
        if (!hlo_list_equal(hlo_result_of(c, gnaw_arg_at(tensors, i))->shape, HLO_LIST(0)))
            parts[n++] = hlo_operand(c, gnaw_arg_at(tensors, i), c->dtype);
    }
    return hlo_concatenate(parts, n, hlo_arg_axis(c, "dim", hlo_rank(parts[0])));
}

typedef struct {
    int axis;
    HloSize start, count, step;
} Range;

static HloSize read_bound(const HloCall *c, const char *name, HloSize if_none, HloSize length) {
    HloSize bound = hlo_size_wrap(c->b, hlo_arg_size(c, name, if_none), length);
    return hlo_size_min(c->b, hlo_size_max(c->b, bound, 0), length);
}

static Range read_range(const HloCall *c, Hlo x) {
    HloBuilder *b = c->b;
    Range range = {.axis = hlo_arg_axis(c, "dim", hlo_rank(x)), .step = hlo_arg_size(c, "step", 1)};
    HloSize length = x->shape.at[range.axis];
    range.start = read_bound(c, "start", 0, length);
    HloSize span =
        hlo_size_max(b, hlo_size_subtract(b, read_bound(c, "end", length, length), range.start), 0);
    range.step = hlo_is_static(range.step) ? MIN(range.step, INT32_MAX) : range.step;
    range.count = hlo_size_divide_up(b, span, range.step);
    return range;
}

static Range read_position(const HloCall *c, Hlo x) {
    int axis = hlo_arg_axis(c, "dim", hlo_rank(x));
    return (Range){axis, hlo_size_wrap(c->b, hlo_arg_size(c, "index", 0), x->shape.at[axis]), 1, 1};
}

/* The argument as a position on the axis, if it depends on data; otherwise NULL. */
static Hlo position_from_data(const HloCall *c, const char *name, Hlo x, int axis) {
    Hlo given = hlo_result_of(c, hlo_arg(c, name));
    if (!given || given->denominator)
        return NULL;
    given = hlo_convert(given, c->b->i64);
    return hlo_select(hlo_is(given, "LT", 0), hlo_add(given, hlo_size_like(given, x->shape.at[axis])), given);
}

static Hlo lower_slice(const HloCall *c) {
    Hlo x = hlo_arg_tensor(c, "self");
    int axis = hlo_arg_axis(c, "dim", hlo_rank(x));
    Hlo start = position_from_data(c, "start", x, axis);
    HloList shape;
    if (start && hlo_recorded_shape(c, c->node->value, &shape))
        return hlo_take(
            x, axis, hlo_add(start, hlo_arg_scale(c, "step", hlo_iota(c->b, HLO_LIST(shape.at[axis]), 0))));
    Range range = read_range(c, x);
    HloSize count = hlo_result_size(c, axis, range.count);
    hlo_size_assert_equal(c->b, count, range.count, HLO_TOO_SHORT);
    return hlo_slice(x, axis, range.start, count, range.step);
}

static Hlo lower_select(const HloCall *c) {
    Hlo x = hlo_arg_tensor(c, "self");
    int axis = hlo_arg_axis(c, "dim", hlo_rank(x));
    Hlo position = position_from_data(c, "index", x, axis);
    if (position)
        return hlo_take(x, axis, position);
    Range range = read_position(c, x);
    return hlo_reshape(hlo_slice(x, range.axis, range.start, 1, 1),
                       hlo_list_drop(x->shape, HLO_LIST(range.axis)));
}

static Hlo overwrite(Hlo x, Range range, Hlo part) {
    HloBuilder *b = x->builder;
    if (range.count == 0)
        return x;
    if (range.step != 1) {
        Hlo steps = hlo_iota(b, HLO_LIST(range.count), 0);
        Hlo index =
            hlo_add(hlo_multiply(steps, hlo_size_like(steps, range.step)), hlo_size_like(steps, range.start));
        return hlo_scatter(x, HLO_LIST(range.axis), &index, hlo_move_axis(part, range.axis, 0), NULL);
    }
    Hlo starts[HLO_MAX_RANK];
    for (int axis = 0; axis < hlo_rank(x); axis++)
        starts[axis] = hlo_size_tensor(b, axis == range.axis ? range.start : 0);
    return hlo_op(b, x->dtype, x->shape, "dynamic_update_slice %v, %v, %V", x, part, starts, hlo_rank(x));
}

static Hlo lower_slice_scatter(const HloCall *c) {
    Hlo x = hlo_arg_tensor(c, "self");
    return overwrite(x, read_range(c, x), hlo_arg_cast(c, "src"));
}

static Hlo lower_select_scatter(const HloCall *c) {
    Hlo x = hlo_arg_tensor(c, "self");
    Range range = read_position(c, x);
    return overwrite(x, range, hlo_insert_axis(hlo_arg_cast(c, "src"), range.axis));
}

static Hlo lower_split(const HloCall *c) {
    const GnawArg *sizes = gnaw_arg_sequence(hlo_arg(c, "split_sizes"));
    Hlo x = hlo_arg_tensor(c, "self"), parts = hlo_tuple(c->b, NULL, (int)gnaw_arg_count(sizes));
    int axis = hlo_arg_axis(c, "dim", hlo_rank(x));
    HloSize start = 0;
    for (int i = 0; i < parts->n_items; i++) {
        HloSize count = hlo_size(c, gnaw_arg_at(sizes, i));
        parts->items[i] = hlo_is_used(c, i) ? hlo_slice(x, axis, start, count, 1) : NULL;
        start = hlo_size_add(c->b, start, count);
        /* torch.chunk is traced with a fixed number of parts, and with no guard on it. */
        if (!hlo_is_static(count))
            hlo_size_assert(c->b, hlo_size_less(c->b, -1, count), "an axis is too short for its split");
    }
    return parts;
}

/* torch lists the padding from the last axis on, in pairs. */
static void read_padding(const HloCall *c, const char *name, int rank, HloList *before, HloList *after) {
    HloList padding = hlo_arg_sizes(c, name);
    *before = *after = hlo_list_repeat(0, rank);
    for (int i = 0; i < padding.n; i++)
        (i % 2 ? after : before)->at[rank - 1 - i / 2] = padding.at[i];
}

static Hlo lower_constant_pad(const HloCall *c) {
    Hlo x = hlo_arg_tensor(c, "self");
    HloList before, after;
    read_padding(c, "pad", hlo_rank(x), &before, &after);
    return hlo_pad(x, hlo_arg_cast(c, "value"), before, after, HLO_NONE);
}

static Hlo reflect(Hlo position, Hlo last) {
    return hlo_subtract(last, hlo_unary("abs", hlo_subtract(last, hlo_unary("abs", position))));
}

static Hlo replicate(Hlo position, Hlo last) {
    return hlo_binary("minimum", hlo_binary("maximum", position, hlo_like(position, 0)), last);
}

static Hlo lower_edge_pad(const HloCall *c) {
    HloBuilder *b = c->b;
    Hlo x = hlo_arg_tensor(c, "self");
    HloList before, after;
    read_padding(c, "padding", hlo_rank(x), &before, &after);
    for (int axis = 0; axis < hlo_rank(x); axis++) {
        if (before.at[axis] == 0 && after.at[axis] == 0)
            continue;
        HloSize length = x->shape.at[axis];
        Hlo position = hlo_iota(
            b, HLO_LIST(hlo_size_add(b, length, hlo_size_add(b, before.at[axis], after.at[axis]))), 0);
        position = hlo_subtract(position, hlo_size_like(position, before.at[axis]));
        x = hlo_take(x, axis,
                     c->row->binary(position, hlo_size_like(position, hlo_size_subtract(b, length, 1))));
    }
    return x;
}

const HloOp hlo_shape_ops[] = {
    {"view _unsafe_view", lower_view, .flags = HLO_COMPLEX},
    {"view.dtype", .lower = lower_view_dtype},
    {"unsqueeze", lower_unsqueeze, .flags = HLO_COMPLEX},
    {"squeeze squeeze.dim squeeze.dims", lower_squeeze, .flags = HLO_COMPLEX},
    {"permute", lower_permute, .flags = HLO_COMPLEX},
    {"flip", lower_flip, .flags = HLO_COMPLEX},
    {"expand", lower_expand, .flags = HLO_COMPLEX},
    {"prims.broadcast_in_dim", lower_broadcast_in_dim, .flags = HLO_COMPLEX},
    {"repeat", lower_repeat, .flags = HLO_COMPLEX},
    {"cat", lower_cat, .flags = HLO_COMPLEX},
    {"slice.Tensor", lower_slice, .flags = HLO_COMPLEX},
    {"select.int", lower_select, .flags = HLO_COMPLEX},
    {"slice_scatter", lower_slice_scatter, .flags = HLO_COMPLEX},
    {"select_scatter", lower_select_scatter, .flags = HLO_COMPLEX},
    {"split_with_sizes", lower_split, .flags = HLO_COMPLEX},
    {"constant_pad_nd", lower_constant_pad, .flags = HLO_COMPLEX},
    {"reflection_pad1d reflection_pad2d reflection_pad3d", lower_edge_pad, .flags = HLO_COMPLEX,
     .binary = reflect},
    {"replication_pad1d replication_pad2d replication_pad3d", lower_edge_pad, .flags = HLO_COMPLEX,
     .binary = replicate},
    {0},
};
