#include "graph/cut.h"

#include "graph/edit.h"

typedef struct {
    guint first_use; /* the first kept op that reads it through an input; 0 if none does */
    guint n_views;
    int number; /* its "storage" in the cut, plus one */
    bool updated;
    const json_t *version;
} Storage;

typedef struct {
    const GnawRecording *recording;
    const GnawGraph *graph;
    const bool *keep;
    bool *used;   /* by a kept op */
    bool *wanted; /* by a dropped op that mattered, or as an output */
    Storage *storages;
    int n_shared;
} Cut;

static bool is_op_kept(const Cut *cut, guint node) {
    return node >= cut->graph->n_inputs && cut->keep[node];
}

static bool can_be_fed(const GnawRecording *recording, guint node) {
    const json_t *value = gnaw_recording_value(recording, node);
    return node < recording->kase->graph->n_inputs || gnaw_value_is_tensor(value) ||
           json_object_get(value, "scalar");
}

void gnaw_cut_close(const GnawRecording *recording, bool *keep, GnawCutFlags flags) {
    const GnawGraph *graph = recording->kase->graph;
    for (guint i = graph->n_nodes; i-- > graph->n_inputs;) {
        const GnawScope *scope = &recording->scopes[i];
        if (!keep[i])
            continue;
        for (guint k = 0; k < graph->nodes[i].n_operands; k++)
            keep[graph->nodes[i].operands[k]] |= !can_be_fed(recording, graph->nodes[i].operands[k]);
        if (scope->partner >= 0)
            keep[scope->partner] = true;
        if (scope->opener >= 0 && (flags & GNAW_CUT_SCOPES))
            keep[scope->opener] = true;
    }
}

void gnaw_cut_open(const GnawRecording *recording, bool *keep) {
    const GnawGraph *graph = recording->kase->graph;
    for (guint i = graph->n_inputs; i < graph->n_nodes; i++) {
        int partner = recording->scopes[i].partner;
        keep[i] &= partner < 0 || keep[partner];
        for (guint k = 0; k < graph->nodes[i].n_operands; k++)
            keep[i] &=
                keep[graph->nodes[i].operands[k]] || can_be_fed(recording, graph->nodes[i].operands[k]);
    }
}

static const json_t *symbol_of(const Cut *cut, guint node) {
    return json_object_get(cut->graph->nodes[node].value, "sym");
}

/* A dropped number that is not symbolic becomes a literal. */
static const json_t *literal_for(const Cut *cut, guint node) {
    bool dropped = node >= cut->graph->n_inputs && !cut->keep[node];
    return dropped && !symbol_of(cut, node)
               ? json_object_get(gnaw_recording_value(cut->recording, node), "scalar")
               : NULL;
}

static json_t *inline_literal(const json_t *arg, void *data) {
    const Cut *cut = data;
    int node = gnaw_graph_find(cut->graph, gnaw_arg_node(arg));
    return node < 0 ? NULL : json_incref((json_t *)literal_for(cut, node));
}

static bool mark_wanted(const json_t *arg, void *data) {
    const Cut *cut = data;
    int node = gnaw_graph_find(cut->graph, gnaw_arg_node(arg));
    if (node >= 0)
        cut->wanted[node] = true;
    return true;
}

static void trace_uses(Cut *cut, GnawCutFlags flags) {
    for (guint i = cut->graph->n_inputs; i < cut->graph->n_nodes; i++)
        for (guint k = 0; k < cut->graph->nodes[i].n_operands; k++) {
            guint operand = cut->graph->nodes[i].operands[k];
            if (!cut->keep[i]) {
                cut->wanted[operand] |= cut->recording->live[i];
                continue;
            }
            int storage = is_op_kept(cut, operand) ? -1 : gnaw_recording_storage(cut->recording, operand);
            if (storage >= 0 && !cut->used[operand] && cut->storages[storage].n_views++ == 0)
                cut->storages[storage].first_use = i + 1;
            cut->used[operand] = true;
        }
    for (guint i = 0; (flags & GNAW_CUT_HIDE_USED) && i < cut->graph->n_nodes; i++)
        cut->wanted[i] &= !cut->used[i];
    gnaw_arg_walk(cut->graph->outputs, mark_wanted, cut);
}

static bool choose_versions(Cut *cut, json_t *missing) {
    bool whole = true;
    for (int number = 0; number < (int)gnaw_recording_count_storages(cut->recording); number++) {
        Storage *storage = &cut->storages[number];
        size_t index;
        json_t *version;
        if (!storage->n_views)
            continue;
        json_array_foreach (gnaw_recording_versions(cut->recording, number), index, version) {
            guint writer = gnaw_json_get_int(version, "node");
            if (writer + 1 < storage->first_use)
                storage->version = version;
            else
                storage->updated |= cut->keep[writer];
        }
        const char *hash = gnaw_json_get_string(storage->version, "data");
        if (hash && gnaw_store_has(cut->recording->kase->store, hash))
            continue;
        whole = false;
        json_array_append_new(missing, json_pack("{sisO?sO?}", "storage", number, "node",
                                                 json_object_get(storage->version, "node"), "bytes",
                                                 json_object_get(storage->version, "bytes")));
    }
    return whole;
}

static json_t *input_value(Cut *cut, guint node) {
    const json_t *own = cut->graph->nodes[node].value, *symbol = symbol_of(cut, node);
    int number = gnaw_recording_storage(cut->recording, node);
    Storage *storage = number < 0 ? NULL : &cut->storages[number];
    if (node < cut->graph->n_inputs && (!storage || (json_object_get(own, "fill") && storage->n_views == 1 &&
                                                     gnaw_json_get_int(storage->version, "node") == node)))
        return json_incref((json_t *)own);

    json_t *value = gnaw_json_with(gnaw_recording_value(cut->recording, node), "storage", NULL);
    if (symbol && json_array_size(symbol) == json_array_size(json_object_get(value, "shape")))
        json_object_set(value, "sym", (json_t *)symbol);
    json_object_del(value, "non_leaf");
    if (!storage)
        return value;
    json_object_set(value, "data", json_object_get(storage->version, "data"));
    json_object_set(value, "bytes", json_object_get(storage->version, "bytes"));
    if (storage->updated && gnaw_json_get_bool(value, "requires_grad") &&
        !gnaw_json_get_bool(value, "parameter"))
        json_object_set_new(value, "non_leaf", json_true());
    if (storage->n_views > 1) {
        storage->number = storage->number ? storage->number : ++cut->n_shared;
        json_object_set_new(value, "storage", json_integer(storage->number - 1));
    }
    return value;
}

static bool holds_tensor(const json_t *value) {
    size_t index;
    json_t *item;
    json_array_foreach (json_object_get(value, "items"), index, item)
        if (holds_tensor(item))
            return true;
    return gnaw_value_is_tensor(value);
}

GnawCase *gnaw_cut(const GnawRecording *recording, const bool *keep, GnawCutFlags flags, json_t *missing) {
    const GnawGraph *graph = recording->kase->graph;
    g_autofree bool *used = g_new0(bool, graph->n_nodes + 1);
    g_autofree bool *wanted = g_new0(bool, graph->n_nodes + 1);
    g_autofree Storage *storages = g_new0(Storage, gnaw_recording_count_storages(recording) + 1);
    Cut cut = {recording, graph, keep, used, wanted, storages, 0};
    trace_uses(&cut, flags);
    if (!choose_versions(&cut, missing))
        return NULL;

    json_t *inputs = json_array(), *ops = json_array(), *outputs = json_array();
    for (guint i = 0; i < graph->n_nodes; i++) {
        const GnawNode *node = &graph->nodes[i];
        const json_t *value = gnaw_recording_value(recording, i);
        if (is_op_kept(&cut, i)) {
            json_array_append_new(ops, gnaw_node_map(node->json, inline_literal, &cut));
            if (wanted[i] && (holds_tensor(value) || (!used[i] && json_object_get(value, "scalar"))))
                json_array_append_new(outputs, json_pack("{ss}", "node", node->name));
        } else if (used[i] && !literal_for(&cut, i)) {
            json_array_append_new(inputs,
                                  json_pack("{ssso}", "name", node->name, "value", input_value(&cut, i)));
        }
    }
    g_autoptr(json_t) json =
        gnaw_json_with(recording->kase->json, "graph", gnaw_graph_assemble(graph, inputs, ops, outputs));
    /* An op that resizes a storage can leave a view of it that does not fit an earlier version. */
    return gnaw_case_new(json, recording->kase->store, NULL);
}

char *gnaw_cut_away(const GnawCase *kase, json_t *json, const json_t *names, GError **error) {
    const GnawGraph *graph = kase->graph;
    g_autoptr(GnawRecording) recording = gnaw_recording_new(kase, json);
    g_autofree bool *keep = g_new(bool, graph->n_nodes + 1);
    memset(keep, true, graph->n_nodes);
    size_t index;
    json_t *name;
    json_array_foreach (names, index, name)
        keep[MAX(gnaw_graph_find(graph, json_string_value(name)), 0)] = false;
    gnaw_cut_open(recording, keep);
    g_autoptr(GnawCase) rest = gnaw_cut(recording, keep, 0, NULL);
    if (!rest)
        (void)gnaw_cannot(error, "an op that cannot be saved could not be replaced by its value");
    return rest ? gnaw_json_text(rest->json) : NULL;
}
