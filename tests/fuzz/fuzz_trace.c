/* The input is a trace's index: as it is, or as a JSON array of its lines. */
#include "fuzz.h"

#include "base/file.h"
#include "trace/diff.h"
#include "trace/print.h"

static GString *index_text(const uint8_t *data, size_t size) {
    g_autoptr(json_t) lines = json_loadb((const char *)data, size, 0, NULL);
    GString *text = g_string_new_len((const char *)data, json_is_array(lines) ? 0 : (gssize)size);
    for (size_t i = 0; i < json_array_size(lines); i++) {
        g_autofree char *line = gnaw_json_text(json_array_get(lines, i));
        g_string_append_printf(text, "%s\n", line);
    }
    return text;
}

static void use_trace(const GnawTrace *trace) {
    g_autoptr(json_t) summary = gnaw_trace_summarise(trace);
    g_autoptr(GString) text = g_string_new(NULL);
    gnaw_trace_append_table(text, trace);
    gnaw_trace_append_findings(text, summary);
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) difference = gnaw_diff(trace->folder, trace->folder, GNAW_OWN_TOLERANCE, &error);
    fuzz_check_outcome(difference, error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_autofree char *folder = g_dir_make_tmp("gnaw-fuzz-XXXXXX", NULL);
    g_autofree char *path = g_build_filename(folder, GNAW_TRACE_INDEX, NULL);
    g_autoptr(GString) text = index_text(data, size);
    g_assert_true(gnaw_file_write(path, text->str, text->len, false, NULL));
    g_autoptr(GError) error = NULL;
    g_autoptr(GnawTrace) trace = gnaw_trace_read(folder, true, &error);
    fuzz_check_outcome(trace, error);
    if (trace)
        use_trace(trace);
    gnaw_file_remove_tree(folder);
    return 0;
}
