#include "graph/case.h"

static bool verify_inputs(const GnawGraph *graph, GError **error) {
    gnaw_foreach_input (input, graph) {
        const GnawValue *value = input->value;
        if (!value->data && !value->fill && !value->scalar)
            return gnaw_bad_input(error, "input %s has no \"data\", \"fill\" or \"scalar\"", input->name);
        if (value->dtype && !gnaw_value_fits(value))
            return gnaw_bad_input(error, "input %s does not fit its storage", input->name);
    }
    return true;
}

GnawCase *gnaw_case_new(GnawCase parts, GError **error) {
    g_autoptr(GnawCase) kase = g_rc_box_dup(sizeof parts, &parts);
    return parts.graph && verify_inputs(parts.graph, error) ? g_steal_pointer(&kase) : NULL;
}

GnawCase *gnaw_case_ref(const GnawCase *kase) {
    return g_rc_box_acquire((GnawCase *)kase);
}

static void clear_case(gpointer data) {
    GnawCase *kase = data;
    g_clear_pointer(&kase->graph, gnaw_graph_free);
    gnaw_arena_unref(kase->arena);
}

void gnaw_case_unref(GnawCase *kase) {
    g_rc_box_release_full(kase, clear_case);
}

static guint count_picks(const GnawGraph *graph) {
    guint count = 0;
    gnaw_foreach_op (op, graph)
        count += gnaw_node_picks(op);
    for (guint i = 0; i < graph->n_subgraphs; i++)
        count += count_picks(graph->subgraphs[i]);
    return count;
}

guint gnaw_case_size(const GnawCase *kase) {
    guint lines = 0;
    for (const char *letter = kase->source; letter && *letter; letter++)
        lines += *letter != '\n' && (letter[1] == '\n' || !letter[1]);
    return kase->source
               ? lines
               : gnaw_graph_count_all_ops(kase->graph) - (kase->module ? count_picks(kase->graph) : 0);
}

void gnaw_case_add_hashes(const GnawCase *kase, GHashTable *hashes) {
    gnaw_foreach_input (input, kase->graph)
        if (input->value->data)
            g_hash_table_add(hashes, (char *)input->value->data);
}

int64_t gnaw_case_input_bytes(const GnawCase *kase) {
    g_autoptr(GHashTable) shared = g_hash_table_new(NULL, NULL);
    uint64_t bytes = 0;
    gnaw_foreach_input (input, kase->graph) {
        const GnawValue *value = input->value;
        if (value->dtype &&
            (!value->has_storage || g_hash_table_add(shared, GSIZE_TO_POINTER(value->storage))))
            bytes = MIN(bytes + (uint64_t)gnaw_value_bytes(value), INT64_MAX);
    }
    return (int64_t)bytes;
}

GBytes *gnaw_case_map_input(const GnawCase *kase, const GnawNode *input, GnawTensor *tensor, GError **error) {
    const GnawValue *value = input->value;
    g_autoptr(GBytes) bytes = gnaw_store_map(kase->store, value->data, error);
    if (bytes && (int64_t)g_bytes_get_size(bytes) != gnaw_value_bytes(value)) {
        (void)gnaw_bad_input(error, "%s has %zu bytes, not %jd", value->data, g_bytes_get_size(bytes),
                             (intmax_t)gnaw_value_bytes(value));
        g_clear_pointer(&bytes, g_bytes_unref);
    }
    if (!bytes) {
        g_prefix_error(error, "the tensor of input %s: ", input->name);
        return NULL;
    }
    *tensor = gnaw_value_layout(value);
    if (gnaw_tensor_count(tensor) > 0)
        tensor->data = (const char *)g_bytes_get_data(bytes, NULL) + value->offset * tensor->dtype->size;
    return g_steal_pointer(&bytes);
}
