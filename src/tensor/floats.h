/* Fast access to large float tensors. Each loader reads element `i` at any alignment, without a branch, so
 * that a loop that calls it can be vectorised. */
#pragma once

#include "tensor/tensor.h"

#include <string.h>

/* Calls X(dtype, its C type, an integer type of the same width) for float32 and float64. */
#define GNAW_EACH_FLOAT(X) X(float32, float, int32_t) X(float64, double, int64_t)

enum {
    GNAW_RUN = 2048,   /* numbers per chunk: few enough to sum accurately in float */
    GNAW_AHEAD = 4096, /* bytes to prefetch at. A processor's own prefetcher stops at the end of each page. */
};

/* The dtype that gnaw_floats_run gives: float32 (also for 16-bit floats) or float64. NULL if unsupported. */
const char *gnaw_floats_type(const GnawTensor *tensor);

typedef struct {
    const void *numbers;
    const char *source; /* where they lie in the tensor */
    size_t size;        /* of each number there */
} GnawRun;

/* GNAW_RUN numbers from position `start`. 16-bit floats are converted into `widened`; others stay put. */
GnawRun gnaw_floats_run(const GnawTensor *tensor, int64_t start, float widened[GNAW_RUN]);

typedef union {
    uint32_t bits;
    float real;
} GnawFloatBits;

static inline float gnaw_float_of_half(uint16_t half) {
    const uint32_t exponent = 0x7c00 << 13;
    uint32_t moved = (uint32_t)(int16_t)half << 13 & 0x8fffe000; /* each field in its place in a float */
    GnawFloatBits number = {.real = (GnawFloatBits){moved}.real * 0x1p112F};
    number.bits |= -(uint32_t)((moved & exponent) == exponent) & 0x7f800000;
    return number.real;
}

static inline float gnaw_float_of_bfloat(uint16_t bits) {
    return (GnawFloatBits){(uint32_t)bits << 16}.real;
}

#define GNAW_LOADER(dtype, Real, Bits)                                                                       \
    static inline Real gnaw_load_##dtype(const void *data, size_t i) {                                       \
        Real number;                                                                                         \
        memcpy(&number, (const char *)data + i * sizeof number, sizeof number);                              \
        return number;                                                                                       \
    }
GNAW_EACH_FLOAT(GNAW_LOADER)

static inline void gnaw_prefetch(const void *data, size_t offset) {
    __builtin_prefetch((const char *)data + offset + GNAW_AHEAD);
}
