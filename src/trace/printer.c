#include "trace/printer.h"

#include "tensor/saved.h"
#include "trace/difference.h"

/* PyTorch's printer creates this folder, but may omit the slash and write "aoti_torch<name>" beside it. */
#define PRINTER_FOLDER "aoti_torch"

static char *where_files_are(const char *folder) {
    g_autofree char *name = g_path_get_basename(folder);
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    bool beside = g_str_equal(name, PRINTER_FOLDER) && listing && !g_dir_read_name(listing);
    return g_build_filename(folder, beside ? ".." : NULL, NULL);
}

/* By kernel, by tensor and by phase, the name of the file. */
static json_t *list_files(const char *folder, GError **error) {
    g_autoptr(GRegex) pattern = g_regex_new(
        "^(?:" PRINTER_FOLDER ")?(before|after)_launch_(.+?)_((?:buf|arg|primals_|tangents_)\\d+.*?)"
        "(?:_(?:cpu|cuda|xpu|mps)(?::\\d+)?)?\\.pt$",
        0, 0, NULL);
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    g_autoptr(json_t) files = json_object();
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autoptr(GMatchInfo) match = NULL;
        if (!g_utf8_validate(name, -1, NULL) || !g_regex_match(pattern, name, 0, &match))
            continue;
        g_auto(GStrv) parts = g_match_info_fetch_all(match);
        g_autoptr(json_t) file = json_pack("{s{s{ss}}}", parts[2], parts[3], parts[1], name);
        json_object_update_recursive(files, file);
    }
    if (json_object_size(files))
        return g_steal_pointer(&files);
    (void)gnaw_bad_input(
        error, "%s holds neither a trace's " GNAW_TRACE_INDEX " nor files of PyTorch's printer", folder);
    return NULL;
}

static json_t *tensor_in(const json_t *phases, const char *phase, const char *name, const char *role) {
    return json_pack("{ss ss sO*}", "name", name, "role", role, "file", json_object_get(phases, phase));
}

/* Copies the launches of `like`. Each file is assigned to the last launch that could have written it. */
static void copy_launches(GnawTrace *trace, json_t *files, const GnawTrace *like) {
    json_array_extend(trace->launches, like->launches);
    for (size_t i = json_array_size(like->launches); i-- > 0;) {
        json_t *launch = json_copy(json_array_get(like->launches, i));
        json_t *kernel = json_object_get(files, gnaw_trace_kernel(launch));
        g_autoptr(json_t) before = json_array();
        g_autoptr(json_t) after = json_array();
        const json_t *declared = json_object_get(json_object_get(launch, "site"), "tensors");
        for (size_t t = 0; t < json_array_size(declared); t++) {
            const char *name = gnaw_trace_text(json_array_get(declared, t), "name");
            const char *role = gnaw_trace_text(json_array_get(declared, t), "role");
            json_array_append_new(before, tensor_in(json_object_get(kernel, name), "before", name, role));
            json_array_append_new(after, tensor_in(json_object_get(kernel, name), "after", name, role));
            json_object_del(kernel, name);
        }
        json_object_update_existing_new(launch, json_pack("{sO sO}", "before", before, "after", after));
        json_array_set_new(trace->launches, i, launch);
    }
}

static GPtrArray *read_phase(const char *folder, const json_t *phases, const char *phase) {
    g_autofree char *path = g_build_filename(folder, gnaw_trace_text(phases, phase), NULL);
    return gnaw_saved_read(path, NULL, NULL);
}

/* A file that cannot be read counts as a change, and is reported once it is compared. */
static bool changed(const char *folder, const json_t *phases) {
    g_autoptr(GPtrArray) before = read_phase(folder, phases, "before");
    g_autoptr(GPtrArray) after = read_phase(folder, phases, "after");
    if (!before || !after || before->len != 1 || after->len != 1)
        return json_object_get(phases, "after") != NULL;
    g_autoptr(json_t) difference =
        gnaw_difference_find(&((GnawSavedTensor *)before->pdata[0])->tensor,
                             &((GnawSavedTensor *)after->pdata[0])->tensor, (GnawTolerance){0, 0});
    return difference != NULL;
}

/* Inputs of the graph come before all buffers. */
static int64_t buffer_number(const char *name) {
    return g_str_has_prefix(name, "buf") ? g_ascii_strtoll(name + strlen("buf"), NULL, 10) : -1;
}

static int by_buffer_number(const void *a, const void *b) {
    const char *first = *(char *const *)a, *second = *(char *const *)b;
    int64_t x = buffer_number(first), y = buffer_number(second);
    return x != y ? (x > y) - (x < y) : strcmp(first, second);
}

static void add_launch(GPtrArray *launches, const char *kernel, json_t *tensors, const char *last) {
    g_ptr_array_add(launches, json_pack("{ss s{ss so} s[] s[]}", "last", last, "site", "kernel", kernel,
                                        "tensors", json_copy(tensors), "before", "after"));
}

/* A fused kernel is taken to be launched once, and any other once for each output. */
static void infer_launches(GPtrArray *launches, const char *folder, const char *kernel, json_t *files) {
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (void *at = json_object_iter(files); at; at = json_object_iter_next(files, at))
        g_ptr_array_add(names, (char *)json_object_iter_key(at));
    g_ptr_array_sort(names, by_buffer_number);
    g_autoptr(json_t) tensors = json_array();
    for (guint i = 0; i < names->len; i++) {
        const char *name = names->pdata[i];
        bool output = changed(folder, json_object_get(files, name));
        json_array_append_new(tensors, json_pack("{ss ss}", "name", name, "role", output ? "out" : "in"));
        if (i + 1 == names->len || (output && !strstr(kernel, "fused"))) {
            add_launch(launches, kernel, tensors, name);
            json_array_clear(tensors);
        }
    }
}

static int by_last_tensor(const void *a, const void *b) {
    const char *first = gnaw_trace_text(*(json_t *const *)a, "last");
    const char *second = gnaw_trace_text(*(json_t *const *)b, "last");
    return by_buffer_number(&first, &second);
}

static GnawTrace *infer(const char *folder, json_t *files) {
    g_autoptr(GPtrArray) launches = g_ptr_array_new();
    for (void *at = json_object_iter(files); at; at = json_object_iter_next(files, at))
        infer_launches(launches, folder, json_object_iter_key(at), json_object_iter_value(at));
    g_ptr_array_sort(launches, by_last_tensor);
    GnawTrace *trace = gnaw_trace_new(folder, json_object());
    for (guint i = 0; i < launches->len; i++) {
        json_object_set_new(launches->pdata[i], "launch", json_integer(i));
        json_array_append_new(trace->launches, launches->pdata[i]);
    }
    return trace;
}

GnawTrace *gnaw_printer_read(const char *path, const GnawTrace *like, GError **error) {
    g_autofree char *folder = where_files_are(path);
    g_autoptr(json_t) files = list_files(folder, error);
    if (!files)
        return NULL;
    g_autoptr(GnawTrace) inferred = like ? NULL : infer(folder, files);
    GnawTrace *trace = gnaw_trace_new(folder, json_object());
    copy_launches(trace, files, like ? like : inferred);
    return trace;
}
