#include "tensor/stats.h"

#include <float.h>
#include <math.h>

static void any_view_agrees_with_a_plain_loop(void) {
    enum { ROWS = 130, COLUMNS = 97 };
    static float numbers[ROWS * COLUMNS];
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 40; round++) {
        for (int i = 0; i < ROWS * COLUMNS; i++)
            numbers[i] = (float)g_rand_double_range(random, -3, 5);
        for (int i = 0; i < round % 4; i++)
            numbers[g_rand_int_range(random, 0, ROWS * COLUMNS)] = (float[]){NAN, -INFINITY, INFINITY}[i];
        const GnawDtype *dtype = gnaw_dtype_find("float32");
        GnawTensor views[] = {
            {numbers, dtype, 2, {ROWS, COLUMNS}, {COLUMNS, 1}},
            {numbers, dtype, 2, {COLUMNS, ROWS}, {1, COLUMNS}},
            {numbers, dtype, 2, {ROWS, COLUMNS / 2}, {COLUMNS, 2}},
            {numbers, dtype, 3, {ROWS, 3, COLUMNS}, {COLUMNS, 0, 1}},
        };
        const GnawTensor *view = &views[round / 10];
        GnawStats expected = {.min = INFINITY, .max = -INFINITY}, stats = gnaw_tensor_stats(view);
        int64_t count = gnaw_tensor_count(view);
        for (int64_t i = 0; i < count; i++) {
            double x = *(const float *)gnaw_tensor_at(view, i);
            expected.nans += isnan(x) != 0;
            expected.infs += isinf(x) != 0;
            if (isfinite(x))
                expected = (GnawStats){MIN(expected.min, x), MAX(expected.max, x), expected.mean + x,
                                       expected.nans,        expected.infs,        expected.finite + 1};
        }
        g_assert_cmpfloat(stats.min, ==, expected.min);
        g_assert_cmpfloat(stats.max, ==, expected.max);
        g_assert_cmpint(stats.nans, ==, expected.nans);
        g_assert_cmpint(stats.infs, ==, expected.infs);
        g_assert_cmpint(stats.finite, ==, expected.finite);
        g_assert_cmpfloat_with_epsilon(stats.mean, expected.mean / (double)expected.finite, 1e-9);
    }
}

static void expect_text(const char *dtype, const void *data, int64_t count, const char *expected) {
    GnawStats stats = gnaw_tensor_stats(&(GnawTensor){data, gnaw_dtype_find(dtype), 1, {count}, {1}});
    g_autoptr(GString) text = g_string_new(NULL);
    gnaw_stats_append(text, &stats);
    g_assert_cmpstr(text->str, ==, expected);
}

static void edges(void) {
    double huge[32];
    for (size_t i = 0; i < G_N_ELEMENTS(huge); i++)
        huge[i] = -DBL_MAX;
    expect_text("float64", huge, 32, "min -1.79769e+308  max -1.79769e+308  mean -1.79769e+308");
    expect_text("float32", NULL, 0, "min -  max -  mean -");
    expect_text("float32", (float[]){NAN, INFINITY}, 2, "min -  max -  mean -  nan 1  inf 1");
    expect_text("complex64", (float[]){1, -3}, 1, "min -3  max 1  mean -1");
    expect_text("bool", (uint8_t[]){1, 0, 0, 0}, 4, "min 0  max 1  mean 0.25");
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/stats/views", any_view_agrees_with_a_plain_loop);
    g_test_add_func("/stats/edges", edges);
    return g_test_run();
}
