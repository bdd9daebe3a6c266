/* All that gnaw knows about each element type, in one table. */
#pragma once

#include "base/error.h"

typedef enum {
    GNAW_DTYPE_BOOL,
    GNAW_DTYPE_SIGNED,
    GNAW_DTYPE_UNSIGNED, /* also packed and raw bits, which only compare as equal or not */
    GNAW_DTYPE_FLOAT,
    GNAW_DTYPE_COMPLEX,
} GnawDtypeKind;

struct GnawDtype {
    const char *name; /* as in torch, without "torch." */
    GnawDtypeKind kind;
    int size;       /* of one element, in bytes */
    double epsilon; /* the gap between 1 and the next value; 0 for exact types */
    /* Converts `count` numbers that lie `stride` numbers apart. For a complex type a number is one part. */
    void (*read)(const void *from, int64_t stride, int64_t count, double *to);
};

/* Each dtype in turn, and NULL past the last. */
const GnawDtype *gnaw_dtype_at(size_t index);

/* The float type of a complex type's parts; any other type is its own. */
const GnawDtype *gnaw_dtype_part(const GnawDtype *dtype);

/* "f32", or NULL if gnaw knows no such type of StableHLO's. */
const char *gnaw_dtype_in_mlir(const GnawDtype *dtype);

static inline bool gnaw_dtype_is_inexact(const GnawDtype *dtype) {
    return dtype->kind >= GNAW_DTYPE_FLOAT;
}

/* Put before a loop-heavy function to get copies of it for wider vectors, picked at load time. */
#if defined(__x86_64__) && !defined(__clang__) && __GNUC__ >= 12
#define GNAW_VECTORISED __attribute__((target_clones("arch=x86-64-v4", "avx2", "default")))
#elif defined(__x86_64__) && !defined(__clang__)
#define GNAW_VECTORISED __attribute__((target_clones("avx2", "default")))
#else
#define GNAW_VECTORISED
#endif
