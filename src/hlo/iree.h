/* IREE compiles no dynamic_reshape, dynamic_gather or dynamic_pad, no gather by one index, and no
 * reduce_window, if a size is symbolic. It does compile a gather that has an index for every axis. These do
 * what the functions of layout.h and compute.h do, in such ops. */
#pragma once

#include "hlo/builder.h"

Hlo hlo_iree_reshape(Hlo x, HloList shape);
/* The axes of the indices start at `position` in the result. */
Hlo hlo_iree_gather(Hlo x, HloList axes, const Hlo *indices, int position);
/* `shape` is that of the result. */
Hlo hlo_iree_pad(Hlo x, Hlo fill, HloList shape, HloList before, HloList between);
/* It takes quadratic time. */
Hlo hlo_iree_scan(const char *op, Hlo x, int axis);
