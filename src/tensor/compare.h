/* Telling a wrong result from rounding; docs/judging.md gives the rule. python/gnaw/judge/compare.py mirrors
 * the structs. */
#pragma once

#include "tensor/tensor.h"

/* How many nudged float64 runs must fail to explain a difference before it counts. */
enum { GNAW_PROBES = 4 };

/* With either part at 0 or above, |actual - expected| <= atol + rtol |expected| replaces gnaw's own rule. */
typedef struct {
    double rtol, atol;
} GnawTolerance;

#define GNAW_OWN_TOLERANCE ((GnawTolerance){-1, -1})

typedef enum {
    GNAW_SAME,
    GNAW_OTHER_DTYPE,
    GNAW_OTHER_SHAPE,
    GNAW_OTHER_VALUES,
} GnawOutcome;

typedef struct {
    GnawOutcome outcome;
    bool final;              /* no further witness could excuse the difference */
    int64_t wrong;           /* how many numbers are; a complex element is two */
    int64_t worst;           /* the row-major position of the element that is furthest off */
    double actual, expected; /* the numbers there */
    GnawTolerance allowed;   /* a plain tolerance against `expected` that a healthy result stays within */
} GnawDifference;

/* Compares `actual` with `expected`. `witnesses` are other runs of the same graph that show how far rounding
 * can move it: none, or a float64 run followed by up to GNAW_PROBES nudged ones. A witness of another shape
 * is ignored. More witnesses never turn GNAW_SAME into a difference. */
GnawDifference gnaw_tensor_compare(const GnawTensor *actual, const GnawTensor *expected,
                                   const GnawTensor *witnesses, int n_witnesses, GnawTolerance tolerance);

/* The relative error that gnaw's own rule allows a type, before any witness speaks. */
double gnaw_dtype_tolerance(const GnawDtype *dtype);

/* Moves each number of a float64 result that `rounded_to` cannot hold exactly by about `times` its rounding
 * error, in a direction that depends on the number and on `probe` (from 0). Equal numbers stay equal. */
void gnaw_tensor_nudge(double *numbers, int64_t count, const GnawDtype *rounded_to, double times, int probe);
