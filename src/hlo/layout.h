/* Ops that move elements. Each picks StableHLO's static or dynamic form, and writes nothing if it would
 * change nothing. */
#pragma once

#include "hlo/size.h"

static inline int hlo_rank(Hlo x) {
    return x->shape.n;
}

static inline HloList hlo_axes(Hlo x) {
    return hlo_list_range(0, x->shape.n);
}

/* The broadcast shape. A symbolic size is assumed to equal the other; if not, shape refinement fails. */
HloList hlo_common_shape(HloList first, HloList second);

/* Axis i of `x` becomes axes[i]. */
Hlo hlo_broadcast_axes(Hlo x, HloList shape, HloList axes);
/* Broadcasts as torch does, aligning the trailing axes. */
Hlo hlo_broadcast(Hlo x, HloList shape);

Hlo hlo_reshape(Hlo x, HloList shape);
/* The new axis has size 1. */
Hlo hlo_insert_axis(Hlo x, int axis);
Hlo hlo_transpose(Hlo x, HloList order);
Hlo hlo_move_axis(Hlo x, int from, int to);
Hlo hlo_reverse(Hlo x, HloList axes);
Hlo hlo_concatenate(const Hlo *parts, int n, int axis);

/* `count` elements of an axis, from `start`, `step` apart. They must all exist. */
Hlo hlo_slice(Hlo x, int axis, HloSize start, HloSize count, HloSize step);

/* Padding may be negative. Each list has an item per axis; `between` (interior padding) may be empty. */
Hlo hlo_pad(Hlo x, Hlo fill, HloList before, HloList after, HloList between);

/* The int64 position of each element along an axis. */
Hlo hlo_iota(HloBuilder *b, HloList shape, int axis);

/* x[indices] along `axes`: the result has the indices' common shape, then the other axes of `x`. An index is
 * clamped to its axis. */
Hlo hlo_gather(Hlo x, HloList axes, const Hlo *indices);
/* Indexes a single axis. In the result, the axes of `index` replace that axis. */
Hlo hlo_take(Hlo x, int axis, Hlo index);

/* The inverse of hlo_gather. `combine` is a binary op, or NULL to overwrite. An index out of range is
 * skipped.
 */
Hlo hlo_scatter(Hlo x, HloList axes, const Hlo *indices, Hlo updates, const char *combine);

/* A region that applies a binary op to two scalars, or gives the second if the op is NULL. */
const char *hlo_combiner(HloBuilder *b, const GnawDtype *dtype, const char *op);
