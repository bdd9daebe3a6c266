/* Arithmetic on sizes. A symbolic size becomes integer ops on the sizes of the function's arguments, which
 * shape refinement folds. Each is emitted once, at the function's start, and only if a tensor op needs it. */
#pragma once

#include "hlo/builder.h"

/* The size of an axis of one of the function's arguments. */
HloSize hlo_size_of(Hlo argument, int axis);
/* Stands in for a size that could not be lowered. */
HloSize hlo_size_unknown(HloBuilder *b);

HloSize hlo_size_add(HloBuilder *b, HloSize x, HloSize y);
HloSize hlo_size_subtract(HloBuilder *b, HloSize x, HloSize y);
HloSize hlo_size_multiply(HloBuilder *b, HloSize x, HloSize y);
HloSize hlo_size_min(HloBuilder *b, HloSize x, HloSize y);
HloSize hlo_size_max(HloBuilder *b, HloSize x, HloSize y);
/* Python's // and %, and a division that rounds up. */
HloSize hlo_size_divide(HloBuilder *b, HloSize x, HloSize y);
HloSize hlo_size_modulo(HloBuilder *b, HloSize x, HloSize y);
HloSize hlo_size_divide_up(HloBuilder *b, HloSize x, HloSize y);
/* 1 if x < y, otherwise 0. */
HloSize hlo_size_less(HloBuilder *b, HloSize x, HloSize y);
HloSize hlo_size_product(HloBuilder *b, HloList sizes);
/* A position that counts from the end of an axis if it is negative. */
HloSize hlo_size_wrap(HloBuilder *b, HloSize position, HloSize length);

/* As a tensor<i64>, and as a tensor<Nxi64>. */
Hlo hlo_size_tensor(HloBuilder *b, HloSize size);
Hlo hlo_shape_tensor(HloBuilder *b, HloList sizes);

/* Makes shape refinement fail with this message unless `condition` is true. */
void hlo_size_assert(HloBuilder *b, HloSize condition, const char *message);
void hlo_size_assert_equal(HloBuilder *b, HloSize x, HloSize y, const char *message);
