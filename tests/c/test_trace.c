#include "base/file.h"
#include "support.h"
#include "trace/diff.h"
#include "trace/measure.h"
#include "trace/recorder.h"
#include "trace/trace.h"

#include <math.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

/* A launch that reads {1, in} and writes {1, out}. An `out` of -1 kills the process instead. */
typedef struct {
    const char *op;
    float in, out;
} Step;

static void add_tensors(GnawLaunch *launch, float in, float out) {
    float numbers[2][2] = {{1, in}, {1, out}};
    for (int i = 0; i < 2 && gnaw_launch_wants_tensors(launch); i++)
        gnaw_launch_add(launch, &(GnawTensor){numbers[i], gnaw_dtype_find("float32"), 1, {2}, {1}},
                        sizeof numbers[i], "cpu");
}

static void launch_step(const Step *step) {
    g_autoptr(json_t) site =
        test_json("{'format': 1, 'kernel': 'fused_%s', 'ops': [{'target': '%s'}], 'tensors': "
                  "[{'name': 'arg0', 'role': 'in'}, {'name': 'buf0', 'role': 'out'}]}",
                  step->op, step->op);
    g_autofree char *text = gnaw_json_text(site);
    g_autofree char *encoded = g_base64_encode((const guchar *)text, strlen(text));
    GnawLaunch *launch = gnaw_launch_begin(encoded);
    if (!launch)
        return;
    /* What an output holds beforehand must never count. */
    add_tensors(launch, step->in, (float)getpid());
    gnaw_launch_start(launch);
    if (step->out == -1)
        raise(SIGKILL);
    add_tensors(launch, step->in, step->out);
    gnaw_launch_end(launch, NULL);
}

/* A process has one recorder, so each trace takes a child. `steps` ends with one that has no op. */
static const char *record(const char *options, const Step *steps) {
    const char *folder = test_folder();
    pid_t child = fork();
    if (child == 0) {
        g_setenv("GNAW_TRACE", g_strdup_printf("%s -o '%s'", options, folder), TRUE);
        for (; steps->op; steps++)
            launch_step(steps);
        _exit(0);
    }
    g_assert_cmpint(waitpid(child, NULL, 0), ==, child);
    return folder;
}
#define RECORD(options, ...) record(options, (Step[]){__VA_ARGS__, {0}})

/* Asserts that `found` has all that `parts` has. */
static void expect_parts(const json_t *found, json_t *parts) {
    g_autoptr(json_t) merged = json_deep_copy(found);
    json_object_update_recursive(merged, parts);
    g_autofree char *actual = gnaw_json_text(found), *expected = gnaw_json_text(merged);
    g_assert_cmpstr(actual, ==, expected);
    json_decref(parts);
}

static void expect_diff(const char *a, const char *b, const char *parts) {
    GError *error = NULL;
    g_autoptr(json_t) found = gnaw_diff(a, b, GNAW_OWN_TOLERANCE, &error);
    g_assert_no_error(error);
    expect_parts(found, test_json("%s", parts));
}

static void expect_summary(const char *folder, const char *parts) {
    g_autoptr(GnawTrace) trace = gnaw_trace_read(folder, false, NULL);
    g_autoptr(json_t) summary = gnaw_trace_summarise(trace);
    expect_parts(summary, test_json("%s", parts));
}

static void diff_names_the_kernel_at_fault(void) {
    const char *good = RECORD("", {"sin", 2, 3}, {"cos", 3, 4}, {"exp", 4, 5});
    expect_diff(good, RECORD("", {"sin", 2, 3}, {"cos", 3, 4.000001F}, {"exp", 4.000001F, 5}),
                "{'outcome': 'same', 'compared': 9}");
    expect_diff(good, RECORD("", {"sin", 2, 3}, {"cos", 3, 7}, {"exp", 7, 8}),
                "{'outcome': 'outputs', 'a': {'launch': 1}, 'tensor': 'buf0', "
                "'difference': {'wrong': 1, 'index': [1], 'values': ['4.0', '7.0']}}");
    expect_diff(good, RECORD("", {"sin", 9, 8}, {"cos", 8, 7}, {"exp", 7, 6}),
                "{'outcome': 'inputs', 'a': {'launch': 0}, 'tensor': 'arg0'}");
    expect_diff(good, RECORD("", {"sin", 9, 8}, {"cos", 8, 7}, {"exp", 4, NAN}),
                "{'outcome': 'outputs', 'a': {'launch': 2}}");
    expect_diff(good, RECORD("", {"sin", 2, 3}, {"cos", 3, -1}),
                "{'outcome': 'unfinished', 'side': 'b', 'b': {'kernel': 'fused_cos'}}");
    expect_diff(good, RECORD("--max-bytes 0", {"sin", 2, 3}, {"cos", 3, 7}),
                "{'outcome': 'outputs', 'a': {'launch': 1}, 'difference': {'statistic': 'max'}}");
}

static void diff_lines_up_other_launches(void) {
    const char *good = RECORD("", {"sin", 2, 3}, {"cos", 3, 4});
    expect_diff(good, RECORD("", {"copy", 2, 2}, {"sin", 2, 3}, {"cos", 3, 7}),
                "{'outcome': 'outputs', 'a': {'launch': 1}, 'b': {'launch': 2}}");
    expect_diff(good, RECORD("", {"copy", 2, 2}, {"sin", 2, 3}, {"cos", 3, 4}),
                "{'outcome': 'unpaired', 'side': 'b', 'b': {'kernel': 'fused_copy'}}");
    const char *filtered = RECORD("--kernels *cos", {"sin", 2, 3}, {"cos", 3, 4});
    g_autoptr(json_t) found = gnaw_diff(good, filtered, GNAW_OWN_TOLERANCE, NULL);
    g_autofree char *left_out = gnaw_json_text(json_object_get(found, "not_compared"));
    g_assert_true(g_pattern_match_simple(
        "*1 launch that only * has, from launch 0*filtered out of * by --kernels ?cos*", left_out));
    expect_diff(good, filtered, "{'outcome': 'same', 'compared': 3}");
    GError *error = NULL;
    g_assert_null(gnaw_diff(good, test_folder(), GNAW_OWN_TOLERANCE, &error));
    test_expect_bad_input(&error, "holds neither");
}

static void a_nan_is_made_only_once(void) {
    expect_summary(RECORD("", {"sin", NAN, NAN}, {"log", 2, NAN}, {"cos", 2, NAN}),
                   "{'launches': 3, 'first_nan': {'kernel': 'fused_log'}}");
    expect_summary(RECORD("--stop-at-nan", {"sin", 2, 3}, {"log", 2, NAN}, {"cos", 2, 3}), "{'launches': 2}");
}

static void an_index_may_be_cut_anywhere(void) {
    const char *folder = RECORD("", {"sin", 2, 3}, {"cos", 3, -1});
    expect_summary(folder, "{'launches': 2, 'unfinished': {'kernel': 'fused_cos'}}");
    g_autofree char *path = g_build_filename(folder, GNAW_TRACE_INDEX, NULL), *text = NULL;
    gsize size;
    g_assert_true(g_file_get_contents(path, &text, &size, NULL));
    for (size_t launches = 2; size > strcspn(text, "\n"); size--) {
        g_assert_cmpint(truncate(path, (off_t)size), ==, 0);
        g_autoptr(GnawTrace) trace = gnaw_trace_read(folder, true, NULL);
        g_assert_nonnull(trace);
        g_assert_cmpuint(launches - json_array_size(trace->launches), <=, 1);
        launches = json_array_size(trace->launches);
    }
}

static void a_bad_index_is_refused(void) {
    static const char *const cases[][2] = {
        {"", "no whole line"},
        {"{\"format\": 2}\n", "its format is 2"},
        {"{\"format\": 1}\n{\"launch\": 0, \"after\": []}\n", "line 2"},
        {"{\"format\": 1}\r\nnonsense\r\n", "line 2"},
    };
    const char *folder = test_folder();
    g_autofree char *path = g_build_filename(folder, GNAW_TRACE_INDEX, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        GError *error = NULL;
        g_assert_true(gnaw_file_write_text(path, cases[i][0], NULL));
        g_assert_null(gnaw_trace_read(folder, true, &error));
        test_expect_bad_input(&error, cases[i][1]);
    }
}

static void a_large_tensor_is_measured_whole(void) {
    enum { ROWS = 1001, COLUMNS = 503, COUNT = ROWS * COLUMNS, NANS = 200000 };
    g_autofree float *numbers = g_new(float, COUNT);
    for (int i = 0; i < COUNT; i++)
        numbers[i] = i < NANS ? NAN : i == COUNT - 1 ? INFINITY : (float)i;
    GnawTensor tensor = {numbers, gnaw_dtype_find("float32"), 2, {COLUMNS, ROWS}, {1, COLUMNS}};
    g_autoptr(json_t) record = gnaw_trace_measure(&tensor);
    expect_parts(record,
                 test_json("{'nans': %d, 'infs': 1, 'min': %d.0, 'max': %d.0}", NANS, NANS, COUNT - 2));
    g_assert_cmpfloat_with_epsilon(gnaw_json_get_number(record, "mean"), (NANS + COUNT - 2) / 2.0, 1e-6);

    char hashes[2][GNAW_HASH_SIZE];
    gnaw_trace_hash(&tensor, hashes[0]);
    for (int i = COUNT - 1; i >= 0; i -= 50000) {
        numbers[i] = -1;
        gnaw_trace_hash(&tensor, hashes[1]);
        g_assert_cmpstr(hashes[0], !=, hashes[1]);
        memcpy(hashes[0], hashes[1], GNAW_HASH_SIZE);
    }
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/trace/diff", diff_names_the_kernel_at_fault);
    g_test_add_func("/trace/pairing", diff_lines_up_other_launches);
    g_test_add_func("/trace/nan", a_nan_is_made_only_once);
    g_test_add_func("/trace/cut", an_index_may_be_cut_anywhere);
    g_test_add_func("/trace/bad", a_bad_index_is_refused);
    g_test_add_func("/trace/large", a_large_tensor_is_measured_whole);
    return g_test_run();
}
