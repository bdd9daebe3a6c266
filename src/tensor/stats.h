/* Summary statistics of a tensor, from one pass over its memory. */
#pragma once

#include "tensor/tensor.h"

/* A complex element is two numbers. */
typedef struct {
    double min, max, mean; /* of the finite numbers; NaN if there are none */
    int64_t nans, infs, finite;
} GnawStats;

GnawStats gnaw_tensor_stats(const GnawTensor *tensor);

/* Makes `whole` the statistics of its numbers and those of `part` together. */
void gnaw_stats_merge(GnawStats *whole, const GnawStats *part);

/* Appends "min -1.5  max 2  mean 0.25", then "  nan 3" and "  inf 1" where there are any. */
void gnaw_stats_append(GString *text, const GnawStats *stats);
