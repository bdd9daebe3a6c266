#include "trace/diff.h"
#include "base/interrupt.h"
#include "cli/cli.h"
#include "print/print.h"
#include "trace/difference.h"
#include "trace/print.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

static void append_launches(GString *text, const json_t *result, char **paths) {
    const json_t *a = json_object_get(result, "a"), *b = json_object_get(result, "b");
    gnaw_trace_append_launch(text, a ? a : b);
    if (a && b &&
        !(json_equal(json_object_get(a, "launch"), json_object_get(b, "launch")) &&
          json_equal(json_object_get(a, "kernel"), json_object_get(b, "kernel")))) {
        g_string_append_printf(text, " (in %s ", paths[1]);
        gnaw_trace_append_launch(text, b);
        g_string_append_c(text, ')');
    }
}

static void append_left_out(GString *text, const json_t *left_out) {
    enum { SHOWN = 10 };
    size_t count = json_array_size(left_out);
    for (size_t i = 0; i < MIN(count, SHOWN); i++) {
        gnaw_print_one_line(g_string_append(text, "Not compared: "),
                            json_string_value(json_array_get(left_out, i)));
        g_string_append(text, ".\n");
    }
    if (count > SHOWN)
        g_string_append_printf(text, "Not compared: %zu more, which --json lists.\n", count - SHOWN);
}

static void print_result(const json_t *result, char **paths) {
    const char *outcome = gnaw_trace_text(result, "outcome"), *tensor = gnaw_trace_text(result, "tensor");
    const char *side = paths[g_str_equal(gnaw_trace_text(result, "side"), "b")];
    const json_t *launch = json_object_get(result, json_object_get(result, "a") ? "a" : "b");
    const json_t *left_out = json_object_get(result, "not_compared");
    g_autoptr(GString) text = g_string_new(NULL);
    if (g_str_equal(outcome, "same"))
        g_string_printf(text, "No difference%s. Tensors compared: %" PRId64,
                        json_array_size(left_out) ? " in what was compared" : "",
                        gnaw_json_get_int(result, "compared"));
    else if (g_str_equal(outcome, "outputs"))
        g_string_assign(text, "The first kernel whose inputs agree and whose outputs do not is ");
    else if (g_str_equal(outcome, "inputs"))
        g_string_assign(text, "Only inputs differ, first at ");
    else if (g_str_equal(outcome, "unfinished"))
        g_string_printf(text, "In %s alone a kernel never returned: ", side);
    else if (g_str_equal(outcome, "unpaired"))
        g_string_printf(text, "All that lines up agrees, but only %s has %s%s", side,
                        launch ? "" : "the tensor ", tensor);
    else
        g_string_assign(text, "The files differ");
    if (g_str_equal(outcome, "same") && gnaw_json_get_int(result, "by_statistics"))
        g_string_append_printf(text,
                               ", of which %" PRId64
                               " differ in their bytes, and were not saved, so only their statistics agree",
                               gnaw_json_get_int(result, "by_statistics"));
    if (launch)
        append_launches(text, result, paths);
    g_string_append(text, ".\n");
    if (json_object_get(result, "difference")) {
        g_string_append_printf(text, "In %s, ", *tensor ? tensor : "the tensor");
        gnaw_difference_append(text, json_object_get(result, "difference"));
        g_string_append(text, ".\n");
    }
    gnaw_trace_append_ops(text, json_object_get(launch, "ops"));
    append_left_out(text, left_out);
    fputs(text->str, stdout);
}

/* A tolerance that was not given is NaN. It becomes the value that selects gnaw's own rule. */
static bool settle_tolerance(double *part, const char *option, GError **error) {
    if (*part < 0)
        return gnaw_bad_input(error, "%s must not be negative", option);
    *part = isnan(*part) ? GNAW_OWN_TOLERANCE.rtol : *part;
    return true;
}

static int diff(char **argv, GError **error) {
    GnawTolerance tolerance = {NAN, NAN};
    const GOptionEntry entries[] = {
        {"rtol", 0, 0, G_OPTION_ARG_DOUBLE, &tolerance.rtol,
         "Allow |a - b| <= atol + rtol |b|, instead of what rounding explains", "X"},
        {"atol", 0, 0, G_OPTION_ARG_DOUBLE, &tolerance.atol, "Likewise; --atol 0 asks for equal numbers",
         "X"},
        G_OPTION_ENTRY_NULL,
    };
    g_auto(GStrv) paths = gnaw_cli_parse(&gnaw_command_diff, entries, argv, 2, error);
    if (!paths || !settle_tolerance(&tolerance.rtol, "--rtol", error) ||
        !settle_tolerance(&tolerance.atol, "--atol", error))
        return GNAW_EXIT_BAD_INPUT;
    gnaw_interrupt_exits(GNAW_EXIT_INTERRUPTED);
    g_autoptr(json_t) result = gnaw_diff(paths[0], paths[1], tolerance, error);
    if (!result)
        return GNAW_EXIT_BAD_INPUT;
    if (gnaw_cli.json)
        gnaw_cli_print_json(result);
    else
        print_result(result, paths);
    return g_str_equal(gnaw_trace_text(result, "outcome"), "same") ? GNAW_EXIT_YES : GNAW_EXIT_NO;
}

const GnawCommand gnaw_command_diff = {
    "diff",
    "A B",
    "Find the first kernel at which two traces differ, or compare two tensor files",
    "  gnaw diff good-trace bad-trace\n"
    "  gnaw diff --atol 0 expected.pt actual.npy\n",
    diff,
};
