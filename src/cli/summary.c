/* What run and reduce print at the end. */
#include "base/text.h"
#include "cli/reducing.h"
#include "harness/repro.h"
#include "print/print.h"
#include "report/report.h"
#include "trace/print.h"

#include <stdio.h>
#include <unistd.h>

enum { MAX_MESSAGE_LINES = 6, MAX_OPS_SHOWN = 60 };

static void print_heading(const char *text) {
    const char *plain = g_getenv("NO_COLOR");
    bool bold = isatty(STDOUT_FILENO) && !(plain && *plain) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
    printf(bold ? "\033[1m%s\033[0m" : "%s", text);
}

void gnaw_cli_print_line(const char *prefix, const char *line) {
    g_autoptr(GString) text = g_string_new(prefix);
    g_autofree char *start = g_utf8_substring(line, 0, MIN(g_utf8_strlen(line, -1), 200));
    gnaw_print_one_line(text, start);
    puts(text->str);
}

void gnaw_cli_print_failure(const json_t *failure) {
    print_heading(gnaw_json_get_string(failure, "kind"));
    gnaw_cli_print_line(": ", gnaw_json_get_string(failure, "signature"));
    g_auto(GStrv) lines = g_strsplit(gnaw_json_get_string(failure, "message"), "\n", -1);
    /* A C++ compiler says what is wrong only after its long command line. */
    char **first = lines;
    while (*first && !strstr(*first, " error: "))
        first++;
    int count = 0;
    for (char **line = *first ? first : lines; *line && count < MAX_MESSAGE_LINES; line++)
        if (**line && ++count)
            gnaw_cli_print_line("    ", *line);
}

/* Without its locations, which follow as lines of the user's files. */
static void print_module(const char *folder) {
    g_autofree char *path = g_build_filename(folder, GNAW_MODULE_FILE, NULL);
    char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, NULL))
        return;
    g_autofree char *bare =
        gnaw_text_replace(text, "(?m)^#loc.*\\n| loc(\\((?:\"[^\"]*\"|[^()\"]|(?1))*\\))", "");
    g_auto(GStrv) lines = g_strsplit(bare, "\n", -1);
    putchar('\n');
    for (char **line = lines; *line; line++)
        gnaw_cli_print_line("", *line);
}

static void print_code(const char *folder, const json_t *result) {
    g_autofree char *path = g_build_filename(folder, "case", NULL);
    g_autoptr(GnawCase) kase =
        gnaw_json_get_int(result, "ops_after") <= MAX_OPS_SHOWN ? gnaw_case_load(path, NULL) : NULL;
    const json_t *line = json_object_get(result, "line");
    if (kase && kase->source)
        printf("\n%s\n", kase->source);
    if (line) {
        g_autofree char *name = g_path_get_basename(gnaw_json_get_string(line, "file"));
        g_autofree char *place =
            g_strdup_printf("%s:%jd: %s", name, (intmax_t)gnaw_json_get_int(line, "line"),
                            gnaw_json_get_string(line, "code"));
        gnaw_cli_print_line("", place);
        putchar('\n');
    }
    if (!kase || kase->source)
        return;
    g_autoptr(GnawPrinted) printed =
        kase->module ? NULL : gnaw_case_print(kase, GNAW_PRINT_ORIGINS | GNAW_PRINT_TYPES);
    if (printed)
        printf("\n%s\n", printed->source);
    else
        print_module(folder);
    g_autoptr(GHashTable) places = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    size_t index;
    json_t *op;
    json_array_foreach (json_object_get(result, "ops"), index, op) {
        const char *file = gnaw_json_get_string(op, "file"), *code = gnaw_json_get_string(op, "code");
        g_autofree char *name = g_path_get_basename(file ? file : "");
        g_autofree char *place =
            g_strdup_printf("%s:%jd: %s", name, (intmax_t)gnaw_json_get_int(op, "line"), code ? code : "");
        if (file && g_hash_table_add(places, g_strdup(place)))
            gnaw_cli_print_line("", place);
    }
    if (g_hash_table_size(places))
        putchar('\n');
}

static void print_explanation(const json_t *explanation) {
    printf("It first fails with the backend %s.\n", gnaw_json_get_string(explanation, "stage"));
    json_t *workarounds = json_object_get(explanation, "workarounds"), *value;
    const char *setting;
    if (workarounds)
        puts(json_object_size(workarounds) ? "Each of these makes it go away:"
                                           : "No single setting makes it go away.");
    json_object_foreach (workarounds, setting, value) {
        g_autoptr(GString) text = g_string_new(NULL);
        gnaw_print_json_constant(text, value);
        printf("    %s = %s\n", setting, text->str);
    }
}

static void print_blame(const json_t *blame) {
    g_autoptr(GString) text = g_string_new(NULL);
    if (json_object_get(blame, "kernel"))
        gnaw_trace_append_verdict(text, blame);
    fputs(text->str, stdout);
}

static void print_on_cpu(const char *folder, const json_t *on_cpu) {
    const json_t *fails = json_object_get(on_cpu, "fails");
    if (json_is_true(fails))
        printf(
            "It fails on the CPU too, so it can be fixed without a GPU: gnaw reduce --device cpu %s/case\n",
            folder);
    else if (json_is_false(fails))
        puts("It does not fail in this way on the CPU.");
    else if (on_cpu)
        gnaw_cli_print_line("It could not be tried on the CPU: ", gnaw_json_get_string(on_cpu, "message"));
}

static void print_limit(const json_t *limit) {
    size_t index;
    json_t *hint;
    if (limit)
        puts(GNAW_LIMIT_SENTENCE);
    json_array_foreach (json_object_get(limit, "hints"), index, hint)
        gnaw_cli_print_line("    ", json_string_value(hint));
}

static void print_user_op(const json_t *user_op) {
    g_autofree char *line = g_strdup_printf("%s %s.", gnaw_json_get_string(user_op, "op"),
                                            gnaw_json_get_string(user_op, "explanation"));
    gnaw_cli_print_line("The op ", line);
    puts(GNAW_USER_OP_SENTENCE);
    gnaw_cli_print_line("    torch.library.opcheck: ", gnaw_json_get_string(user_op, "message"));
}

/* `found` is a result, or one of its other failures. */
static void print_calls(const char *prefix, const json_t *found) {
    g_autofree char *call = gnaw_report_call(json_object_get(found, "call"));
    size_t again = json_array_size(json_object_get(found, "duplicates"));
    if (call)
        gnaw_cli_print_line(prefix, call);
    if (again)
        printf("    and %zu more time%s; result.json lists where\n", again, again == 1 ? "" : "s");
}

static void print_other(const char *folder, const json_t *other) {
    const char *saved = gnaw_json_get_string(other, json_object_get(other, "repro") ? "repro" : "case");
    if (saved)
        printf("Another bug is saved in %s/%s", folder, saved);
    else
        printf("Another failure has no repro");
    gnaw_cli_print_line(": ", gnaw_json_get_string(json_object_get(other, "failure"), "signature"));
    print_calls("    in ", other);
    if (!saved)
        gnaw_cli_print_line("    ", gnaw_json_get_string(other, "error"));
}

static void print_privacy(const json_t *result) {
    const json_t *holds = json_object_get(result, "holds_user_values");
    if (json_is_true(holds))
        puts("The repro and the reports hold values of your own tensors: look at them before you post them.");
    else if (holds)
        puts("The repro holds no values of your own tensors. The folder original/ may.");
}

static void print_summary(const char *folder, const json_t *result) {
    bool stopped = g_str_equal(gnaw_json_get_string(result, "status"), "stopped");
    if (!json_is_object(json_object_get(result, "failure"))) {
        puts(stopped ? "Nothing had failed when --max-time was up." : "Nothing fails.");
        return;
    }
    if (json_object_get(result, "duplicate_of")) {
        gnaw_cli_print_failure(json_object_get(result, "failure"));
        gnaw_cli_print_line("It is the bug of ", gnaw_json_get_string(result, "duplicate_of"));
        return;
    }
    print_code(folder, result);
    gnaw_cli_print_failure(json_object_get(result, "failure"));
    g_autofree char *before =
        g_format_size_full(gnaw_json_get_int(result, "input_bytes_before"), G_FORMAT_SIZE_IEC_UNITS);
    g_autofree char *after =
        g_format_size_full(gnaw_json_get_int(result, "input_bytes_after"), G_FORMAT_SIZE_IEC_UNITS);
    bool is_source = g_strcmp0(gnaw_json_get_string(result, "subject"), "source") == 0;
    printf("\n%s %jd %s on %s to %jd on %s, in %jd queries and %.0f s.\n",
           stopped ? "Stopped early, having got from" : "From",
           (intmax_t)gnaw_json_get_int(result, "ops_before"), is_source ? "lines" : "ops", before,
           (intmax_t)gnaw_json_get_int(result, "ops_after"), after,
           (intmax_t)gnaw_json_get_int(result, "queries"), gnaw_json_get_number(result, "seconds"));
    if (json_object_get(result, "failure_rate") && gnaw_json_get_number(result, "failure_rate") < 1)
        printf("It fails in about %.0f%% of runs, so the repro tries many times.\n",
               100 * gnaw_json_get_number(result, "failure_rate"));

    print_calls("The program first failed in ", result);
    if (json_object_get(result, "user_op"))
        print_user_op(json_object_get(result, "user_op"));
    else if (is_source && json_object_get(result, "stage"))
        gnaw_cli_print_line("The first stage that fails is ", gnaw_json_get_string(result, "stage"));
    print_limit(json_object_get(result, "limit"));
    print_on_cpu(folder, json_object_get(result, "on_cpu"));
    print_blame(json_object_get(result, "blame"));
    if (json_object_get(result, "explanation"))
        print_explanation(json_object_get(result, "explanation"));
    size_t index;
    json_t *other;
    json_array_foreach (json_object_get(result, "other_failures"), index, other)
        print_other(folder, other);
    const char *format;
    json_object_foreach (json_object_get(result, "unexported"), format, other)
        printf("It is not exported as %s: %s\n", format, json_string_value(other));
    if (json_object_get(result, "workaround"))
        gnaw_cli_print_workaround(folder, json_object_get(result, "workaround"));
    print_privacy(result);
    print_heading("Repro");
    printf(": %s/repro.py%s%s\n", folder,
           json_object_get(result, "language") ? ", with " GNAW_MODULE_FILE : "",
           stopped ? "; the same command goes on from here." : "");
    print_heading("Report");
    printf(": %s/issue.md to paste, %s/report.html to look at\n", folder, folder);
}

int gnaw_cli_conclude(const GnawSessionOptions *options, const json_t *result) {
    gnaw_cli_hide_progress();
    if (result && gnaw_cli.json)
        gnaw_cli_print_json(result);
    else if (result)
        print_summary(options->folder, result);
    return json_is_object(json_object_get(result, "failure")) ? GNAW_EXIT_YES : GNAW_EXIT_NO;
}
