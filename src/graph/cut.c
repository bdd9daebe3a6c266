#include "graph/cut.h"

#include "graph/draft.h"

typedef struct {
    guint first_use; /* the first kept op that reads it through an input; 0 if none does */
    guint n_views;
    int number; /* its "storage" in the cut, plus one */
    bool updated;
    const GnawVersion *version;
} Storage;

typedef struct {
    const GnawRecording *recording;
    const GnawGraph *graph;
    const bool *keep;
    bool *used;   /* by a kept op */
    bool *wanted; /* used by a dropped op that is not dead code, or returned by the graph */
    Storage *storages;
    int n_shared;
} Cut;

static bool is_op_kept(const Cut *cut, guint node) {
    return node >= cut->graph->n_inputs && cut->keep[node];
}

static bool can_be_fed(const GnawRecording *recording, guint node) {
    return node < recording->kase->graph->n_inputs || recording->values[node].dtype ||
           recording->values[node].scalar;
}

void gnaw_cut_add_needed(const GnawRecording *recording, bool *keep, GnawCutFlags flags) {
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

void gnaw_cut_drop_dependents(const GnawRecording *recording, bool *keep) {
    const GnawGraph *graph = recording->kase->graph;
    for (guint i = graph->n_inputs; i < graph->n_nodes; i++) {
        int partner = recording->scopes[i].partner;
        keep[i] &= partner < 0 || keep[partner];
        for (guint k = 0; k < graph->nodes[i].n_operands; k++)
            keep[i] &=
                keep[graph->nodes[i].operands[k]] || can_be_fed(recording, graph->nodes[i].operands[k]);
    }
}

/* A dropped number that is not symbolic becomes a literal. */
static const GnawArg *literal_for(const Cut *cut, guint node) {
    bool dropped = node >= cut->graph->n_inputs && !cut->keep[node];
    return dropped && !cut->graph->nodes[node].value->symbol ? cut->recording->values[node].scalar : NULL;
}

static bool inline_literal(GnawArg *part, void *data) {
    const Cut *cut = data;
    int node = gnaw_graph_find(cut->graph, gnaw_arg_node(part));
    const GnawArg *literal = node < 0 ? NULL : literal_for(cut, node);
    if (literal)
        *part = *literal;
    return literal;
}

static Storage *storage_of(const Cut *cut, guint node) {
    const GnawStorage *storage = gnaw_recording_storage(cut->recording, node);
    return storage ? &cut->storages[storage - cut->recording->storages] : NULL;
}

static void trace_uses(Cut *cut, GnawCutFlags flags) {
    for (guint i = cut->graph->n_inputs; i < cut->graph->n_nodes; i++)
        for (guint k = 0; k < cut->graph->nodes[i].n_operands; k++) {
            guint operand = cut->graph->nodes[i].operands[k];
            if (!cut->keep[i]) {
                cut->wanted[operand] |= cut->recording->live[i];
                continue;
            }
            Storage *storage = is_op_kept(cut, operand) ? NULL : storage_of(cut, operand);
            if (storage && !cut->used[operand] && storage->n_views++ == 0)
                storage->first_use = i + 1;
            cut->used[operand] = true;
        }
    for (guint i = 0; (flags & GNAW_CUT_HIDE_USED) && i < cut->graph->n_nodes; i++)
        cut->wanted[i] &= !cut->used[i];
    gnaw_graph_flag_named(cut->graph, &cut->graph->outputs, cut->wanted);
}

static bool choose_versions(Cut *cut, GArray *missing) {
    bool whole = true;
    for (guint number = 0; number < cut->recording->n_storages; number++) {
        const GnawStorage *recorded = &cut->recording->storages[number];
        Storage *storage = &cut->storages[number];
        for (guint v = 0; storage->n_views && v < recorded->n_versions; v++)
            if (recorded->versions[v].node + 1 < storage->first_use)
                storage->version = &recorded->versions[v];
            else
                storage->updated |= cut->keep[recorded->versions[v].node];
        const GnawVersion *version = storage->version;
        if (!storage->n_views ||
            (version && version->data && gnaw_store_has(cut->recording->kase->store, version->data)))
            continue;
        whole = false;
        if (version && missing)
            g_array_append_val(missing, *version);
    }
    return whole;
}

static void make_input(Cut *cut, GnawDraft *draft, guint index) {
    GnawNode *node = &draft->graph.nodes[index];
    Storage *storage = storage_of(cut, index);
    if (!node->target &&
        (!storage || (node->value->fill && storage->n_views == 1 && storage->version->node == index)))
        return;
    const char *weight = node->value->weight;
    *node = (GnawNode){.name = node->name, .value = node->value, .origin = &gnaw_no_origin};
    GnawValue *value = gnaw_draft_value(draft, node);
    *value = gnaw_recording_value(cut->recording, index);
    value->weight = weight;
    value->non_leaf = storage && storage->updated && value->requires_grad && !value->parameter;
    if (!storage)
        return;
    value->data = storage->version->data;
    value->has_bytes = true;
    value->bytes = storage->version->bytes;
    if ((value->has_storage = storage->n_views > 1)) {
        storage->number = storage->number ? storage->number : ++cut->n_shared;
        value->storage = storage->number - 1;
    }
}

static bool holds_tensor(const GnawValue *value) {
    for (guint i = 0; i < value->n_items; i++)
        if (holds_tensor(&value->items[i]))
            return true;
    return value->dtype;
}

GnawCase *gnaw_cut(const GnawRecording *recording, const bool *keep, GnawCutFlags flags, GArray *missing) {
    const GnawGraph *graph = recording->kase->graph;
    g_autofree bool *used = g_new0(bool, graph->n_nodes + 1);
    g_autofree bool *wanted = g_new0(bool, graph->n_nodes + 1);
    g_autofree Storage *storages = g_new0(Storage, recording->n_storages + 1);
    Cut cut = {recording, graph, keep, used, wanted, storages, 0};
    trace_uses(&cut, flags);
    if (!choose_versions(&cut, missing))
        return NULL;
    GnawDraft draft = gnaw_draft_begin(recording->kase);
    gnaw_arena_own(draft.kase.arena, gnaw_arena_ref(recording->arena), (GDestroyNotify)gnaw_arena_unref);
    g_autoptr(GArray) outputs = g_array_new(FALSE, FALSE, sizeof(GnawArg));
    for (guint i = 0; i < graph->n_nodes; i++) {
        GnawNode *node = &draft.graph.nodes[i];
        if (is_op_kept(&cut, i)) {
            gnaw_node_map(draft.kase.arena, node, inline_literal, &cut);
            if (wanted[i] &&
                (holds_tensor(&recording->values[i]) || (!used[i] && recording->values[i].scalar)))
                g_array_append_val(outputs, GNAW_ARG_OF_TEXT(GNAW_ARG_NODE, node->name));
        } else if (used[i] && !literal_for(&cut, i)) {
            make_input(&cut, &draft, i);
        } else {
            node->name = NULL;
        }
    }
    draft.graph.outputs =
        gnaw_arg_of_items(draft.kase.arena, GNAW_ARG_LIST, (GnawArg *)outputs->data, outputs->len);
    /* This fails if an op resized a storage, and a view does not fit the earlier version that is used. */
    return gnaw_draft_finish(&draft);
}
