/* The float types of large tensors, for loops that run at the speed of memory. Each loader gives number `i`
 * of data at any alignment, without a branch, so that a loop over it becomes vectors. */
#pragma once

#include <stdint.h>
#include <string.h>

/* Calls X(dtype, the type that holds it, an integer as wide as that) for each. */
#define GNAW_EACH_FLOAT(X)                                                                                   \
    X(float32, float, int32_t)                                                                               \
    X(float64, double, int64_t) X(bfloat16, float, int32_t) X(float16, float, int32_t)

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

#define GNAW_LOADER(dtype, Real, Stored, convert)                                                            \
    static inline Real gnaw_load_##dtype(const void *data, size_t i) {                                       \
        Stored stored;                                                                                       \
        memcpy(&stored, (const char *)data + i * sizeof stored, sizeof stored);                              \
        return convert(stored);                                                                              \
    }

GNAW_LOADER(float32, float, float, )
GNAW_LOADER(float64, double, double, )
GNAW_LOADER(bfloat16, float, uint16_t, gnaw_float_of_bfloat)
GNAW_LOADER(float16, float, uint16_t, gnaw_float_of_half)
