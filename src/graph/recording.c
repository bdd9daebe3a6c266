#include "graph/recording.h"

const json_t *gnaw_recording_value(const GnawRecording *recording, guint node) {
    return json_array_get(json_object_get(recording->json, "values"), node);
}

int gnaw_recording_storage(const GnawRecording *recording, guint node) {
    const json_t *storage = json_object_get(gnaw_recording_value(recording, node), "storage");
    return storage ? (int)json_integer_value(storage) : -1;
}

json_t *gnaw_recording_versions(const GnawRecording *recording, int storage) {
    return json_array_get(json_object_get(recording->json, "storages"), storage);
}

guint gnaw_recording_count_storages(const GnawRecording *recording) {
    return json_array_size(json_object_get(recording->json, "storages"));
}

/* Marks in `needed` all that the marked nodes depend on: operands, and earlier updates of their storages. */
static void add_ancestors(const GnawRecording *recording, bool *needed) {
    const GnawGraph *graph = recording->kase->graph;
    g_autofree bool *read = g_new0(bool, gnaw_recording_count_storages(recording) + 1);
    for (guint i = graph->n_nodes; i-- > 0;)
        for (guint k = 0; needed[i] && k < graph->nodes[i].n_operands; k++) {
            guint operand = graph->nodes[i].operands[k];
            int storage = gnaw_recording_storage(recording, operand);
            needed[operand] = true;
            if (storage < 0 || read[storage])
                continue;
            read[storage] = true;
            size_t index;
            json_t *version;
            json_array_foreach (gnaw_recording_versions(recording, storage), index, version)
                needed[gnaw_json_get_int(version, "node")] |= gnaw_json_get_int(version, "node") < i;
        }
}

static bool mark_live(const json_t *arg, void *data) {
    GnawRecording *recording = data;
    int node = gnaw_graph_find(recording->kase->graph, gnaw_arg_node(arg));
    if (node >= 0)
        recording->live[node] = true;
    return true;
}

GnawRecording *gnaw_recording_new(const GnawCase *kase, json_t *json) {
    guint n_nodes = kase->graph->n_nodes;
    GnawRecording *recording = g_new(GnawRecording, 1);
    *recording = (GnawRecording){gnaw_case_ref(kase), json_incref(json), gnaw_graph_scopes(kase->graph),
                                 g_new0(bool, n_nodes + 1), g_new0(bool, n_nodes + 1)};
    for (int storage = 0; storage < (int)gnaw_recording_count_storages(recording); storage++) {
        const json_t *versions = gnaw_recording_versions(recording, storage);
        for (size_t i = 1; i < json_array_size(versions); i++) {
            int64_t writer = gnaw_json_get_int(json_array_get(versions, i), "node");
            recording->writes[writer] = recording->live[writer] = true;
        }
    }
    gnaw_arg_walk(kase->graph->outputs, mark_live, recording);
    add_ancestors(recording, recording->live);
    return recording;
}

void gnaw_recording_free(GnawRecording *recording) {
    gnaw_case_unref(recording->kase);
    json_decref(recording->json);
    g_free(recording->scopes);
    g_free(recording->writes);
    g_free(recording->live);
    g_free(recording);
}

void gnaw_recording_merge(GnawRecording *recording, const json_t *later) {
    size_t storage, index;
    json_t *versions, *version;
    json_array_foreach (json_object_get(later, "storages"), storage, versions)
        json_array_foreach (versions, index, version)
            if (json_object_get(version, "data"))
                json_array_set(gnaw_recording_versions(recording, (int)storage), index, version);
}
