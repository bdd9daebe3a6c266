/* What the passes share. */
#include "reduce/passes/pass.h"

const GnawNode *gnaw_pass_node(const GnawSearch *search, const json_t *move, const char *key) {
    const GnawGraph *graph = search->best.kase->graph;
    int index = gnaw_graph_find(graph, gnaw_json_get_string(move, key));
    return index < 0 ? NULL : &graph->nodes[index];
}

/* NULL, unlike gnaw_case_with_graph, if a guess has made the graph unsound. */
static GnawCase *with_graph(const GnawCase *kase, json_t *graph) {
    g_autoptr(json_t) json = gnaw_json_with(kase->json, "graph", graph);
    return gnaw_case_new(json, kase->store, NULL);
}

GnawCase *gnaw_pass_keep_live(GnawSearch *search, json_t *graph) {
    g_autoptr(GnawCase) changed = with_graph(search->best.kase, graph);
    GnawRecording *recording = gnaw_search_recording(search);
    if (!changed || !recording)
        return NULL;
    g_autoptr(GnawRecording) same_values = gnaw_recording_new(changed, recording->json);
    g_autofree bool *keep = g_memdup2(same_values->live, changed->graph->n_nodes + 1);
    gnaw_cut_close(same_values, keep, GNAW_CUT_SCOPES);
    /* Only the case's own inputs feed it, and their values are at hand. */
    return gnaw_search_cut(search, same_values, keep, GNAW_CUT_SCOPES, true);
}

GnawCase *gnaw_pass_change_inputs(GnawSearch *search, const json_t *move, GnawInputChange change) {
    const GnawGraph *graph = search->best.kase->graph;
    const GnawNode *only = gnaw_pass_node(search, move, "input");
    json_t *inputs = json_array();
    for (guint i = 0; i < graph->n_inputs; i++) {
        const GnawNode *input = &graph->nodes[i];
        g_assert(input);
        json_t *value = (!only || input == only) && !search->error ? change(search, input, move) : NULL;
        json_array_append_new(inputs, value ? gnaw_json_with(input->json, "value", value)
                                            : json_incref((json_t *)input->json));
    }
    return with_graph(search->best.kase, gnaw_json_with(graph->json, "inputs", inputs));
}

GnawCase *gnaw_pass_change_arguments(GnawCase *kase, json_t *(*replace)(const json_t *arg, void *data),
                                     void *data) {
    g_autoptr(GnawCase) old = kase;
    if (!old)
        return NULL;
    json_t *ops = json_array();
    for (guint i = old->graph->n_inputs; i < old->graph->n_nodes; i++)
        json_array_append_new(ops, gnaw_node_map(old->graph->nodes[i].json, replace, data));
    return with_graph(old, gnaw_json_with(old->graph->json, "ops", ops));
}

void gnaw_pass_list_inputs(GnawSearch *search, json_t *moves, json_t *move,
                           bool (*applies)(const json_t *value, const json_t *move)) {
    const GnawGraph *graph = search->best.kase->graph;
    g_autoptr(json_t) for_all = move;
    g_autoptr(json_t) for_each = json_array();
    for (const GnawNode *input = graph->nodes; input < graph->nodes + graph->n_inputs; input++)
        if (applies(input->value, move))
            json_array_append_new(for_each, gnaw_json_with(move, "input", json_string(input->name)));
    if (json_array_size(for_each) > 1)
        json_array_append(moves, for_all);
    json_array_extend(moves, for_each);
}

GBytes *gnaw_pass_pack_in_order(GnawTensor *tensor) {
    int order[GNAW_MAX_RANK];
    for (int axis = 0; axis < tensor->rank; axis++) {
        int place = axis;
        for (; place > 0 && tensor->stride[order[place - 1]] < tensor->stride[axis]; place--)
            order[place] = order[place - 1];
        order[place] = axis;
    }
    GnawTensor sorted = *tensor;
    for (int place = 0; place < tensor->rank; place++) {
        sorted.shape[place] = tensor->shape[order[place]];
        sorted.stride[place] = tensor->stride[order[place]];
    }
    GBytes *bytes = tensor->data ? gnaw_tensor_gather(&sorted) : NULL;
    gnaw_tensor_pack(&sorted);
    for (int place = 0; place < tensor->rank; place++)
        tensor->stride[order[place]] = sorted.stride[place];
    return bytes;
}

bool gnaw_pass_is_dense(const json_t *value) {
    if (!gnaw_value_is_tensor(value) || json_object_get(value, "storage") ||
        gnaw_json_get_int(value, "offset"))
        return false;
    GnawTensor layout = gnaw_value_layout(value), packed = layout;
    gnaw_pass_pack_in_order(&packed);
    for (int axis = 0; axis < layout.rank; axis++)
        if (layout.shape[axis] > 1 && layout.stride[axis] != packed.stride[axis])
            return false;
    return gnaw_value_bytes(value) == gnaw_tensor_count(&layout) * layout.dtype->size;
}

json_t *gnaw_pass_with_layout(const json_t *value, const GnawTensor *layout) {
    json_t *shape = json_array(), *stride = json_array();
    for (int axis = 0; axis < layout->rank; axis++) {
        json_array_append_new(shape, json_integer(layout->shape[axis]));
        json_array_append_new(stride, json_integer(layout->stride[axis]));
    }
    json_t *changed = gnaw_json_with(value, "shape", shape);
    json_object_set_new(changed, "stride", stride);
    if (gnaw_tensor_is_packed(layout))
        json_object_del(changed, "stride");
    return changed;
}

json_t *gnaw_pass_with_data(GnawSearch *search, const json_t *value, const GnawTensor *layout,
                            GBytes *bytes) {
    char hash[GNAW_HASH_SIZE];
    size_t size = g_bytes_get_size(bytes);
    if (!gnaw_store_put(search->best.kase->store, size ? g_bytes_get_data(bytes, NULL) : "", size, hash,
                        &search->error))
        return NULL;
    json_t *changed = gnaw_pass_with_layout(value, layout);
    json_object_del(changed, "offset");
    json_object_del(changed, "storage");
    json_object_update_new(changed, json_pack("{sssI}", "data", hash, "bytes", (json_int_t)size));
    return changed;
}
