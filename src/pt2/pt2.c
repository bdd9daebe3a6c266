/* Finding the program in the archive. */
#include "pt2/reader.h"

enum { SCHEMA_MAJOR = 8 };

void gnaw_pt2_fail(GnawPt2Reader *reader, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (!reader->error)
        reader->error = g_error_new_valist(GNAW_ERROR, GNAW_ERROR_INPUT, format, arguments);
    va_end(arguments);
}

json_t *gnaw_pt2_read_json(GnawPt2Reader *reader, const char *entry) {
    g_autoptr(GBytes) bytes =
        reader->error ? NULL : gnaw_archive_read(reader->archive, entry, &reader->error);
    if (!bytes)
        return NULL;
    json_t *json = gnaw_json_parse(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), &reader->error);
    if (!json)
        g_prefix_error(&reader->error, "%s: ", entry);
    return json;
}

bool gnaw_pt2_recognises(GBytes *bytes) {
    g_autoptr(GnawArchive) archive = gnaw_archive_open(bytes, NULL);
    return archive && gnaw_archive_has(archive, "archive_format");
}

static char *find_model(GnawArchive *archive, GError **error) {
    g_autoptr(GPtrArray) models = g_ptr_array_new_with_free_func(g_free);
    bool compiled = false;
    for (const char *const *name = gnaw_archive_names(archive); *name; name++) {
        compiled |= g_str_has_prefix(*name, "data/aotinductor/");
        if (g_str_has_prefix(*name, "models/") && g_str_has_suffix(*name, ".json"))
            g_ptr_array_add(models,
                            g_strndup(*name + strlen("models/"), strlen(*name) - strlen("models/.json")));
    }
    if (models->len == 1)
        return g_ptr_array_steal_index(models, 0);
    if (models->len > 1)
        (void)gnaw_bad_input(error, "it holds %u programs; save one alone with torch.export.save",
                             models->len);
    else if (compiled)
        (void)gnaw_bad_input(error, "it is a package that AOTInductor compiled, which holds no graph; "
                                    "save the exported program with torch.export.save");
    else if (gnaw_archive_has(archive, "data.pkl"))
        (void)gnaw_bad_input(error,
                             "torch.save or torch.jit.save wrote it, and gnaw needs torch.export.save");
    else
        (void)gnaw_bad_input(error, "it is a zip, but not one from torch.export.save of torch 2.9 or later");
    return NULL;
}

/* NULL if the program has no symbolic size. */
static json_t *read_ranges(const json_t *program) {
    const json_t *constraints = json_object_get(program, "range_constraints");
    json_t *range, *ranges = json_object_size(constraints) ? json_object() : NULL;
    const char *symbol;
    json_object_foreach ((json_t *)constraints, symbol, range)
        json_object_set_new(
            ranges, symbol,
            json_pack("[O?O?]", json_object_get(range, "min_val"), json_object_get(range, "max_val")));
    return ranges;
}

static json_t *read_case(GnawPt2Reader *reader) {
    g_autofree char *entry = g_strdup_printf("models/%s.json", reader->model);
    g_autoptr(json_t) program = gnaw_pt2_read_json(reader, entry);
    const json_t *module = json_object_get(program, "graph_module");
    int64_t major = gnaw_json_get_int(json_object_get(program, "schema_version"), "major");
    if (major != SCHEMA_MAJOR)
        gnaw_pt2_fail(reader, "its schema has version %jd, and gnaw reads version %d", (intmax_t)major,
                      SCHEMA_MAJOR);
    g_autoptr(json_t) input_values = gnaw_pt2_input_values(reader, module);
    return json_pack("{sis{ss*}sosOso*}", "format", GNAW_CASE_FORMAT, "settings", "torch",
                     gnaw_json_get_string(program, "torch_version"), "graph",
                     gnaw_pt2_graph(reader, module, input_values), "origins", reader->origins, "ranges",
                     read_ranges(program));
}

GnawCase *gnaw_pt2_parse(GBytes *bytes, const char *store, GError **error) {
    g_autoptr(GnawArchive) archive = gnaw_archive_open(bytes, error);
    g_autofree char *model = archive ? find_model(archive, error) : NULL;
    if (!model)
        return NULL;
    g_autoptr(json_t) origins = json_array();
    g_autoptr(GHashTable) numbers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    GnawPt2Reader reader = {NULL, archive, model, store, origins, numbers};
    g_autoptr(json_t) json = read_case(&reader);
    if (!reader.error)
        return gnaw_case_from_json(json, store, error);
    g_propagate_error(error, reader.error);
    return NULL;
}
