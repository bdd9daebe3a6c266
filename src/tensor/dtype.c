#include "tensor/dtype.h"

#include "tensor/floats.h"

#include <math.h>

static double from_float8(uint8_t bits, int mantissa_bits, int bias) {
    int exponent = (bits & 0x7f) >> mantissa_bits;
    int mantissa = (bits & ((1 << mantissa_bits) - 1)) | (exponent ? 1 << mantissa_bits : 0);
    double value = ldexp(mantissa, MAX(exponent, 1) - bias - mantissa_bits);
    return bits & 0x80 ? -value : value;
}

/* Files put tensors at any address, so elements are fetched with memcpy. */
#define READER(name, type, convert)                                                                          \
    GNAW_VECTORISED static void name(const void *from, int64_t stride, int64_t count, double *restrict to) { \
        type x;                                                                                              \
        if (stride == 1) {                                                                                   \
            for (size_t offset = 0; offset < count * sizeof x; offset += 64)                                 \
                gnaw_prefetch(from, offset);                                                                 \
            for (int64_t i = 0; i < count; i++) {                                                            \
                memcpy(&x, (const char *)from + i * (int64_t)sizeof x, sizeof x);                            \
                to[i] = (double)(convert);                                                                   \
            }                                                                                                \
            return;                                                                                          \
        }                                                                                                    \
        for (int64_t i = 0; i < count; i++) {                                                                \
            memcpy(&x, (const char *)from + i * stride * (int64_t)sizeof x, sizeof x);                       \
            to[i] = (double)(convert);                                                                       \
        }                                                                                                    \
    }

READER(read_bool, uint8_t, x != 0)
READER(read_int8, int8_t, x)
READER(read_int16, int16_t, x)
READER(read_int32, int32_t, x)
READER(read_int64, int64_t, x)
READER(read_uint8, uint8_t, x)
READER(read_uint16, uint16_t, x)
READER(read_uint32, uint32_t, x)
READER(read_uint64, uint64_t, x)
READER(read_float16, uint16_t, gnaw_float_of_half(x))
READER(read_bfloat16, uint16_t, gnaw_float_of_bfloat(x))
READER(read_float32, float, x)
READER(read_float64, double, x)
READER(read_e4m3fn, uint8_t, (x & 0x7f) == 0x7f ? NAN : from_float8(x, 3, 7))
READER(read_e4m3fnuz, uint8_t, x == 0x80 ? NAN : from_float8(x, 3, 8))
READER(read_e5m2, uint8_t, gnaw_float_of_half((uint16_t)(x << 8)))
READER(read_e5m2fnuz, uint8_t, x == 0x80 ? NAN : from_float8(x, 2, 16))
READER(read_e8m0fnu, uint8_t, x == 0xff ? NAN : ldexp(1, x - 127))

static const GnawDtype dtypes[] = {
    {"float32", GNAW_DTYPE_FLOAT, 4, 0x1p-23, read_float32},
    {"float64", GNAW_DTYPE_FLOAT, 8, 0x1p-52, read_float64},
    {"float16", GNAW_DTYPE_FLOAT, 2, 0x1p-10, read_float16},
    {"bfloat16", GNAW_DTYPE_FLOAT, 2, 0x1p-7, read_bfloat16},
    {"bool", GNAW_DTYPE_BOOL, 1, 0, read_bool},
    {"int64", GNAW_DTYPE_SIGNED, 8, 0, read_int64},
    {"int32", GNAW_DTYPE_SIGNED, 4, 0, read_int32},
    {"int16", GNAW_DTYPE_SIGNED, 2, 0, read_int16},
    {"int8", GNAW_DTYPE_SIGNED, 1, 0, read_int8},
    {"uint8", GNAW_DTYPE_UNSIGNED, 1, 0, read_uint8},
    {"uint16", GNAW_DTYPE_UNSIGNED, 2, 0, read_uint16},
    {"uint32", GNAW_DTYPE_UNSIGNED, 4, 0, read_uint32},
    {"uint64", GNAW_DTYPE_UNSIGNED, 8, 0, read_uint64},
    {"complex32", GNAW_DTYPE_COMPLEX, 4, 0x1p-10, read_float16},
    {"complex64", GNAW_DTYPE_COMPLEX, 8, 0x1p-23, read_float32},
    {"complex128", GNAW_DTYPE_COMPLEX, 16, 0x1p-52, read_float64},
    {"float8_e4m3fn", GNAW_DTYPE_FLOAT, 1, 0x1p-3, read_e4m3fn},
    {"float8_e4m3fnuz", GNAW_DTYPE_FLOAT, 1, 0x1p-3, read_e4m3fnuz},
    {"float8_e5m2", GNAW_DTYPE_FLOAT, 1, 0x1p-2, read_e5m2},
    {"float8_e5m2fnuz", GNAW_DTYPE_FLOAT, 1, 0x1p-2, read_e5m2fnuz},
    {"float8_e8m0fnu", GNAW_DTYPE_FLOAT, 1, 1, read_e8m0fnu},
    {"float4_e2m1fn_x2", GNAW_DTYPE_UNSIGNED, 1, 0, read_uint8},
    {"bits8", GNAW_DTYPE_UNSIGNED, 1, 0, read_uint8},
    {"bits16", GNAW_DTYPE_UNSIGNED, 2, 0, read_uint16},
};

const GnawDtype *gnaw_dtype_find(const char *name) {
    for (size_t i = 0; name && i < G_N_ELEMENTS(dtypes); i++)
        if (g_str_equal(dtypes[i].name, name))
            return &dtypes[i];
    return NULL;
}

const GnawDtype *gnaw_dtype_at(size_t index) {
    return index < G_N_ELEMENTS(dtypes) ? &dtypes[index] : NULL;
}

const GnawDtype *gnaw_dtype_part(const GnawDtype *dtype) {
    const GnawDtype *part = dtypes;
    if (dtype->kind != GNAW_DTYPE_COMPLEX)
        return dtype;
    /* Match by epsilon, not by `read`: a function with target_clones can have two addresses. */
    while (part->epsilon != dtype->epsilon)
        part++;
    return part;
}

const char *gnaw_dtype_in_mlir(const GnawDtype *dtype) {
    static const char *const names[][2] = {
        {"float32", "f32"},
        {"int64", "i64"},
        {"bool", "i1"},
        {"float64", "f64"},
        {"float16", "f16"},
        {"bfloat16", "bf16"},
        {"int32", "i32"},
        {"int16", "i16"},
        {"int8", "i8"},
        {"uint8", "ui8"},
        {"uint16", "ui16"},
        {"uint32", "ui32"},
        {"uint64", "ui64"},
        {"complex64", "complex<f32>"},
        {"complex128", "complex<f64>"},
        {"float8_e4m3fn", "f8E4M3FN"},
        {"float8_e5m2", "f8E5M2"},
        {"float8_e4m3fnuz", "f8E4M3FNUZ"},
        {"float8_e5m2fnuz", "f8E5M2FNUZ"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (g_str_equal(dtype->name, names[i][0]))
            return names[i][1];
    return NULL;
}

char *gnaw_dtype_of_mlir(const char *text) {
    for (size_t i = 0; i < G_N_ELEMENTS(dtypes); i++)
        if (g_strcmp0(gnaw_dtype_in_mlir(&dtypes[i]), text) == 0)
            return g_strdup(dtypes[i].name);
    return NULL;
}
