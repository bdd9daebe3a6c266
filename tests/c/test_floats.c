/* The loops over large packed floats, beside the plain ones that a view with gaps gets. */
#include "tensor/compare.h"
#include "tensor/floats.h"
#include "tensor/stats.h"

#include <math.h>

enum { COUNT = 17000 };

static void every_half_is_converted(void) {
    static uint16_t all[1 << 16];
    static float widened[1 << 16];
    for (int bits = 0; bits < 1 << 16; bits++)
        all[bits] = bits;
    for (int start = 0; start < 1 << 16; start += GNAW_RUN)
        gnaw_floats_run(&(GnawTensor){all, gnaw_dtype_find("float16"), 1, {1 << 16}, {1}}, start,
                        widened + start);
    for (int bits = 0; bits < 1 << 16; bits++) {
        int exponent = bits >> 10 & 31, fraction = bits & 1023;
        double size = exponent == 31 ? (fraction ? NAN : INFINITY)
                                     : ldexp(fraction + (exponent ? 1024 : 0), MAX(exponent, 1) - 25);
        float converted = gnaw_float_of_half(bits);
        g_assert_true(isnan(size) ? isnan(converted) : fabsf(converted) == size);
        g_assert_true(isnan(size) ? isnan(widened[bits]) : widened[bits] == converted);
        g_assert_cmpint(signbit(converted) != 0, ==, bits >> 15);
    }
}

/* The top 16 bits of a number; those below stay 0. */
typedef struct {
    const char *dtype;
    uint16_t one, infinity;
} Kind;

static const Kind kinds[] = {{"float16", 0x3c00, 0x7c00},
                             {"bfloat16", 0x3f80, 0x7f80},
                             {"float32", 0x3f80, 0x7f80},
                             {"float64", 0x3ff0, 0x7ff0}};

/* The same numbers twice, both at odd addresses. */
typedef struct {
    GnawTensor packed, spaced;
    char memory[1 + sizeof(double) * 3 * COUNT];
} Twins;

static void set(Twins *twins, int position, uint16_t top) {
    int below = twins->packed.dtype->size - (int)sizeof top;
    memcpy((char *)gnaw_tensor_at(&twins->packed, position) + below, &top, sizeof top);
    memcpy((char *)gnaw_tensor_at(&twins->spaced, position) + below, &top, sizeof top);
}

static Twins *new_twins(const Kind *kind, guint seed) {
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    Twins *twins = g_new0(Twins, 1);
    twins->packed = (GnawTensor){twins->memory + 1, gnaw_dtype_find(kind->dtype), 1, {COUNT}, {1}};
    twins->spaced =
        (GnawTensor){twins->memory + 1 + sizeof(double) * COUNT, twins->packed.dtype, 1, {COUNT}, {2}};
    for (int i = 0; i < COUNT; i++)
        set(twins, i, kind->one + g_rand_int_range(random, -40, 40) + (i % 3 ? 0 : 0x8000));
    for (guint i = 0; i < seed % 4; i++)
        set(twins, g_rand_int_range(random, 0, COUNT),
            (uint16_t[]){kind->infinity | 0x8000, 0x7fff, kind->infinity}[i]);
    return twins;
}

static void statistics_agree(void) {
    for (guint seed = 0; seed < 32; seed++) {
        g_autofree Twins *twins = new_twins(&kinds[seed / 8], seed);
        GnawStats fast = gnaw_tensor_stats(&twins->packed), plain = gnaw_tensor_stats(&twins->spaced);
        g_assert_true(fast.min == plain.min && fast.max == plain.max);
        g_assert_true(fast.nans == plain.nans && fast.infs == plain.infs &&
                      fast.nans + fast.infs == seed % 4);
        g_assert_cmpfloat_with_epsilon(fast.mean, plain.mean, 1e-12);
    }
}

static void one_wrong_number_is_found_anywhere(void) {
    g_autoptr(GRand) random = g_rand_new_with_seed(0);
    for (guint seed = 0; seed < 64; seed++) {
        const Kind *kind = &kinds[seed / 16];
        g_autofree Twins *actual = new_twins(kind, seed), *expected = new_twins(kind, seed);
        int position = g_rand_int_range(random, 0, COUNT);
        g_assert_cmpint(
            gnaw_tensor_compare(&actual->packed, &expected->packed, NULL, 0, GNAW_OWN_TOLERANCE).outcome, ==,
            GNAW_SAME);
        const uint16_t wrong[][2] = {{0, kind->one},
                                     {0xffff, kind->one},
                                     {kind->one, kind->infinity},
                                     {kind->infinity | 0x8000, kind->infinity}};
        set(actual, position, wrong[seed / 4 % 4][0]);
        set(expected, position, wrong[seed / 4 % 4][1]);
        GnawDifference found =
            gnaw_tensor_compare(&actual->packed, &expected->packed, NULL, 0, GNAW_OWN_TOLERANCE);
        g_assert_true(found.wrong == 1 && found.worst == position);
    }
}

static void a_given_tolerance_is_exact(void) {
    g_autofree Twins *actual = new_twins(&kinds[2], 0), *expected = new_twins(&kinds[2], 0);
    set(actual, 5, 0x3fc0); /* 1.5 */
    set(expected, 5, kinds[2].one);
    const GnawTolerance tolerances[] = {{0.5, 0}, {0, 0.5}, {0.5 - 1e-12, 0}, {0, 0.5 - 1e-12}};
    for (size_t i = 0; i < G_N_ELEMENTS(tolerances); i++)
        g_assert_cmpint(gnaw_tensor_compare(&actual->packed, &expected->packed, NULL, 0, tolerances[i]).wrong,
                        ==, i / 2);
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/floats/halves", every_half_is_converted);
    g_test_add_func("/floats/statistics", statistics_agree);
    g_test_add_func("/floats/one-wrong", one_wrong_number_is_found_anywhere);
    g_test_add_func("/floats/tolerance", a_given_tolerance_is_exact);
    return g_test_run();
}
