#include "trace/trace.h"

#include "base/file.h"

#include <inttypes.h>

bool gnaw_trace_recognises(const char *folder) {
    g_autofree char *path = g_build_filename(folder, GNAW_TRACE_INDEX, NULL);
    return g_file_test(path, G_FILE_TEST_EXISTS);
}

char *gnaw_trace_process_folder(const char *folder, int process) {
    return g_strdup_printf("%s/process-%d", folder, process);
}

GnawTrace *gnaw_trace_new(const char *folder, json_t *header) {
    return g_memdup2(&(GnawTrace){g_strdup(folder), header, json_array()}, sizeof(GnawTrace));
}

void gnaw_trace_free(GnawTrace *trace) {
    g_free(trace->folder);
    json_decref(trace->header);
    json_decref(trace->launches);
    g_free(trace);
}

const char *gnaw_trace_text(const json_t *object, const char *key) {
    const char *text = gnaw_json_get_string(object, key);
    return text ? text : "";
}

const char *gnaw_trace_kernel(const json_t *launch) {
    return gnaw_trace_text(json_object_get(launch, "site"), "kernel");
}

bool gnaw_trace_is_read(const json_t *tensor) {
    return g_str_has_prefix(gnaw_trace_text(tensor, "role"), "in");
}

bool gnaw_trace_is_written(const json_t *tensor) {
    return !g_str_equal(gnaw_trace_text(tensor, "role"), "in");
}

typedef struct {
    GnawTrace *trace;
    bool tensors;
    json_t *sites;
    json_t *running; /* launches by their number */
} Reader;

static void drop_tensors(Reader *reader, json_t *line, const char *phase) {
    json_t *tensors = json_object_get(line, phase);
    for (size_t i = 0; i < json_array_size(tensors); i++) {
        const json_t *tensor = json_array_get(tensors, i);
        if (json_object_get(tensor, "hash") && !json_object_get(tensor, "file"))
            json_object_set_new(line, "unsaved", json_true());
    }
    if (!reader->tensors)
        json_array_clear(tensors);
}

static bool take_line(Reader *reader, json_t *line, GError **error) {
    if (!reader->trace->header) {
        reader->trace->header = json_incref(line);
        int64_t format = gnaw_json_get_int(line, "format");
        return format == GNAW_TRACE_FORMAT ||
               gnaw_bad_input(error, "its format is %" PRId64 ", and this gnaw reads format %d", format,
                              GNAW_TRACE_FORMAT);
    }
    if (gnaw_json_get_string(line, "kernel"))
        return json_array_append(reader->sites, line) == 0;
    g_autofree char *number = g_strdup_printf("%" PRId64, gnaw_json_get_int(line, "launch"));
    json_t *site = json_array_get(reader->sites, gnaw_json_get_int(line, "site"));
    json_t *running = json_object_get(reader->running, number);
    if (json_is_array(json_object_get(line, "before")) && site) {
        drop_tensors(reader, line, "before");
        json_object_set(line, "site", site);
        json_object_set(reader->running, number, line);
        return json_array_append(reader->trace->launches, line) == 0;
    }
    if (!json_is_array(json_object_get(line, "after")) || !running)
        return gnaw_bad_input(error, "it is neither a site nor the start or the end of a launch");
    drop_tensors(reader, line, "after");
    json_object_update_missing(running, line);
    return json_object_del(reader->running, number) == 0;
}

GnawTrace *gnaw_trace_read(const char *folder, bool tensors, GError **error) {
    g_autofree char *path = g_build_filename(folder, GNAW_TRACE_INDEX, NULL);
    g_autoptr(GBytes) bytes = gnaw_file_map(path, UINT64_MAX, error);
    if (!bytes)
        return NULL;
    size_t size, start = 0;
    const char *text = g_bytes_get_data(bytes, &size);
    g_autoptr(GnawTrace) trace = gnaw_trace_new(folder, NULL);
    g_autoptr(json_t) sites = json_array();
    g_autoptr(json_t) running = json_object();
    Reader reader = {trace, tensors, sites, running};
    for (size_t number = 1; start < size; number++) {
        const char *end = memchr(text + start, '\n', size - start);
        size_t length = end ? (size_t)(end - text) - start : size - start;
        g_autoptr(json_t) line = gnaw_json_parse(text + start, length, end ? error : NULL);
        if (!line && !end)
            break;
        if (!line || !take_line(&reader, line, error)) {
            g_prefix_error(error, "%s, line %zu: ", path, number);
            return NULL;
        }
        start += length + 1;
    }
    if (!trace->header) {
        (void)gnaw_bad_input(error, "%s has no whole line", path);
        return NULL;
    }
    return g_steal_pointer(&trace);
}

json_t *gnaw_trace_name_launch(const json_t *launch) {
    const json_t *site = json_object_get(launch, "site");
    return json_pack("{sI ss sO* ss}", "launch", (json_int_t)gnaw_json_get_int(launch, "launch"), "kernel",
                     gnaw_trace_kernel(launch), "ops", json_object_get(site, "ops"), "source",
                     gnaw_trace_text(site, "source"));
}

static json_t *find_blame(const GnawTrace *trace) {
    json_int_t checked = 0, unchecked = 0;
    json_t *blame = json_object();
    for (size_t i = 0; i < json_array_size(trace->launches); i++) {
        const json_t *launch = json_array_get(trace->launches, i),
                     *checks = json_object_get(launch, "checks");
        if (!checks) {
            const json_t *tensors = json_object_get(json_object_get(launch, "site"), "tensors");
            for (size_t t = 0; t < json_array_size(tensors); t++)
                unchecked += gnaw_trace_is_written(json_array_get(tensors, t));
        }
        for (size_t c = 0; c < json_array_size(checks); c++) {
            json_t *check = json_array_get(checks, c);
            ++*(json_object_get(check, "unknown") ? &unchecked : &checked);
            if (json_object_get(check, "difference") && !json_object_get(blame, "kernel")) {
                json_object_update_new(blame, gnaw_trace_name_launch(launch));
                json_object_set(blame, "output", check);
            }
        }
    }
    json_object_update_new(blame, json_pack("{sI sI}", "checked", checked, "unchecked", unchecked));
    return blame;
}

json_t *gnaw_trace_summarise(const GnawTrace *trace) {
    json_t *summary = json_pack("{so sI}", "folder", gnaw_json_string(trace->folder), "launches",
                                (json_int_t)json_array_size(trace->launches));
    const json_t *unfinished = NULL;
    for (size_t i = 0; i < json_array_size(trace->launches); i++) {
        const json_t *launch = json_array_get(trace->launches, i);
        if (gnaw_json_get_bool(launch, "unsaved") && !json_object_get(summary, "unsaved"))
            json_object_set(summary, "unsaved", json_object_get(launch, "launch"));
        if (gnaw_json_get_bool(launch, "makes_nan") && !json_object_get(summary, "first_nan"))
            json_object_set_new(summary, "first_nan", gnaw_trace_name_launch(launch));
        if (!json_object_get(launch, "after"))
            unfinished = launch;
    }
    if (unfinished)
        json_object_set_new(summary, "unfinished", gnaw_trace_name_launch(unfinished));
    if (gnaw_json_get_bool(trace->header, "blame"))
        json_object_set_new(summary, "blame", find_blame(trace));
    return summary;
}
