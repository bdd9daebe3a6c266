#include "graph/recording.h"

GnawStorage *gnaw_recording_storage(const GnawRecording *recording, guint node) {
    const GnawValue *value = &recording->values[node];
    return value->has_storage && (uint64_t)value->storage < recording->n_storages
               ? &recording->storages[value->storage]
               : NULL;
}

GnawValue gnaw_recording_value(const GnawRecording *recording, guint node) {
    const GnawValue *own = recording->kase->graph->nodes[node].value;
    GnawValue value = recording->values[node];
    value.has_storage = false;
    value.symbols = value.dtype && value.rank == own->rank ? own->symbols : NULL;
    value.symbol = value.dtype ? NULL : own->symbol;
    return value;
}

/* Marks in `needed` all that the marked nodes depend on: operands, and earlier updates of their storages. */
static void add_ancestors(const GnawRecording *recording, bool *needed) {
    const GnawGraph *graph = recording->kase->graph;
    g_autofree bool *read = g_new0(bool, recording->n_storages + 1);
    for (guint i = graph->n_nodes; i-- > 0;)
        for (guint k = 0; needed[i] && k < graph->nodes[i].n_operands; k++) {
            const GnawStorage *storage = gnaw_recording_storage(recording, graph->nodes[i].operands[k]);
            needed[graph->nodes[i].operands[k]] = true;
            if (!storage || read[storage - recording->storages])
                continue;
            read[storage - recording->storages] = true;
            for (guint v = 0; v < storage->n_versions; v++)
                needed[storage->versions[v].node] |= storage->versions[v].node < i;
        }
}

GnawRecording *gnaw_recording_for(const GnawCase *kase, const GnawRecording *other) {
    GnawRecording *recording = g_memdup2(other, sizeof *other);
    gnaw_arena_ref(recording->arena);
    recording->kase = gnaw_case_ref(kase);
    recording->scopes = gnaw_graph_scopes(kase->graph);
    recording->writes = g_new0(bool, kase->graph->n_nodes + 1);
    recording->live = g_new0(bool, kase->graph->n_nodes + 1);
    for (const GnawStorage *storage = other->storages; storage < other->storages + other->n_storages;
         storage++)
        for (guint v = 1; v < storage->n_versions; v++)
            recording->writes[storage->versions[v].node] = recording->live[storage->versions[v].node] = true;
    gnaw_graph_flag_named(kase->graph, &kase->graph->outputs, recording->live);
    add_ancestors(recording, recording->live);
    return recording;
}

static GnawStorage read_storage(GnawArena *arena, const GnawArg *plain, guint number, guint n_nodes) {
    GnawStorage storage = {gnaw_arena_array(arena, GnawVersion, plain->count), 0};
    gnaw_arg_foreach (version, plain) {
        uint64_t node = gnaw_arg_int(gnaw_arg_get(version, "node"));
        storage.versions[storage.n_versions++] =
            (GnawVersion){number, MIN(node, n_nodes), gnaw_arg_int(gnaw_arg_get(version, "bytes")),
                          gnaw_arg_string(gnaw_arg_get(version, "data"))};
    }
    return storage;
}

GnawRecording *gnaw_recording_from_json(const GnawCase *kase, const json_t *json) {
    g_autoptr(GnawArena) arena = gnaw_arena_new(NULL);
    GnawArg plain = gnaw_arg_from_json(arena, json);
    const GnawArg *storages = gnaw_arg_get(&plain, "storages");
    GnawValue *values = gnaw_arena_array(arena, GnawValue, kase->graph->n_nodes);
    for (guint i = 0; i < kase->graph->n_nodes; i++)
        if (!gnaw_value_read(arena, gnaw_arg_at(gnaw_arg_get(&plain, "values"), i), &values[i], NULL))
            values[i] = (GnawValue){.kind = GNAW_VALUE_OTHER};
    GnawRecording recording = {.arena = arena,
                               .values = values,
                               .storages = gnaw_arena_array(arena, GnawStorage, gnaw_arg_count(storages)),
                               .n_storages = gnaw_arg_count(storages),
                               .signatures = gnaw_arg_get(&plain, "signatures")};
    for (guint i = 0; i < recording.n_storages; i++)
        recording.storages[i] = read_storage(arena, &storages->items[i], i, kase->graph->n_nodes);
    if (!gnaw_arg_decode_items(recording.signatures, NULL))
        recording.signatures = NULL;
    return gnaw_recording_for(kase, &recording);
}

void gnaw_recording_free(GnawRecording *recording) {
    gnaw_case_unref(recording->kase);
    gnaw_arena_unref(recording->arena);
    g_free(recording->scopes);
    g_free(recording->writes);
    g_free(recording->live);
    g_free(recording);
}

void gnaw_recording_merge(GnawRecording *recording, const GnawRecording *later) {
    for (guint i = 0; i < MIN(recording->n_storages, later->n_storages); i++)
        for (guint v = 0; v < MIN(recording->storages[i].n_versions, later->storages[i].n_versions); v++) {
            GnawVersion version = later->storages[i].versions[v];
            if (!version.data)
                continue;
            version.data = gnaw_arena_printf(recording->arena, "%s", version.data);
            recording->storages[i].versions[v] = version;
        }
}
