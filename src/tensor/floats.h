/* The float types of large tensors, for loops that run at the speed of memory. Each loader gives number `i`
 * of data at any alignment, without a branch, so that a loop over it becomes vectors. */
#pragma once

#include "tensor/tensor.h"

#include <string.h>

/* Calls X(dtype, the type that holds it, an integer as wide as that) for each. */
#define GNAW_EACH_FLOAT(X) X(float32, float, int32_t) X(float64, double, int64_t)

enum {
    GNAW_RUN = 2048,   /* numbers that a loop takes at once: few enough for sums in float */
    GNAW_AHEAD = 4096, /* bytes to prefetch at. A processor's own prefetcher stops at the end of each page. */
};

/* Which of the two types a packed tensor's runs have: 16-bit floats become float32. NULL for neither. */
const char *gnaw_floats_type(const GnawTensor *tensor);

typedef struct {
    const void *numbers;
    const char *source; /* where they lie in the tensor */
    size_t size;        /* of each number there */
} GnawRun;

/* GNAW_RUN numbers from position `start`, where they lie or in `widened`. */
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
