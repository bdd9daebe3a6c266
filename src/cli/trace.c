#include "base/process.h"
#include "cli/cli.h"
#include "oracle/launch.h"
#include "trace/options.h"
#include "trace/print.h"
#include "trace/recorder.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

/* The hooks create this file when the program builds an AOTInductor package. */
static char *package_mark(const GnawTraceOptions *options) {
    return g_build_filename(options->folder, "built-a-package", NULL);
}

static GStrv environment_for(const GnawPython *python, GnawTraceOptions *options) {
    g_autofree char *text = gnaw_trace_options_text(options);
    g_autofree char *tap = g_build_filename(python->package, "libgnaw.so", NULL);
    GStrv environment = g_environ_setenv(g_strdupv(python->environment), "GNAW_TRACE", text, TRUE);
    environment = g_environ_setenv(environment, "GNAW_TAP", tap, TRUE);
    g_autofree char *mark = package_mark(options);
    environment = g_environ_setenv(environment, "GNAW_PACKAGE_MARK", mark, TRUE);
    environment =
        g_environ_setenv(environment, "GNAW_HOOK",
                         options->blame ? "gnaw.trace.blame:install" : "gnaw.trace.hooks:install", TRUE);
    /* Keeps the program's output in order with the launches, and complete if --stop-at-nan ends it. */
    environment = g_environ_setenv(environment, "PYTHONUNBUFFERED", "1", TRUE);
    /* Otherwise AOTInductor's own debug printer would run as well. */
    return g_environ_unsetenv(environment, GNAW_TRACE_LEVEL_VARIABLE);
}

static void note(const char *text) {
    gnaw_cli_note("%s", text);
}

static bool run_program(GnawTraceOptions *options, const GnawPython *python, char **command, int *status,
                        GError **error) {
    g_auto(GStrv) environment = environment_for(python, options);
    GnawSpawn spawn = {.argv = (const char *const *)command,
                       .environment = environment,
                       .quiet_stdout = gnaw_cli.json,
                       .note = note};
    g_autoptr(GnawProcess) process = gnaw_process_start(&spawn, error);
    return process && gnaw_process_wait(process, status, error);
}

/* The first process's summary, with those of the others under "processes". */
static json_t *summarise(const char *folder, GError **error) {
    g_autoptr(json_t) summaries = json_array();
    for (int process = 1;; process++) {
        g_autofree char *own = process == 1 ? g_strdup(folder) : gnaw_trace_process_folder(folder, process);
        if (!gnaw_trace_recognises(own))
            break;
        g_autoptr(GnawTrace) trace = gnaw_trace_read(own, false, error);
        if (!trace)
            return NULL;
        json_array_append_new(summaries, gnaw_trace_summarise(trace));
    }
    json_t *first = json_incref(json_array_get(summaries, 0));
    json_array_remove(summaries, 0);
    if (json_array_size(summaries))
        json_object_set(first, "processes", summaries);
    return first;
}

static void print_summary(const json_t *summary) {
    const json_t *blame = json_object_get(summary, "blame"), *others = json_object_get(summary, "processes");
    g_autoptr(GString) text = g_string_new(NULL);
    if (*gnaw_trace_text(blame, "source"))
        g_string_append_printf(text, "The source of %s:\n%s\n\n", gnaw_trace_text(blame, "kernel"),
                               gnaw_trace_text(blame, "source"));
    gnaw_trace_append_findings(text, summary);
    if (!gnaw_cli.json)
        fputs(text->str, stdout);
    fflush(stdout);
    int64_t launches = gnaw_json_get_int(summary, "launches");
    gnaw_cli_note("the trace of %" PRId64 " launch%s is in %s", launches, launches == 1 ? "" : "es",
                  gnaw_trace_text(summary, "folder"));
    for (size_t i = 0; i < json_array_size(others); i++)
        print_summary(json_array_get(others, i));
}

static bool ended_with(int status, int code) {
    return WIFEXITED(status) && WEXITSTATUS(status) == code;
}

/* `failure` is how the program ended, or NULL if it ended well. */
static bool report_no_launch(const char *failure, bool built, GError **error) {
    if (failure)
        return gnaw_bad_input(error, "the program ended with %s before it launched a kernel", failure);
    if (!built)
        return gnaw_bad_input(error, "the program launched no kernel that has gnaw's hooks: it must call "
                                     "torch.compile's Inductor, or a package built under gnaw trace");
    gnaw_cli_note("the program built a package with hooks, and did not run it: trace the program that does");
    g_autoptr(json_t) summary = json_pack("{si}", "launches", 0);
    if (gnaw_cli.json)
        gnaw_cli_print_json(summary);
    return true;
}

static bool report(const GnawTraceOptions *options, int status, GError **error) {
    g_autofree char *how = gnaw_process_describe(status);
    g_autofree char *mark = package_mark(options);
    bool built = unlink(mark) == 0;
    if (ended_with(status, GNAW_GAVE_UP))
        return rmdir(options->folder) == 0
                   ? gnaw_cannot(error, "the program cannot be traced")
                   : gnaw_cannot(error, "the trace in %s could not be written to its end", options->folder);
    if (!gnaw_trace_recognises(options->folder)) {
        rmdir(options->folder);
        return report_no_launch(status ? how : NULL, built, error);
    }
    g_autoptr(json_t) summary = summarise(options->folder, error);
    if (!summary)
        return false;
    if (options->stop_at_nan && ended_with(status, GNAW_RECORDER_STOPPED)) {
        gnaw_cli_note("stopped the program at a NaN");
    } else if (status) {
        gnaw_cli_note("the program ended with %s", how);
        json_object_set_new(summary, "ended_with", json_string(how));
    }
    if (options->globs && !gnaw_json_get_int(summary, "launches"))
        gnaw_cli_note("no kernel matches '%s'; --names lists them", options->kernels);
    print_summary(summary);
    if (gnaw_cli.json)
        gnaw_cli_print_json(summary);
    return true;
}

static int trace(char **argv, GError **error) {
    g_auto(GnawTraceOptions) options = {0};
    g_autofree GOptionEntry *entries = gnaw_trace_options_entries(&options);
    g_auto(GStrv) program = gnaw_cli_parse(&gnaw_command_trace, entries, argv, GNAW_PROGRAM, error);
    if (!program || !gnaw_trace_options_settle(&options, error))
        return GNAW_EXIT_BAD_INPUT;
    g_autoptr(GnawPython) python = gnaw_python_find(gnaw_cli.python, error);
    g_auto(GStrv) command = python ? gnaw_launch_command(python, program, error) : NULL;
    if (!command || !gnaw_trace_options_make_folder(&options, error))
        return GNAW_EXIT_BAD_INPUT;
    int status;
    if (run_program(&options, python, command, &status, error))
        report(&options, status, error);
    else if (gnaw_trace_recognises(options.folder))
        gnaw_cli_note("the trace so far is in %s", options.folder);
    return GNAW_EXIT_YES;
}

const GnawCommand gnaw_command_trace = {
    "trace",
    "script.py [args...]",
    "Save or print the tensors around each kernel launch of a program",
    "  gnaw trace -o good-trace infer.py --batch 4\n"
    "  gnaw trace --print --kernels 'cpp_fused*' --launches 0:50 train.py\n"
    "  gnaw trace --blame train.py\n"
    "  gnaw trace ./server model.pt2\n",
    trace,
};
