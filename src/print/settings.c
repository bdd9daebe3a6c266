/* The statements that put a case's settings in force for a whole process. */
#include "print/print.h"

static void print_statement(GString *text, const char *start, const GnawArg *argument, const char *end) {
    gnaw_print_constant(g_string_append(text, start), argument);
    g_string_append_printf(text, "%s\n", end);
}

static void print_assignment(GString *text, const char *prefix, const GnawArg *entry, const char *suffix) {
    g_string_append_printf(text, "%s%s%s", prefix, entry->key, suffix);
    print_statement(text, " = ", entry, "");
}

char *gnaw_case_print_settings(const GnawCase *kase) {
    const GnawSettings *settings = &kase->settings;
    GString *text = g_string_new(NULL);
    if (settings->threads)
        g_string_append_printf(text, "torch.set_num_threads(%jd)\n", (intmax_t)settings->threads);
    if (settings->matmul_precision)
        print_statement(text, "torch.set_float32_matmul_precision(",
                        &GNAW_ARG_OF_TEXT(GNAW_ARG_STRING, settings->matmul_precision), ")");
    if (settings->flush_denormal)
        g_string_append(text, "torch.set_flush_denormal(True)\n");
    if (settings->device)
        g_string_append_printf(text, "torch.cuda.set_device(\"%s\")\n", settings->device);
    if (settings->default_dtype)
        g_string_append_printf(text, "torch.set_default_dtype(torch.%s)\n", settings->default_dtype);
    if (settings->deterministic.kind != GNAW_ARG_NONE)
        g_string_append_printf(text, "torch.use_deterministic_algorithms(True%s)\n",
                               gnaw_arg_string(&settings->deterministic) ? ", warn_only=True" : "");
    gnaw_arg_foreach (flag, &settings->flags)
        if (g_str_equal(flag->key, "cuda.allow_fp16_bf16_reduction_math_sdp"))
            print_statement(text, "torch.backends.cuda.allow_fp16_bf16_reduction_math_sdp(", flag, ")");
        else
            print_assignment(text, "torch.backends.", flag, "");
    gnaw_arg_foreach (library, &settings->fp32_precision)
        print_assignment(text, "torch.backends.", library, ".fp32_precision");
    return g_string_free(text, FALSE);
}

void gnaw_print_config(GString *text, const GnawSettings *settings) {
    gnaw_arg_foreach (entry, &settings->config)
        print_assignment(text, "", entry, "");
}

void gnaw_print_definitions(GString *text, const GnawSettings *settings) {
    gnaw_arg_foreach (statement, &settings->definitions) {
        const char *gap = strchr(statement->text, '\n') ? "\n\n" : "";
        g_string_append_printf(text, "%s%s\n", g_str_has_suffix(text->str, "\n\n\n") ? "" : gap,
                               statement->text);
        g_string_append(text,
                        statement + 1 < settings->definitions.items + settings->definitions.count ? gap : "");
    }
}
