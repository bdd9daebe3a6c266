/* The rounding that a GPU's libraries may add to that of an op's dtype. python/gnaw/judge/wide.py mirrors the
 * structs. */
#pragma once

#include "tensor/dtype.h"

/* What torch's flags allow. */
typedef struct {
    bool matmul_tf32, convolution_tf32, rnn_tf32;
    bool float16_reduction, bfloat16_reduction; /* partial sums in 16 bits */
    bool float16_accumulation;                  /* all sums in 16 bits */
} GnawGpuFlags;

typedef struct {
    const GnawDtype *operands; /* has the precision that the op's operands are cut to; NULL if they are not */
    double times;              /* the error of its result, in roundings of that type or else of its own */
} GnawRounding;

/* For an op of this target whose result has this dtype. */
GnawRounding gnaw_gpu_rounding(const char *target, const GnawDtype *dtype, const GnawGpuFlags *flags);
