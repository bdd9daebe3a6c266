/* A case on disk: case.json, and a store named tensors/. */
#include "base/file.h"
#include "base/process.h"
#include "graph/draft.h"

#include <errno.h>
#include <stdio.h>

GnawCase *gnaw_case_load(const char *folder, GError **error) {
    g_autofree char *path = g_build_filename(folder, "case.json", NULL);
    g_autofree char *tensors = g_build_filename(folder, "tensors", NULL);
    g_autofree char *store = g_canonicalize_filename(tensors, NULL);
    g_autoptr(GBytes) text = gnaw_file_map(path, GNAW_JSON_MAX_BYTES, error);
    if (!text)
        return NULL;
    g_autoptr(GnawCase) kase =
        gnaw_case_parse(g_bytes_get_data(text, NULL), g_bytes_get_size(text), store, error);
    bool is_ending = !gnaw_process_go_on(NULL); /* an interrupted run still reads its result back */
    for (guint i = 0; kase && i < kase->graph->n_inputs; i++) {
        const GnawNode *input = &kase->graph->nodes[i];
        if (!input->value->data)
            continue;
        GnawTensor tensor;
        g_autoptr(GBytes) bytes =
            is_ending || gnaw_process_go_on(error) ? gnaw_case_map_input(kase, input, &tensor, error) : NULL;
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
    return share_tensors(kase, store, false, error) ? gnaw_case_with_store(kase, store) : NULL;
}

/* Each key of the case and of a graph starts a line, and so does each node and origin. That lets a case be
 * read, searched and compared with the usual tools. */
static void append_lines(GString *text, json_t *object) {
    const char *key, *separator = "{";
    json_t *part, *item;
    size_t index;
    json_object_foreach (object, key, part) {
        g_string_append_printf(text, "%s\"%s\": ", separator, key);
        separator = ",\n";
        if (g_str_equal(key, "subgraphs") || (g_str_equal(key, "source") && json_object_get(part, "lines")) ||
            (!g_str_equal(key, "ranges") && json_object_get(part, "outputs"))) {
            append_lines(text, part);
        } else if (g_strv_contains((const char *[]){"inputs", "ops", "origins", "lines", NULL}, key)) {
            g_string_append_c(text, '[');
            json_array_foreach (part, index, item) {
                g_autofree char *line = gnaw_json_text(item);
                g_string_append(g_string_append(text, index ? ",\n  " : "\n  "), line);
            }
            g_string_append_c(text, ']');
        } else {
            g_autofree char *line = gnaw_json_text(part);
            g_string_append(text, line);
        }
    }
    g_string_append_c(text, '}');
}

static char *case_text(const GnawCase *kase) {
    g_autoptr(json_t) json = gnaw_case_json(kase, GNAW_USED_ORIGINS);
    GString *text = g_string_new(NULL);
    append_lines(text, json);
    return g_string_free(g_string_append_c(text, '\n'), FALSE);
}

/* Adds new tensors before case.json is replaced, and removes old ones after, so the case is always valid. */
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
