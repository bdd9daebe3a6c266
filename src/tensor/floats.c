#include "tensor/floats.h"

#define WIDENER(name, convert)                                                                               \
    GNAW_VECTORISED static void name(const char *from, float *restrict to) {                                 \
        for (size_t i = 0; i < GNAW_RUN; i++) {                                                              \
            uint16_t bits;                                                                                   \
            memcpy(&bits, from + 2 * i, sizeof bits);                                                        \
            to[i] = convert(bits);                                                                           \
        }                                                                                                    \
    }
WIDENER(widen_bfloats, gnaw_float_of_bfloat)
WIDENER(widen_halves_by_bits, gnaw_float_of_half)

#ifdef __x86_64__
#include <immintrin.h>

/* Compilers do not turn a loop into this instruction. */
__attribute__((target("f16c"))) static void widen_halves_by_f16c(const char *from, float *to) {
    for (size_t i = 0; i < GNAW_RUN; i += 8) {
        _mm256_storeu_ps(to + i, _mm256_cvtph_ps(_mm_loadu_si128((const __m128i_u *)(from + 2 * i))));
    }
}

/* Each processor that has AVX2 has F16C. */
#define widen_halves (__builtin_cpu_supports("avx2") ? widen_halves_by_f16c : widen_halves_by_bits)
#else
#define widen_halves widen_halves_by_bits
#endif

const char *gnaw_floats_type(const GnawTensor *tensor) {
    const GnawDtype *dtype = tensor->dtype;
    if (dtype->kind != GNAW_DTYPE_FLOAT || dtype->size == 1 || !gnaw_tensor_is_packed(tensor))
        return NULL;
    return dtype->size == 8 ? "float64" : "float32";
}

GnawRun gnaw_floats_run(const GnawTensor *tensor, int64_t start, float widened[GNAW_RUN]) {
    const char *data = (const char *)tensor->data + start * tensor->dtype->size;
    if (tensor->dtype->size > 2)
        return (GnawRun){data, data, tensor->dtype->size};
    if (g_str_equal(tensor->dtype->name, "float16"))
        widen_halves(data, widened);
    else
        widen_bfloats(data, widened);
    return (GnawRun){widened, data, 2};
}
