#include "base/file.h"
#include "support.h"
#include "tensor/compare.h"

#include <math.h>

static GnawTensor vector(const char *dtype, const void *data, int64_t count) {
    return (GnawTensor){data, gnaw_dtype_find(dtype), 1, {count}, {1}};
}

static GnawDifference compare_floats(const float *actual, const float *expected, int64_t count) {
    GnawTensor a = vector("float32", actual, count), e = vector("float32", expected, count);
    return gnaw_tensor_compare(&a, &e, NULL, 0, GNAW_OWN_TOLERANCE);
}

static void rounding_is_no_difference(void) {
    g_assert_cmpint(
        compare_floats((float[]){1.00001F, 0, NAN, -INFINITY}, (float[]){1, 1e-6F, NAN, -INFINITY}, 4)
            .outcome,
        ==, GNAW_SAME);
}

static void a_shared_infinity_hides_nothing(void) {
    GnawDifference difference = compare_floats((float[]){-INFINITY, 101, 2}, (float[]){-INFINITY, 1, 2}, 3);
    g_assert_cmpint(difference.wrong, ==, 1);
    g_assert_cmpint(difference.worst, ==, 1);
    g_assert_cmpfloat(difference.actual, ==, 101);
}

static void special_and_small_values_count(void) {
    g_assert_cmpint(compare_floats((float[]){0, 0}, (float[]){1e-4F, -1e-4F}, 2).wrong, ==, 2);
    g_assert_cmpint(compare_floats((float[]){0, NAN, INFINITY}, (float[]){NAN, 0, -INFINITY}, 3).wrong, ==,
                    3);
}

static void one_element_in_a_million_is_found(void) {
    enum { COUNT = 1 << 20, ONE = 0x3f80, FOUR = 0x4080 };
    g_autofree uint16_t *expected = g_new(uint16_t, COUNT);
    for (int i = 0; i < COUNT; i++)
        expected[i] = ONE;
    g_autofree uint16_t *actual = g_memdup2(expected, COUNT * sizeof *expected);
    actual[COUNT - 3] = FOUR;
    GnawTensor a = vector("bfloat16", actual, COUNT), e = vector("bfloat16", expected, COUNT);
    g_assert_cmpint(gnaw_tensor_compare(&a, &e, NULL, 0, GNAW_OWN_TOLERANCE).worst, ==, COUNT - 3);
}

static void witnesses_excuse_what_rounding_explains(void) {
    GnawTensor actual = vector("float32", (float[]){1.05F, 5}, 2),
               eager = vector("float32", (float[]){1, 5}, 2);
    GnawTensor exact = vector("float64", (double[]){1, 5}, 2),
               noisy = vector("float64", (double[]){1, 5.01}, 2);
    GnawTensor undefined = vector("float64", (double[]){NAN, 5}, 2);
    g_assert_cmpint(gnaw_tensor_compare(&actual, &eager, &exact, 1, GNAW_OWN_TOLERANCE).wrong, ==, 1);
    g_assert_cmpint(gnaw_tensor_compare(&actual, &eager, &noisy, 1, GNAW_OWN_TOLERANCE).wrong, ==, 0);
    g_assert_cmpint(
        gnaw_tensor_compare(&actual, &eager, (GnawTensor[]){exact, undefined}, 2, GNAW_OWN_TOLERANCE).wrong,
        ==, 0);
    g_assert_cmpint(gnaw_tensor_compare(&actual, &eager, &noisy, 1, (GnawTolerance){0.01, -1}).wrong, ==, 1);
    g_assert_cmpint(gnaw_tensor_compare(&actual, &eager, NULL, 0, (GnawTolerance){-1, 0.1}).wrong, ==, 0);
}

static void integers_are_exact(void) {
    GnawTensor a = vector("int64", (int64_t[]){INT64_MAX, 3}, 2),
               e = vector("int64", (int64_t[]){INT64_MAX - 1, 4}, 2);
    GnawTensor tie = vector("int64", (int64_t[]){INT64_MAX - 1, 3}, 2);
    g_assert_cmpint(gnaw_tensor_compare(&a, &e, NULL, 0, GNAW_OWN_TOLERANCE).wrong, ==, 2);
    g_assert_cmpint(gnaw_tensor_compare(&a, &e, &tie, 1, GNAW_OWN_TOLERANCE).wrong, ==, 1);
}

static void dtype_and_shape_are_compared(void) {
    static const float zeros[4];
    GnawTensor base = vector("float32", zeros, 4), ints = vector("int32", zeros, 4),
               short_one = vector("float32", zeros, 3);
    g_assert_cmpint(gnaw_tensor_compare(&ints, &base, NULL, 0, GNAW_OWN_TOLERANCE).outcome, ==,
                    GNAW_OTHER_DTYPE);
    g_assert_cmpint(gnaw_tensor_compare(&short_one, &base, NULL, 0, GNAW_OWN_TOLERANCE).outcome, ==,
                    GNAW_OTHER_SHAPE);
}

static void any_strides_equal_their_packed_copy(void) {
    static const char *const names[] = {"int8",      "int64",         "float16", "float32",
                                        "complex64", "float8_e4m3fn", "bool"};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    static uint8_t memory[8 * 1024];
    for (size_t i = 0; i < sizeof memory; i++)
        memory[i] = g_rand_int_range(random, 0, 4) * 20;
    for (int round = 0; round < 500; round++) {
        GnawTensor strided = {.data = memory + 1,
                              .dtype = gnaw_dtype_find(names[round % G_N_ELEMENTS(names)]),
                              .rank = round % 5};
        for (int axis = 0; axis < strided.rank; axis++) {
            strided.shape[axis] = g_rand_int_range(random, 1, 7);
            strided.stride[axis] = g_rand_int_range(random, 0, 30);
        }
        g_autoptr(GBytes) bytes = gnaw_tensor_gather(&strided);
        GnawTensor packed = strided;
        packed.data = g_bytes_get_data(bytes, NULL);
        gnaw_tensor_pack(&packed);
        GnawTolerance exact = {0, 0};
        g_assert_cmpint(gnaw_tensor_compare(&strided, &packed, NULL, 0, exact).outcome, ==, GNAW_SAME);
        int position = g_rand_int_range(random, 0, (int)gnaw_tensor_count(&packed));
        uint8_t *top = (uint8_t *)gnaw_tensor_at(&packed, position) + packed.dtype->size - 1;
        *top = *top ? 0 : 0x41;
        GnawDifference difference = gnaw_tensor_compare(&strided, &packed, NULL, 0, exact);
        g_assert_cmpint(difference.wrong, ==, 1);
        g_assert_cmpint(difference.worst, ==, position);
    }
}

static void nudging_spares_exact_numbers_and_ties(void) {
    double up[] = {0, 3, 0.1, 0.1, INFINITY}, down[G_N_ELEMENTS(up)];
    memcpy(down, up, sizeof up);
    gnaw_tensor_nudge(up, G_N_ELEMENTS(up), gnaw_dtype_find("bfloat16"), 1, 0);
    gnaw_tensor_nudge(down, G_N_ELEMENTS(up), gnaw_dtype_find("bfloat16"), 1, 1);
    g_assert_true(up[0] == 0 && up[1] == 3 && up[2] == up[3] && isinf(up[4]));
    g_assert_cmpfloat((up[2] - 0.1) * (down[2] - 0.1), <, 0);
}

static void the_store_names_corrupt_and_missing_tensors(void) {
    const char *store = test_folder();
    g_autoptr(GError) error = NULL;
    char hash[GNAW_HASH_SIZE], again[GNAW_HASH_SIZE];
    g_assert_true(gnaw_store_put(store, "bytes", 5, hash, NULL) &&
                  gnaw_store_put(store, "bytes", 5, again, NULL));
    g_assert_cmpuint(gnaw_store_size(store), ==, 5);
    g_autofree char *path = g_build_filename(store, hash, NULL);
    g_assert_true(gnaw_file_write_text(path, "bites", NULL));
    g_assert_null(gnaw_store_map(store, hash, &error));
    test_expect_bad_input(&error, "corrupt");
    gnaw_file_remove_tree(path);
    g_assert_null(gnaw_store_map(store, hash, &error));
    test_expect_bad_input(&error, hash);
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/compare/rounding", rounding_is_no_difference);
    g_test_add_func("/compare/shared-infinity", a_shared_infinity_hides_nothing);
    g_test_add_func("/compare/special-values", special_and_small_values_count);
    g_test_add_func("/compare/one-element", one_element_in_a_million_is_found);
    g_test_add_func("/compare/witnesses", witnesses_excuse_what_rounding_explains);
    g_test_add_func("/compare/integers", integers_are_exact);
    g_test_add_func("/compare/types", dtype_and_shape_are_compared);
    g_test_add_func("/compare/strides", any_strides_equal_their_packed_copy);
    g_test_add_func("/compare/nudge", nudging_spares_exact_numbers_and_ties);
    g_test_add_func("/store/integrity", the_store_names_corrupt_and_missing_tensors);
    return g_test_run();
}
