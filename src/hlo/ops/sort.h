/* Sorting, for the ops that are built on it. */
#pragma once

#include "hlo/builder.h"

/* The tuple of the values and their positions. Equal values keep their order. */
Hlo hlo_sort(Hlo x, int axis, bool descending);
