/* Telling the kinds of INPUT apart. */
#include "base/file.h"
#include "cli/cli.h"
#include "graph/devices.h"
#include "graph/draft.h"
#include "pt2/pt2.h"
#include "tensor/archive.h"

static GnawCase *open_folder(const char *path, GError **error) {
    /* For an output folder, open its reduced case, or the captured one if there is no reduced case yet. */
    static const char *const places[] = {"", "case", "original"};
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        g_autofree char *folder = g_build_filename(path, places[i], NULL);
        g_autofree char *file = g_build_filename(folder, "case.json", NULL);
        if (g_file_test(file, G_FILE_TEST_EXISTS))
            return gnaw_case_load(folder, error);
    }
    (void)gnaw_bad_input(error, "%s is a folder, but not a case: it has no case.json", path);
    return NULL;
}

static char *make_store(const char *scratch, GError **error) {
    g_autofree char *folder = g_build_filename(scratch, "input", NULL);
    return gnaw_file_make_folder(folder, error) ? g_canonicalize_filename(folder, NULL) : NULL;
}

static GnawCase *read_program(GBytes *bytes, const char *store, GError **error) {
    GnawCase *kase = gnaw_pt2_parse(bytes, store, error);
    bool is_made_up = false;
    for (guint i = 0; kase && i < kase->graph->n_inputs; i++)
        is_made_up |= kase->graph->nodes[i].value->fill && gnaw_value_bytes(kase->graph->nodes[i].value) > 0;
    if (is_made_up)
        gnaw_cli_note("the program was saved without example inputs, so gnaw uses seeded random values, and "
                      "ones for integers and masks");
    return kase;
}

static GnawCase *open_pt2(GBytes *bytes, const char *scratch, GError **error) {
    g_autofree char *store = scratch ? make_store(scratch, error) : NULL;
    return store || !scratch ? read_program(bytes, store, error) : NULL;
}

/* A script dumped by the AOTInductor minifier holds only settings and the path of an exported program. */
static GnawCase *open_dumped_program(const json_t *answer, const char *store, GError **error) {
    const char *path = gnaw_json_get_string(answer, "pt2");
    g_autoptr(GBytes) bytes = gnaw_file_map(path, UINT64_MAX, error);
    if (!bytes)
        return NULL;
    g_autoptr(GnawCase) program = read_program(bytes, store, error);
    if (!program) {
        g_prefix_error(error, "%s: ", path);
        return NULL;
    }
    GnawSettings settings;
    return gnaw_settings_from_json(program->arena, json_object_get(answer, "settings"), &settings, error)
               ? gnaw_case_with_settings(program, &settings)
               : NULL;
}

static GnawCase *open_in_python(const char *function, const char *path, const char *scratch, GError **error) {
    g_autoptr(GnawScratch) own = scratch ? NULL : gnaw_cli_scratch_new(error);
    g_autofree char *store = scratch || own ? make_store(scratch ? scratch : own, error) : NULL;
    g_autoptr(GnawPython) python = store ? gnaw_python_find(gnaw_cli.python, error) : NULL;
    if (!python)
        return NULL;
    g_autoptr(json_t) request = json_pack("{sososs?}", "script", gnaw_json_string(path), "store",
                                          gnaw_json_string(store), "device", gnaw_cli.device);
    g_autoptr(json_t) answer = gnaw_python_call(python, function, request, error);
    if (!answer)
        return NULL;
    size_t index;
    json_t *note, *kase = json_object_get(answer, "case");
    json_array_foreach (json_object_get(answer, "notes"), index, note)
        gnaw_cli_note("%s", json_string_value(note));
    return kase ? gnaw_case_from_json(kase, store, error) : open_dumped_program(answer, store, error);
}

static bool holds(GBytes *bytes, const char *text) {
    return memmem(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), text, strlen(text));
}

#define READ_MODULE "gnaw.modules.reading:read"

static bool is_module(GBytes *bytes) {
    return holds(bytes, "ML\xefR") || holds(bytes, "func.func") || holds(bytes, "HloModule ") ||
           holds(bytes, "ENTRY ");
}

static GnawCase *open_any(const char *path, const char *scratch, GError **error) {
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *name = g_path_get_basename(path);
    g_autofree char *meta = g_build_filename(path, "functions", "forward.meta", NULL);
    if (g_file_test(meta, G_FILE_TEST_EXISTS))
        return open_in_python(READ_MODULE, path, scratch, error);
    if (g_file_test(path, G_FILE_TEST_IS_DIR))
        return open_folder(path, error);
    if (g_str_equal(name, "case.json"))
        return gnaw_case_load(folder, error);
    g_autoptr(GBytes) bytes = gnaw_file_map(path, UINT64_MAX, error);
    if (!bytes)
        return NULL;
    GnawCase *kase = NULL;
    if (gnaw_archive_is_zip(bytes))
        kase = open_pt2(bytes, scratch, error);
    else if (g_bytes_get_size(bytes) == 0)
        (void)gnaw_bad_input(error, "it is empty");
    else if (holds(bytes, "from torch._dynamo.repro."))
        kase = open_in_python("gnaw.dumps:read", path, scratch, error);
    else if (g_str_has_suffix(name, ".py"))
        (void)gnaw_bad_input(error,
                             "it is not a script that PyTorch dumped; for any other program use gnaw run");
    else if (is_module(bytes))
        kase = open_in_python(READ_MODULE, path, scratch, error);
    else
        (void)gnaw_bad_input(error, "it is not a case folder, a .pt2 from torch.export.save or a script that "
                                    "PyTorch dumped, nor StableHLO or HLO");
    if (!kase)
        g_prefix_error(error, "%s: ", path);
    return kase;
}

GnawCase *gnaw_cli_open_input(const char *path, const char *scratch, GError **error) {
    char *device = gnaw_cli.device ? g_strstrip(gnaw_cli.device) : NULL;
    for (char *letter = device; letter && *letter; letter++)
        *letter = g_ascii_tolower(*letter);
    if (device && !gnaw_device_is_name(device)) {
        (void)gnaw_bad_input(error, "--device takes a device such as cpu, cuda or cuda:1, not '%s'", device);
        return NULL;
    }
    g_autoptr(GnawCase) kase = open_any(path, scratch, error);
    if (kase && kase->module && device && !g_str_equal(device, "cpu")) {
        (void)gnaw_bad_input(error, "gnaw runs StableHLO only on the CPU; for another device, give --test");
        return NULL;
    }
    return kase && device ? gnaw_case_to_device(kase, device, error) : g_steal_pointer(&kase);
}
