#include "oracle/finding.h"

#include "base/text.h"
#include "print/print.h"

bool gnaw_stack_is_early(const json_t *frames) {
    size_t index;
    json_t *frame;
    json_array_foreach (frames, index, frame)
        if (g_regex_match_simple(
                "/(async_compile|codecache|cpp_builder|compile_tasks|select_algorithm)\\.py$",
                gnaw_json_get_string(frame, "file"), 0, 0))
            return false;
    return json_array_size(frames) > 0;
}

/* The start of a message, without the names and numbers that change with the graph. */
static char *gist_of(const char *message) {
    const char *diagnostic = strstr(message, " error: ");
    const char *start = diagnostic ? diagnostic + strlen(" error: ") : message;
    char *gist = g_strndup(start, strcspn(start, "\n;([{<"));
    gist = gnaw_text_replace(gist, "\\S*/\\S*", "PATH");
    gist = gnaw_text_replace(gist, "-?\\d+", "N");
    return g_strstrip(gnaw_text_replace(gist, "(?<=^.{60}).*", ""));
}

/* Dynamo raises many errors from a few places, and hides those from the traceback. */
static char *signature_of_whole_call(const json_t *exception, const json_t *frame) {
    const char *file = gnaw_json_get_string(frame, "file");
    g_autofree char *gist = gist_of(gnaw_json_get_string(exception, "message"));
    bool has_place = file && g_regex_match_simple("/torch/(?!.*/(eval_frame|exc)\\.py$)", file, 0, 0);
    return g_strdup_printf("%s%s%s%s%s", gnaw_json_get_string(exception, "type"), has_place ? " in " : "",
                           has_place ? gnaw_json_get_string(frame, "function") : "", *gist ? ": " : "", gist);
}

static char *signature_of(const json_t *exception, const json_t *frame) {
    const char *type = gnaw_json_get_string(exception, "type");
    if (!frame || g_str_equal(type, "RecursionError"))
        return g_strdup(type);
    const char *function = gnaw_json_get_string(frame, "function");
    g_autofree char *file = g_path_get_basename(gnaw_json_get_string(frame, "file"));
    /* Generated code is another in each graph, and the rest only pass on what something else raised. */
    bool calls_package = g_str_equal(file, "_package.py") && g_str_equal(function, "__call__");
    if (g_regex_match_simple("^((c[a-z0-9]{51}|_ops|xla|aoti|cpp_builder)\\.py|<.*)$", file, 0, 0) ||
        calls_package || g_str_equal(function, "_engine_run_backward")) {
        g_autofree char *gist = gist_of(gnaw_json_get_string(exception, "message"));
        return g_strdup_printf("%s: %s", type, gist);
    }
    return g_strdup_printf("%s in %s (%s:%jd)", type, function, file,
                           (intmax_t)gnaw_json_get_int(frame, "line"));
}

bool gnaw_is_out_of_memory(const char *message) {
    /* Triton's "OutOfMemoryError: out of resource" is about a kernel's shared memory, which Inductor sized.
     */
    return !strstr(message, "out of resource") &&
           g_regex_match_simple(
               "(^|\\n|\\.|: )(OutOf)?MemoryError|can't allocate memory|bad_alloc|Killed signal terminated"
               "|(CUDA|HIP)(\\]:| error:| driver error:)? out of memory|_ERROR_OUT_OF_MEMORY"
               "|cudaErrorMemoryAllocation|CU[A-Z_]+_ALLOC(ATION)?_FAILED|when calling `cublas(Lt)?Create"
               /* In exclusive mode a GPU serves one process at a time. */
               "|is/are busy or unavailable",
               message, G_REGEX_RAW, 0);
}

GnawVerdict *gnaw_verdict_invalid(const char *message) {
    GnawVerdict *verdict = gnaw_verdict_new(GNAW_INVALID, NULL, message);
    verdict->memory = gnaw_is_out_of_memory(message);
    return verdict;
}

static GnawVerdict *from_gpu_fault(const char *message, GError **error) {
    if (strstr(message, "uncorrectable")) {
        (void)gnaw_cannot(error, "the GPU's hardware is at fault: %.1000s", message);
        return NULL;
    }
    GnawVerdict *verdict = gnaw_verdict_new(GNAW_CRASH, "GPU fault", message);
    verdict->gpu_fault = true;
    return verdict;
}

static GnawVerdict *from_exception(const json_t *exception, const json_t *frames, bool is_whole_call,
                                   GError **error) {
    g_autofree char *message = g_strdup_printf("%s: %s", gnaw_json_get_string(exception, "type"),
                                               gnaw_json_get_string(exception, "message"));
    if (strstr(message, "No space left on device") || strstr(message, "InvalidCxxCompiler")) {
        (void)gnaw_cannot(error, "the compiler cannot work on this machine: %.1000s", message);
        return NULL;
    }
    if (gnaw_is_out_of_memory(message))
        return gnaw_verdict_invalid(message);
    bool compiling = gnaw_json_get_bool(exception, "compiling");
    g_autofree char *signature =
        (is_whole_call ? signature_of_whole_call : signature_of)(exception, json_array_get(frames, 0));
    GnawVerdict *verdict =
        gnaw_verdict_new(compiling ? GNAW_COMPILE_ERROR : GNAW_RUNTIME_ERROR, signature, message);
    verdict->early = compiling && !is_whole_call && gnaw_stack_is_early(frames);
    return verdict;
}

static GnawVerdict *from_missing_exception(const json_t *exception) {
    const char *type = gnaw_json_get_string(exception, "type"),
               *said = gnaw_json_get_string(exception, "message");
    g_autofree char *gist = gist_of(said);
    g_autofree char *signature =
        g_strdup_printf("only eager mode raises %s%s%s", type, *gist ? ": " : "", gist);
    g_autofree char *message =
        g_strdup_printf("the compiled code raises nothing, where eager mode raises %s: %s", type, said);
    return gnaw_verdict_new(GNAW_WRONG_RESULT, signature, message);
}

static void append_type(GString *text, const json_t *value) {
    g_string_append(text, gnaw_json_get_string(value, "dtype"));
    gnaw_print_json_constant(text, json_object_get(value, "shape"));
}

/* Compiled code differs from eager mode in many harmless ways, into which a wrong value must not be reduced.
 */
static const char *signature_of_part(const char *expression, const char *aspect) {
    if (g_strcmp0(aspect, "aliasing") == 0 || strstr(expression, " is "))
        return "aliases otherwise than in eager mode";
    if (g_strcmp0(aspect, "strides") == 0)
        return "has other strides than in eager mode";
    if (g_strcmp0(aspect, "dtype") == 0)
        return "has another dtype than in eager mode";
    if (g_str_has_suffix(expression, ".requires_grad"))
        return "requires gradients otherwise than in eager mode";
    return g_regex_match_simple("^type\\(.*\\)\\.__\\w+__$", expression, 0, 0)
               ? "has another type than in eager mode"
               : "differs from eager mode";
}

static GnawVerdict *from_difference(const json_t *difference) {
    const json_t *actual = json_object_get(difference, "actual");
    const json_t *expected = json_object_get(difference, "expected");
    const char *what = gnaw_json_get_string(difference, "what");
    bool is_of_module = gnaw_json_get_bool(difference, "unoptimised");
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "%s %jd", g_str_equal(what, "gradient") ? "the gradient of input" : what,
                    (intmax_t)gnaw_json_int_at(json_object_get(difference, "path"), 0));
    const char *expression = gnaw_json_get_string(difference, "expression"),
               *aspect = gnaw_json_get_string(difference, "in");
    if (expression)
        g_string_replace(g_string_assign(text, expression), "$", "result", 0);
    if (json_object_get(actual, "repr")) {
        g_string_append_printf(text, " is %s, where eager mode has %s", gnaw_json_get_string(actual, "repr"),
                               gnaw_json_get_string(expected, "repr"));
    } else if (json_object_get(difference, "wrong")) {
        int64_t wrong = gnaw_json_get_int(difference, "wrong");
        append_type(g_string_append(text, ", "), expected);
        g_string_append_printf(text, ", has %jd wrong value%s; the worst is ", (intmax_t)wrong,
                               wrong == 1 ? "" : "s");
        gnaw_print_json_constant(text, json_object_get(actual, "worst"));
        gnaw_print_json_constant(g_string_append(text, ", where eager mode has "),
                                 json_object_get(expected, "worst"));
    } else if (actual) {
        append_type(g_string_append(text, " is "), actual);
        append_type(g_string_append(text, ", where eager mode has "), expected);
    } else {
        bool is_there = g_strcmp0(gnaw_json_get_string(difference, "in"), "storage") == 0;
        g_string_append(text, is_there ? " is a view that reaches past its storage" : " is missing");
    }
    if (is_of_module)
        g_string_replace(text, "eager mode", "an unoptimised run", 0);
    GnawVerdict *verdict = gnaw_verdict_new(GNAW_WRONG_RESULT,
                                            expression     ? signature_of_part(expression, aspect)
                                            : is_of_module ? "differs from an unoptimised run"
                                                           : "differs from eager mode",
                                            text->str);
    gnaw_verdict_set_difference(verdict, difference);
    return verdict;
}

static GnawVerdict *from_command(const json_t *command, GError **error) {
    int64_t status = gnaw_json_get_int(command, "status");
    g_autofree char *output = g_strstrip(g_strdup(gnaw_json_get_string(command, "output")));
    if (status != 0 && status != 126 && status != 127)
        return gnaw_verdict_new(GNAW_OK, NULL, NULL);
    if (status == 0)
        return gnaw_verdict_new(GNAW_RUNTIME_ERROR, "the test command exits with 0", output);
    (void)gnaw_bad_input(error, "the --test command cannot be run: %s", output);
    return NULL;
}

GnawVerdict *gnaw_verdict_from_finding(const json_t *finding, GError **error) {
    const json_t *part;
    if ((part = json_object_get(finding, "exception")))
        return from_exception(part, json_object_get(finding, "frames"),
                              gnaw_json_get_bool(finding, "whole_call"), error);
    if ((part = json_object_get(finding, "missing_exception")))
        return from_missing_exception(part);
    if ((part = json_object_get(finding, "gpu_fault")))
        return from_gpu_fault(json_string_value(part), error);
    if ((part = json_object_get(finding, "difference")))
        return from_difference(part);
    if ((part = json_object_get(finding, "command")))
        return from_command(part, error);
    if ((part = json_object_get(finding, "invalid"))) {
        GnawVerdict *verdict = gnaw_verdict_invalid(json_string_value(part));
        verdict->eager = gnaw_json_get_bool(finding, "eager");
        return verdict;
    }
    if (gnaw_json_get_bool(finding, "overrun")) {
        GnawVerdict *verdict =
            gnaw_verdict_new(GNAW_CRASH, "fatal signal", "a kernel writes past the end of a buffer");
        verdict->overrun = true;
        return verdict;
    }
    GnawVerdict *verdict = gnaw_verdict_new(GNAW_OK, NULL, NULL);
    verdict->unjudged = gnaw_json_get_bool(finding, "unjudged");
    return verdict;
}
