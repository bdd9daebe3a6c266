#include "graph/graph.h"

typedef struct {
    GnawGraph *graph;
    GError **error;
} Indexing;

int gnaw_graph_find(const GnawGraph *graph, const char *name) {
    const GnawNode *node = name ? g_hash_table_lookup(graph->names, name) : NULL;
    return node ? (int)(node - graph->nodes) : -1;
}

const GnawNode *gnaw_graph_node_of(const GnawGraph *graph, const json_t *arg) {
    int index = gnaw_graph_find(graph, gnaw_arg_node(arg));
    return index < 0 ? NULL : &graph->nodes[index];
}

bool gnaw_node_walk(const GnawNode *node, bool (*visit)(const json_t *arg, void *data), void *data) {
    const char *key;
    json_t *arg;
    if (node->args && !gnaw_arg_walk(node->args, visit, data))
        return false;
    json_object_foreach ((json_t *)node->kwargs, key, arg)
        if (!gnaw_arg_walk(arg, visit, data))
            return false;
    return true;
}

json_t *gnaw_node_map(const json_t *node, json_t *(*replace)(const json_t *arg, void *data), void *data) {
    json_t *args = json_object_get(node, "args"), *kwargs = json_object_get(node, "kwargs");
    g_autoptr(json_t) dict = kwargs ? json_pack("{sO}", "dict", kwargs) : NULL;
    g_autoptr(json_t) new_args = args ? gnaw_arg_map(args, replace, data) : NULL;
    g_autoptr(json_t) new_dict = dict ? gnaw_arg_map(dict, replace, data) : NULL;
    if (new_args == args && new_dict == dict)
        return json_incref((json_t *)node);
    json_t *copy = gnaw_json_with(node, "args", json_incref(new_args));
    if (new_dict)
        json_object_set(copy, "kwargs", json_object_get(new_dict, "dict"));
    return copy;
}

int gnaw_node_seed(const char *name) {
    unsigned seed = 0;
    for (; *name; name++)
        seed = (seed * 31 + (unsigned char)*name) % 997;
    return (int)seed + 1;
}

static bool index_argument(const json_t *arg, void *data) {
    const Indexing *indexing = data;
    if (!json_is_object(arg))
        return true;
    if (!gnaw_arg_verify(arg, indexing->error))
        return false;
    const char *name = gnaw_arg_node(arg);
    if (!name) {
        const char *subgraph = gnaw_json_get_string(arg, "graph");
        return !subgraph || g_hash_table_contains(indexing->graph->subgraphs, subgraph) ||
               gnaw_bad_input(indexing->error, "there is no subgraph %s", subgraph);
    }
    int operand = gnaw_graph_find(indexing->graph, name);
    if (operand < 0)
        return gnaw_bad_input(indexing->error, "it uses %s, which no earlier node defines", name);
    g_array_append_val(indexing->graph->operands, operand);
    return true;
}

static bool verify_call(const GnawNode *node, GError **error) {
    const char *key;
    json_t *arg;
    if (!node->target ||
        !(node->target[0] == '.' ? gnaw_is_identifier(node->target + 1) : gnaw_is_dotted_name(node->target)))
        return gnaw_bad_input(error, "its \"target\" is not the name of a function or a method");
    if ((node->args && !json_is_array(node->args)) || (node->kwargs && !json_is_object(node->kwargs)))
        return gnaw_bad_input(error, "\"args\" must be an array, and \"kwargs\" an object");
    if (node->target[0] == '.' && json_array_size(node->args) == 0)
        return gnaw_bad_input(error, "a method needs an argument to be called on");
    json_object_foreach ((json_t *)node->kwargs, key, arg)
        if (!gnaw_is_identifier(key))
            return gnaw_bad_input(error, "the keyword \"%.40s\" is not an identifier", key);
    return true;
}

static bool index_node(GnawGraph *graph, guint index, const json_t *json, GError **error) {
    GnawNode *node = &graph->nodes[index];
    *node = (GnawNode){
        .json = json, .name = gnaw_json_get_string(json, "name"), .value = json_object_get(json, "value")};
    if (!gnaw_is_identifier(node->name))
        return gnaw_bad_input(error, "node %u has no name that is an identifier", index);
    bool sound = !node->value || gnaw_value_verify(node->value, error);
    if (sound && index >= graph->n_inputs) {
        node->target = gnaw_json_get_string(json, "target");
        node->args = json_object_get(json, "args");
        node->kwargs = json_object_get(json, "kwargs");
        guint before = graph->operands->len;
        sound = verify_call(node, error) && gnaw_node_walk(node, index_argument, &(Indexing){graph, error});
        node->n_operands = graph->operands->len - before;
    }
    if (sound && !g_hash_table_insert(graph->names, (char *)node->name, node))
        sound = gnaw_bad_input(error, "an earlier node has the same name");
    if (!sound)
        g_prefix_error(error, "node %s: ", node->name);
    return sound;
}

static bool index_subgraphs(GnawGraph *graph, GError **error) {
    const char *name;
    json_t *json;
    json_object_foreach (json_object_get(graph->json, "subgraphs"), name, json) {
        if (!gnaw_is_identifier(name))
            return gnaw_bad_input(error, "the subgraph name \"%.40s\" is not an identifier", name);
        GnawGraph *subgraph = gnaw_graph_new(json, error);
        if (!subgraph) {
            g_prefix_error(error, "subgraph %s: ", name);
            return false;
        }
        g_hash_table_insert(graph->subgraphs, (char *)name, subgraph);
    }
    return true;
}

static bool index_graph(GnawGraph *graph, GError **error) {
    const json_t *inputs = json_object_get(graph->json, "inputs"), *ops = json_object_get(graph->json, "ops");
    graph->outputs = json_object_get(graph->json, "outputs");
    if (!json_is_array(inputs) || !json_is_array(ops) || !json_is_array(graph->outputs))
        return gnaw_bad_input(error, "a graph needs the arrays \"inputs\", \"ops\" and \"outputs\"");
    size_t n_nodes = json_array_size(inputs) + json_array_size(ops);
    if (n_nodes > GNAW_MAX_NODES)
        return gnaw_bad_input(error, "%zu nodes are over the limit of %d", n_nodes, GNAW_MAX_NODES);
    graph->n_nodes = n_nodes;
    graph->n_inputs = json_array_size(inputs);
    graph->nodes = g_new0(GnawNode, n_nodes);
    if (!index_subgraphs(graph, error))
        return false;
    for (guint i = 0; i < graph->n_nodes; i++) {
        const json_t *json =
            i < graph->n_inputs ? json_array_get(inputs, i) : json_array_get(ops, i - graph->n_inputs);
        if (!index_node(graph, i, json, error))
            return false;
    }
    if (!gnaw_arg_walk(graph->outputs, index_argument, &(Indexing){graph, error})) {
        g_prefix_error(error, "outputs: ");
        return false;
    }
    for (guint i = 0, first = 0; i < graph->n_nodes; first += graph->nodes[i++].n_operands)
        graph->nodes[i].operands = &g_array_index(graph->operands, guint, first);
    return true;
}

GnawGraph *gnaw_graph_new(json_t *json, GError **error) {
    g_autoptr(GnawGraph) graph = g_new0(GnawGraph, 1);
    graph->json = json_incref(json);
    graph->names = g_hash_table_new(g_str_hash, g_str_equal);
    graph->subgraphs = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)gnaw_graph_free);
    graph->operands = g_array_sized_new(FALSE, FALSE, sizeof(guint), 1);
    return index_graph(graph, error) ? g_steal_pointer(&graph) : NULL;
}

void gnaw_graph_free(GnawGraph *graph) {
    g_hash_table_unref(graph->subgraphs);
    g_hash_table_unref(graph->names);
    g_array_unref(graph->operands);
    g_free(graph->nodes);
    json_decref(graph->json);
    g_free(graph);
}
