#include "graph/case.h"

#include "graph/settings.h"

static bool verify_inputs(const GnawGraph *graph, GError **error) {
    for (guint i = 0; i < graph->n_inputs; i++) {
        const json_t *value = graph->nodes[i].value;
        bool given = gnaw_value_is_tensor(value)
                         ? json_object_get(value, "data") || json_object_get(value, "fill")
                         : json_object_get(value, "scalar") != NULL;
        if (!given)
            return gnaw_bad_input(error, "input %s has no \"data\", \"fill\" or \"scalar\"",
                                  graph->nodes[i].name);
    }
    return true;
}

GnawCase *gnaw_case_new(json_t *json, const char *store, GError **error) {
    int64_t format = gnaw_json_get_int(json, "format");
    if (format != GNAW_CASE_FORMAT) {
        (void)(format > GNAW_CASE_FORMAT
                   ? gnaw_bad_input(error, "format %jd is newer than this gnaw: upgrade gnaw",
                                    (intmax_t)format)
                   : gnaw_bad_input(error, "not a gnaw case: it has no \"format\" that is a whole number"));
        return NULL;
    }
    const json_t *settings = json_object_get(json, "settings");
    if (!gnaw_settings_verify(settings, error))
        return NULL;
    g_autoptr(GnawGraph) graph = gnaw_graph_new(json_object_get(json, "graph"), error);
    if (!graph || !verify_inputs(graph, error))
        return NULL;
    GnawCase *kase = g_rc_box_new(GnawCase);
    *kase = (GnawCase){json_incref(json), g_steal_pointer(&graph), settings, g_strdup(store)};
    return kase;
}

GnawCase *gnaw_case_new_empty(json_t *settings, const char *store, GError **error) {
    g_autoptr(json_t) json = json_pack("{sisOs{s[]s[]s[]}}", "format", GNAW_CASE_FORMAT, "settings", settings,
                                       "graph", "inputs", "ops", "outputs");
    return gnaw_case_new(json, store, error);
}

GnawCase *gnaw_case_ref(const GnawCase *kase) {
    return g_rc_box_acquire((GnawCase *)kase);
}

static void clear_case(gpointer data) {
    GnawCase *kase = data;
    gnaw_graph_free(kase->graph);
    json_decref(kase->json);
    g_free(kase->store);
}

void gnaw_case_unref(GnawCase *kase) {
    g_rc_box_release_full(kase, clear_case);
}

static GnawCase *with_part(const GnawCase *kase, const char *key, json_t *part) {
    g_autoptr(json_t) json = gnaw_json_with(kase->json, key, part);
    g_autoptr(GError) error = NULL;
    GnawCase *changed = gnaw_case_new(json, kase->store, &error);
    if (!changed)
        g_error("gnaw built an unsound case: %s", error->message);
    return changed;
}

GnawCase *gnaw_case_with_graph(const GnawCase *kase, json_t *graph) {
    return with_part(kase, "graph", graph);
}

GnawCase *gnaw_case_with_setting(const GnawCase *kase, const char *key, json_t *value_or_null) {
    return with_part(kase, "settings", gnaw_json_with(kase->settings, key, value_or_null));
}

void gnaw_case_add_hashes(const GnawCase *kase, GHashTable *hashes) {
    for (guint i = 0; i < kase->graph->n_inputs; i++) {
        const json_t *value = kase->graph->nodes[i].value;
        if (gnaw_value_is_tensor(value) && json_object_get(value, "data"))
            g_hash_table_add(hashes, (char *)gnaw_json_get_string(value, "data"));
    }
}

int64_t gnaw_case_input_bytes(const GnawCase *kase) {
    g_autoptr(GHashTable) shared = g_hash_table_new(NULL, NULL);
    uint64_t bytes = 0;
    for (guint i = 0; i < kase->graph->n_inputs; i++) {
        const json_t *value = kase->graph->nodes[i].value;
        if (gnaw_value_is_tensor(value) &&
            (!json_object_get(value, "storage") ||
             g_hash_table_add(shared, GSIZE_TO_POINTER(gnaw_json_get_int(value, "storage")))))
            bytes = MIN(bytes + (uint64_t)gnaw_value_bytes(value), INT64_MAX);
    }
    return (int64_t)bytes;
}

void gnaw_case_key(const GnawCase *kase, char key[GNAW_HASH_SIZE]) {
    const GnawGraph *graph = kase->graph;
    g_autoptr(json_t) parts =
        json_pack("[OOO?]", kase->settings, graph->outputs, json_object_get(graph->json, "subgraphs"));
    for (const GnawNode *node = graph->nodes; node < graph->nodes + graph->n_nodes; node++)
        json_array_append_new(
            parts, node->target ? json_pack("[ssO?O?]", node->name, node->target, node->args, node->kwargs)
                                : json_pack("[sO]", node->name, node->value));
    g_autofree char *text = json_dumps(parts, JSON_COMPACT | JSON_SORT_KEYS);
    gnaw_store_hash(text, strlen(text), key);
}

const json_t *gnaw_case_origin(const GnawCase *kase, const GnawNode *node) {
    const json_t *index = json_object_get(node->json, "origin");
    return json_is_integer(index)
               ? json_array_get(json_object_get(kase->json, "origins"), json_integer_value(index))
               : NULL;
}

const json_t *gnaw_case_user_frame(const GnawCase *kase, const GnawNode *node) {
    const json_t *stack = json_object_get(gnaw_case_origin(kase, node), "stack"), *innermost = NULL;
    for (size_t depth = json_array_size(stack); depth-- > 0;) {
        const json_t *frame = json_array_get(stack, depth);
        const char *file = gnaw_json_get_string(frame, "file");
        if (file && !strstr(file, "-packages/torch/"))
            return frame;
        innermost = innermost || !file ? innermost : frame;
    }
    return innermost;
}

const json_t *gnaw_case_module(const GnawCase *kase, const GnawNode *node) {
    const json_t *modules = json_object_get(gnaw_case_origin(kase, node), "modules");
    return json_array_get(modules, json_array_size(modules) - 1);
}

char *gnaw_case_describe_origin(const GnawCase *kase, const GnawNode *node) {
    const json_t *frame = gnaw_case_user_frame(kase, node);
    GString *text = g_string_new(NULL);
    if (frame) {
        g_autofree char *file = g_path_get_basename(gnaw_json_get_string(frame, "file"));
        g_string_printf(text, "%s:%jd", file, (intmax_t)gnaw_json_get_int(frame, "line"));
    }
    const char *path = gnaw_json_get_string(gnaw_case_module(kase, node), "path");
    if (path && *path)
        g_string_append_printf(text, "%sin %s", frame ? ", " : "", path);
    return g_string_free(text, text->len == 0);
}

GBytes *gnaw_case_map_input(const GnawCase *kase, const GnawNode *input, GnawTensor *tensor, GError **error) {
    const char *hash = gnaw_json_get_string(input->value, "data");
    g_autoptr(GBytes) bytes = gnaw_store_map(kase->store, hash, error);
    if (bytes && (int64_t)g_bytes_get_size(bytes) != gnaw_value_bytes(input->value)) {
        (void)gnaw_bad_input(error, "%s has %zu bytes, not %jd", hash, g_bytes_get_size(bytes),
                             (intmax_t)gnaw_value_bytes(input->value));
        g_clear_pointer(&bytes, g_bytes_unref);
    }
    if (!bytes) {
        g_prefix_error(error, "the tensor of input %s: ", input->name);
        return NULL;
    }
    *tensor = gnaw_value_layout(input->value);
    if (gnaw_tensor_count(tensor) > 0)
        tensor->data = (const char *)g_bytes_get_data(bytes, NULL) +
                       gnaw_json_get_int(input->value, "offset") * tensor->dtype->size;
    return g_steal_pointer(&bytes);
}
