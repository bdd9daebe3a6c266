#include "trace/recorder.h"

#include "base/file.h"
#include "trace/files.h"
#include "trace/measure.h"
#include "trace/options.h"
#include "trace/print.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

typedef struct {
    json_t *json;
    bool taken; /* selected by --kernels */
    int number; /* in the index; -1 until it is there */
} Site;

static struct {
    GMutex lock;
    pid_t owner; /* a forked child starts a trace of its own */
    GnawTraceOptions options;
    char *index_path;
    FILE *index;
    GnawTraceFiles *files;
    GHashTable *sites; /* by their text */
    int n_sites;
    int64_t count;
} recorder;

struct GnawLaunch {
    int64_t number;
    Site *site;
    const char *phase;
    json_t *tensors; /* of this phase */
    json_t *scalars; /* may be NULL */
    bool reads_nan;
};

static _Thread_local json_t *next_scalars;

static void fail_on(const GError *error) {
    if (!error)
        return;
    fprintf(stderr, "gnaw: %s\n", error->message);
    _exit(GNAW_GAVE_UP);
}

/* Flushes the line, so that it is in the file even if the process then crashes. */
static void append_line(json_t *line) {
    GError *error = NULL;
    g_autofree char *text = gnaw_json_text(line);
    if (fprintf(recorder.index, "%s\n", text) < 0 || fflush(recorder.index) != 0)
        (void)gnaw_cannot_do(&error, "write", recorder.index_path);
    fail_on(error);
    json_decref(line);
}

/* The first process that launches a kernel gets the folder, and each later one a folder within it. */
static bool claim_folder(GError **error) {
    for (int process = 1;; process++) {
        g_autofree char *folder = process == 1 ? g_strdup(recorder.options.folder)
                                               : gnaw_trace_process_folder(recorder.options.folder, process);
        if (!gnaw_file_make_folder(folder, error))
            return false;
        g_free(recorder.index_path);
        recorder.index_path = g_build_filename(folder, GNAW_TRACE_INDEX, NULL);
        recorder.index = fopen(recorder.index_path, "wxe");
        if (recorder.index) {
            recorder.files = gnaw_trace_files_new(folder, recorder.options.byte_limit);
            return true;
        }
        if (errno != EEXIST)
            return gnaw_cannot_do(error, "write", recorder.index_path);
    }
}

static void open_recorder(void) {
    GError *error = NULL;
    GnawTraceOptions *options = &recorder.options;
    if (!recorder.owner) {
        const char *text = g_getenv("GNAW_TRACE");
        if (!gnaw_trace_options_parse(options, text ? text : "", &error))
            g_prefix_error(&error, "GNAW_TRACE: ");
        else if (!options->folder)
            gnaw_trace_options_make_folder(options, &error);
        fail_on(error);
    }
    claim_folder(&error);
    fail_on(error);
    recorder.owner = getpid();
    recorder.sites = g_hash_table_new(g_str_hash, g_str_equal);
    recorder.n_sites = 0;
    recorder.count = 0;
    append_line(json_pack("{si sb sb sb so* so*}", "format", GNAW_TRACE_FORMAT, "filtered",
                          options->globs || options->launches, "saves", options->save, "blame",
                          options->blame, "kernels",
                          options->globs ? gnaw_json_string(options->kernels) : NULL, "launches",
                          options->launches ? gnaw_json_string(options->launches) : NULL));
}

static Site *find_site(const char *text) {
    Site *site = g_hash_table_lookup(recorder.sites, text);
    if (site)
        return site;
    GError *error = NULL;
    gsize size;
    g_autofree guchar *decoded = g_base64_decode(text, &size);
    json_t *json = gnaw_json_parse((const char *)decoded, size, &error);
    if (json && gnaw_json_get_int(json, "format") != GNAW_TRACE_FORMAT)
        (void)gnaw_bad_input(&error, "another version of gnaw put the hooks into this code; build it again");
    fail_on(error);
    json_object_del(json, "format");
    bool taken = gnaw_trace_options_take_kernel(&recorder.options, gnaw_json_get_string(json, "kernel"));
    site = g_memdup2(&(Site){json, taken, -1}, sizeof *site);
    g_hash_table_insert(recorder.sites, g_strdup(text), site);
    return site;
}

static void print_text(const GString *text) {
    fputs(text->str, stdout);
    fflush(stdout);
}

static void begin_phase(GnawLaunch *launch, const char *phase) {
    launch->phase = phase;
    launch->tensors = json_array();
}

GnawLaunch *gnaw_launch_begin(const char *site_text) {
    g_autoptr(json_t) scalars = g_steal_pointer(&next_scalars);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&recorder.lock);
    if (recorder.owner != getpid())
        open_recorder();
    int64_t number = recorder.count++;
    if (number < recorder.options.first || number >= recorder.options.end)
        return NULL;
    Site *site = find_site(site_text);
    if (!site->taken)
        return NULL;
    if (site->number < 0) {
        site->number = recorder.n_sites++;
        json_t *line = json_pack("{si}", "site", site->number);
        json_object_update(line, site->json);
        append_line(line);
    }
    GnawLaunch *launch = g_memdup2(
        &(GnawLaunch){.number = number, .site = site, .scalars = g_steal_pointer(&scalars)}, sizeof *launch);
    begin_phase(launch, "before");
    return launch;
}

int64_t gnaw_launch_number(const GnawLaunch *launch) {
    return launch->number;
}

int64_t gnaw_launch_count(void) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&recorder.lock);
    return recorder.owner == getpid() ? recorder.count : 0;
}

bool gnaw_launch_wants_tensors(G_GNUC_UNUSED const GnawLaunch *launch) {
    return !recorder.options.names || recorder.options.stop_at_nan;
}

static json_t *record_tensor(const GnawLaunch *launch, const json_t *declared, const GnawTensor *tensor,
                             const char *device) {
    if (!recorder.options.save && g_str_equal(launch->phase, "before") && !gnaw_trace_is_read(declared))
        return gnaw_trace_type(tensor);
    if (!recorder.options.save)
        return gnaw_trace_measure(tensor);
    const char *name = gnaw_json_get_string(declared, "name");
    const char *kernel = gnaw_json_get_string(launch->site->json, "kernel");
    g_autofree char *file = gnaw_trace_file_name(launch->phase, kernel, name, device);
    g_autofree char *path = g_strdup_printf("%06" PRId64 "/%s", launch->number, file);
    GError *error = NULL;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&recorder.lock);
    json_t *record = gnaw_trace_files_save(recorder.files, path, tensor, &error);
    fail_on(error);
    return record;
}

static json_t *elements_of(const GnawTensor *tensor) {
    g_autoptr(GString) text = g_string_new("[");
    for (int64_t i = 0; i < gnaw_tensor_count(tensor); i++) {
        g_string_append(text, i ? ", " : "");
        gnaw_trace_append_element(text, tensor, i);
    }
    return json_string(g_string_append_c(text, ']')->str);
}

static json_t *next_tensor(const GnawLaunch *launch) {
    return json_array_get(json_object_get(launch->site->json, "tensors"), json_array_size(launch->tensors));
}

void gnaw_launch_add_unread(GnawLaunch *launch, const char *reason, bool warn) {
    static _Atomic GQuark last_warning;
    json_t *declared = next_tensor(launch);
    json_array_append_new(launch->tensors, gnaw_json_with(declared, "unread", gnaw_json_string(reason)));
    if (warn && atomic_exchange(&last_warning, g_quark_from_string(reason)) != g_quark_from_string(reason))
        fprintf(stderr, "gnaw: launch %" PRId64 ": cannot read %s: %s\n", launch->number,
                gnaw_json_get_string(declared, "name"), reason);
}

void gnaw_launch_note_strides(GnawLaunch *launch, const GnawTensor *layout) {
    json_t *strides = json_array();
    for (int axis = 0; axis < layout->rank; axis++)
        json_array_append_new(strides, json_integer(layout->stride[axis]));
    json_object_set_new(json_array_get(launch->tensors, json_array_size(launch->tensors) - 1), "stride",
                        strides);
}

void gnaw_tap_scalar(const char *name, double value) {
    bool is_whole = value == floor(value) && fabs(value) < 0x1p53;
    next_scalars = next_scalars ? next_scalars : json_object();
    json_object_set_new(next_scalars, name, is_whole ? json_integer((json_int_t)value) : json_real(value));
}

void gnaw_launch_add(GnawLaunch *launch, const GnawTensor *tensor, int64_t room, const char *device) {
    enum { MOST_PRINTED = 64 };
    int64_t span = gnaw_tensor_span(tensor);
    if (span < 0 || (span > 0 && (span > room || !tensor->data))) {
        gnaw_launch_add_unread(launch, "it reaches outside its storage", false);
        return;
    }
    json_t *declared = next_tensor(launch), *entry = json_copy(declared);
    json_array_append_new(launch->tensors, entry);
    json_object_set_new(entry, "device", json_string(device));
    gnaw_launch_note_strides(launch, tensor);
    json_object_update_new(entry, record_tensor(launch, declared, tensor, device));
    if (recorder.options.print && gnaw_tensor_count(tensor) <= MOST_PRINTED)
        json_object_set_new(entry, "elements", elements_of(tensor));
}

/* Adds the phase's tensors to `line`, and writes it. Takes ownership of `line`. */
static void end_phase(GnawLaunch *launch, json_t *line) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&recorder.lock);
    if (recorder.options.print || recorder.options.names) {
        g_autoptr(GString) text = g_string_new(NULL);
        g_string_append_printf(text, "[%" PRId64 "] %s_launch %s\n", launch->number, launch->phase,
                               gnaw_json_get_string(launch->site->json, "kernel"));
        if (recorder.options.print)
            gnaw_trace_append_tensors(text, launch->tensors, launch->phase);
        print_text(text);
    }
    json_object_set_new(line, launch->phase, launch->tensors);
    append_line(line);
}

static bool has_nan(const json_t *tensors, bool (*counts)(const json_t *)) {
    for (size_t i = 0; i < json_array_size(tensors); i++)
        if (counts(json_array_get(tensors, i)) && gnaw_json_get_int(json_array_get(tensors, i), "nans"))
            return true;
    return false;
}

void gnaw_launch_start(GnawLaunch *launch) {
    launch->reads_nan = has_nan(launch->tensors, gnaw_trace_is_read);
    end_phase(launch, json_pack("{sI si so*}", "launch", (json_int_t)launch->number, "site",
                                launch->site->number, "scalars", g_steal_pointer(&launch->scalars)));
    begin_phase(launch, "after");
}

void gnaw_launch_end(GnawLaunch *launch, const char *checks) {
    bool makes_nan = !launch->reads_nan && has_nan(launch->tensors, gnaw_trace_is_written);
    end_phase(launch, json_pack("{sI so* so*}", "launch", (json_int_t)launch->number, "makes_nan",
                                makes_nan ? json_true() : NULL, "checks",
                                checks ? json_loads(checks, 0, NULL) : NULL));
    if (makes_nan && recorder.options.stop_at_nan) {
        fflush(NULL);
        _exit(GNAW_RECORDER_STOPPED);
    }
    g_free(launch);
}
