#include "trace/options.h"

#include "base/text.h"

#include "base/file.h"

#include <fnmatch.h>

void gnaw_trace_options_clear(GnawTraceOptions *options) {
    g_free(options->folder);
    g_free(options->kernels);
    g_free(options->launches);
    g_free(options->max_bytes);
    g_strfreev(options->globs);
}

GOptionEntry *gnaw_trace_options_entries(GnawTraceOptions *options) {
    const GOptionEntry entries[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &options->folder,
         "Write the trace to this new folder (default: gnaw-trace)", "DIR"},
        {"save", 0, 0, G_OPTION_ARG_NONE, &options->save, "Save each tensor as a .pt file (the default)",
         NULL},
        {"print", 0, 0, G_OPTION_ARG_NONE, &options->print, "Print each tensor's statistics", NULL},
        {"names", 0, 0, G_OPTION_ARG_NONE, &options->names, "Print only the kernels' names", NULL},
        {"kernels", 0, 0, G_OPTION_ARG_FILENAME, &options->kernels,
         "Trace only kernels that match one of these comma-separated patterns", "GLOB"},
        {"launches", 0, 0, G_OPTION_ARG_FILENAME, &options->launches,
         "Trace only the launches from A up to, but not including, B", "A:B"},
        {"max-bytes", 0, 0, G_OPTION_ARG_FILENAME, &options->max_bytes,
         "Save no more tensors than fit in this size, such as 500M", "SIZE"},
        {"stop-at-nan", 0, 0, G_OPTION_ARG_NONE, &options->stop_at_nan,
         "End the program at the first kernel that makes a NaN", NULL},
        {"blame", 0, 0, G_OPTION_ARG_NONE, &options->blame,
         "Name the first kernel whose output differs from eager mode's", NULL},
        G_OPTION_ENTRY_NULL,
    };
    return g_memdup2(entries, sizeof entries);
}

static bool settle_level(GnawTraceOptions *options, GError **error) {
    if (options->names && (options->save || options->print))
        return gnaw_bad_input(error, "--names reads no tensor, so it cannot go with --save or --print");
    if (options->save || options->print || options->names)
        return true;
    const char *level = g_getenv(GNAW_TRACE_LEVEL_VARIABLE);
    if (level && !g_strv_contains((const char *[]){"", "0", "1", "2", "3", NULL}, level))
        return gnaw_bad_input(error, GNAW_TRACE_LEVEL_VARIABLE " is '%s', and must be 0, 1, 2 or 3", level);
    options->print = g_strcmp0(level, "2") == 0;
    options->names = g_strcmp0(level, "3") == 0;
    options->save = !options->print && !options->names;
    return true;
}

static void settle_kernels(GnawTraceOptions *options) {
    if (!options->kernels)
        options->kernels = g_strdup(g_getenv(GNAW_TRACE_KERNELS_VARIABLE));
    if (!options->kernels || !*options->kernels)
        return;
    g_autofree char *lower = g_ascii_strdown(options->kernels, -1);
    options->globs = g_strsplit(lower, ",", -1);
    for (char **glob = options->globs; *glob; glob++)
        g_strstrip(*glob);
}

static bool parse_bound(char *text, int64_t *bound) {
    return !*g_strstrip(text) || g_ascii_string_to_signed(text, 10, 0, INT64_MAX, bound, NULL);
}

static bool settle_launches(GnawTraceOptions *options, GError **error) {
    options->end = INT64_MAX;
    if (!options->launches)
        return true;
    g_auto(GStrv) bounds = g_strsplit(options->launches, ":", -1);
    return (g_strv_length(bounds) == 2 && parse_bound(bounds[0], &options->first) &&
            parse_bound(bounds[1], &options->end) && options->first < options->end) ||
           gnaw_bad_input(error, "--launches %s: give A:B with A below B, as in 0:100, 20: or :5",
                          options->launches);
}

static bool settle_bytes(GnawTraceOptions *options, GError **error) {
    options->byte_limit = UINT64_MAX;
    return !options->max_bytes ||
           gnaw_text_size("--max-bytes", options->max_bytes, &options->byte_limit, error);
}

bool gnaw_trace_options_settle(GnawTraceOptions *options, GError **error) {
    settle_kernels(options);
    return settle_level(options, error) && settle_launches(options, error) && settle_bytes(options, error);
}

char *gnaw_trace_options_text(GnawTraceOptions *options) {
    g_autofree GOptionEntry *entries = gnaw_trace_options_entries(options);
    GString *text = g_string_new(NULL);
    for (const GOptionEntry *entry = entries; entry->long_name; entry++) {
        if (entry->arg == G_OPTION_ARG_NONE && *(gboolean *)entry->arg_data) {
            g_string_append_printf(text, " --%s", entry->long_name);
        } else if (entry->arg != G_OPTION_ARG_NONE && *(char **)entry->arg_data) {
            g_autofree char *quoted = g_shell_quote(*(char **)entry->arg_data);
            g_string_append_printf(text, " --%s=%s", entry->long_name, quoted);
        }
    }
    return g_string_free(text, FALSE);
}

bool gnaw_trace_options_parse(GnawTraceOptions *options, const char *text, GError **error) {
    g_autofree char *line = g_strconcat("gnaw ", text, NULL);
    g_autofree GOptionEntry *entries = gnaw_trace_options_entries(options);
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_option_context_set_help_enabled(context, FALSE);
    g_option_context_add_main_entries(context, entries, NULL);
    g_auto(GStrv) words = NULL;
    if (!g_shell_parse_argv(line, NULL, &words, error) ||
        !g_option_context_parse_strv(context, &words, error))
        return false;
    return words[1] ? gnaw_bad_input(error, "'%s' is no option", words[1])
                    : gnaw_trace_options_settle(options, error);
}

bool gnaw_trace_options_take_kernel(const GnawTraceOptions *options, const char *kernel) {
    g_autofree char *lower = g_ascii_strdown(kernel, -1);
    for (char **glob = options->globs; glob && *glob; glob++)
        if (fnmatch(*glob, lower, 0) == 0)
            return true;
    return !options->globs;
}

static bool is_free(const char *path) {
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    return folder ? !g_dir_read_name(folder) : !g_file_test(path, G_FILE_TEST_EXISTS);
}

bool gnaw_trace_options_make_folder(GnawTraceOptions *options, GError **error) {
    if (options->folder && (!*options->folder || !is_free(options->folder)))
        return gnaw_bad_input(error, "-o '%s': name a new or empty folder", options->folder);
    g_autofree char *path = g_strdup(options->folder ? options->folder : "gnaw-trace");
    for (int number = 2; !is_free(path); number++) {
        g_free(path);
        path = g_strdup_printf("gnaw-trace-%d", number);
    }
    g_free(options->folder);
    options->folder = g_canonicalize_filename(path, NULL);
    return gnaw_file_make_folder(options->folder, error);
}
