/* A case on disk: case.json, and a store named tensors/. */
#include "base/file.h"
#include "graph/case.h"

#include <errno.h>
#include <stdio.h>

GnawCase *gnaw_case_load(const char *folder, GError **error) {
    g_autofree char *path = g_build_filename(folder, "case.json", NULL);
    g_autofree char *tensors = g_build_filename(folder, "tensors", NULL);
    g_autofree char *store = g_canonicalize_filename(tensors, NULL);
    g_autoptr(json_t) json = gnaw_json_read(path, error);
    if (!json)
        return NULL;
    g_autoptr(GnawCase) kase = gnaw_case_new(json, store, error);
    for (guint i = 0; kase && i < kase->graph->n_inputs; i++) {
        const GnawNode *input = &kase->graph->nodes[i];
        if (!gnaw_value_is_tensor(input->value) || !json_object_get(input->value, "data"))
            continue;
        GnawTensor tensor;
        g_autoptr(GBytes) bytes = gnaw_case_map_input(kase, input, &tensor, error);
        if (!bytes)
            g_clear_pointer(&kase, gnaw_case_unref);
    }
    if (!kase)
        g_prefix_error(error, "%s: ", path);
    return g_steal_pointer(&kase);
}

static bool share_tensors(const GnawCase *kase, const char *store, bool durable, GError **error) {
    g_autoptr(GHashTable) hashes = g_hash_table_new(g_str_hash, g_str_equal);
    gnaw_case_add_hashes(kase, hashes);
    if (!gnaw_file_make_folder(store, error))
        return false;
    GHashTableIter each;
    g_hash_table_iter_init(&each, hashes);
    for (gpointer hash; g_hash_table_iter_next(&each, &hash, NULL);)
        if (!gnaw_store_share(kase->store, store, hash, durable, error))
            return false;
    return true;
}

GnawCase *gnaw_case_move(const GnawCase *kase, const char *store, GError **error) {
    return share_tensors(kase, store, false, error) ? gnaw_case_new(kase->json, store, error) : NULL;
}

typedef struct {
    GString *text;
    const json_t *all_origins;
    json_t *used_origins;
    GHashTable *renumbered; /* origin -> its new index + 1 */
} Writer;

static void append_json(Writer *writer, const json_t *json) {
    g_autofree char *text = gnaw_json_text(json);
    g_string_append(writer->text, text);
}

/* One item a line, so that a case can be read, searched and compared with the usual tools. */
static void append_lines(Writer *writer, const char *key, const json_t *items) {
    size_t index;
    json_t *item;
    g_string_append_printf(writer->text, "\"%s\": [", key);
    json_array_foreach (items, index, item) {
        const json_t *number = json_object_get(item, "origin");
        json_t *origin = number ? json_array_get(writer->all_origins, json_integer_value(number)) : NULL;
        if (origin && !g_hash_table_contains(writer->renumbered, origin)) {
            json_array_append(writer->used_origins, origin);
            g_hash_table_insert(writer->renumbered, origin,
                                GSIZE_TO_POINTER(json_array_size(writer->used_origins)));
        }
        json_int_t place = (json_int_t)GPOINTER_TO_SIZE(g_hash_table_lookup(writer->renumbered, origin));
        g_autoptr(json_t) line = number
                                     ? gnaw_json_with(item, "origin", place ? json_integer(place - 1) : NULL)
                                     : json_incref(item);
        g_string_append(writer->text, index ? ",\n  " : "\n  ");
        append_json(writer, line);
    }
    g_string_append(writer->text, "]");
}

static void append_graph(Writer *writer, const json_t *graph) {
    const char *name, *separator = ",\n\"subgraphs\": {\n";
    json_t *subgraph, *subgraphs = json_object_get(graph, "subgraphs");
    g_string_append(writer->text, "{\n");
    append_lines(writer, "inputs", json_object_get(graph, "inputs"));
    g_string_append(writer->text, ",\n");
    append_lines(writer, "ops", json_object_get(graph, "ops"));
    g_string_append(writer->text, ",\n\"outputs\": ");
    append_json(writer, json_object_get(graph, "outputs"));
    if (gnaw_json_get_bool(graph, "bare_output"))
        g_string_append(writer->text, ",\n\"bare_output\": true");
    json_object_foreach (subgraphs, name, subgraph) {
        g_string_append_printf(writer->text, "%s\"%s\": ", separator, name);
        append_graph(writer, subgraph);
        separator = ",\n";
    }
    g_string_append(writer->text, json_object_size(subgraphs) ? "}}" : "}");
}

static char *case_text(const GnawCase *kase) {
    g_autoptr(json_t) origins = json_array();
    g_autoptr(GHashTable) renumbered = g_hash_table_new(NULL, NULL);
    Writer writer = {g_string_new(NULL), json_object_get(kase->json, "origins"), origins, renumbered};
    g_string_printf(writer.text, "{\"format\": %d,\n\"settings\": ", GNAW_CASE_FORMAT);
    append_json(&writer, kase->settings);
    if (json_is_object(json_object_get(kase->json, "ranges"))) {
        g_string_append(writer.text, ",\n\"ranges\": ");
        append_json(&writer, json_object_get(kase->json, "ranges"));
    }
    g_string_append(writer.text, ",\n\"graph\": ");
    append_graph(&writer, kase->graph->json);
    g_string_append(writer.text, ",\n");
    g_autoptr(json_t) used = json_copy(origins);
    append_lines(&writer, "origins", used);
    g_string_append(writer.text, "}\n");
    return g_string_free(writer.text, FALSE);
}

/* New tensors come first and old ones go last, so either case.json finds all that it names. */
static bool save_in_place(const GnawCase *kase, const char *folder, bool durable, GError **error) {
    g_autofree char *path = g_build_filename(folder, "case.json", NULL);
    g_autofree char *store = g_build_filename(folder, "tensors", NULL);
    g_autofree char *text = case_text(kase);
    if (!share_tensors(kase, store, durable, error) ||
        !gnaw_file_write(path, text, strlen(text), durable, error))
        return false;
    g_autoptr(GHashTable) hashes = g_hash_table_new(g_str_hash, g_str_equal);
    gnaw_case_add_hashes(kase, hashes);
    gnaw_store_prune(store, hashes);
    return true;
}

bool gnaw_case_save(const GnawCase *kase, const char *folder, bool durable, GError **error) {
    if (g_file_test(folder, G_FILE_TEST_EXISTS))
        return save_in_place(kase, folder, durable, error);
    g_autofree char *whole = g_canonicalize_filename(folder, NULL);
    g_autofree char *partial = g_strconcat(whole, ".partial-XXXXXX", NULL);
    if (!g_mkdtemp_full(partial, 0777))
        return gnaw_cannot_do(error, "make the folder", folder);
    bool saved = save_in_place(kase, partial, durable, error) &&
                 (rename(partial, whole) == 0 || gnaw_cannot_do(error, "make the folder", folder));
    if (!saved)
        gnaw_file_remove_tree(partial);
    return saved;
}
