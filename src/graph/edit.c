#include "graph/edit.h"

typedef struct {
    const char *tag;
    GHashTable *names;
} Mentions;

static bool note_mention(const json_t *arg, void *data) {
    const Mentions *mentions = data;
    const char *name = gnaw_json_get_string(arg, mentions->tag);
    if (name)
        g_hash_table_add(mentions->names, (char *)name);
    return true;
}

/* The names in {tag: name} arguments. */
static GHashTable *find_mentions(const char *tag, const json_t *ops, const json_t *outputs) {
    Mentions mentions = {tag, g_hash_table_new(g_str_hash, g_str_equal)};
    size_t index;
    json_t *op;
    json_array_foreach (ops, index, op) {
        GnawNode node = {.args = json_object_get(op, "args"), .kwargs = json_object_get(op, "kwargs")};
        gnaw_node_walk(&node, note_mention, &mentions);
    }
    gnaw_arg_walk(outputs, note_mention, &mentions);
    return mentions.names;
}

json_t *gnaw_graph_assemble(const GnawGraph *from, json_t *inputs, json_t *ops, json_t *outputs) {
    json_t *graph = json_pack("{sososo}", "inputs", inputs, "ops", ops, "outputs", outputs);
    if (gnaw_json_get_bool(from->json, "bare_output") && json_array_size(outputs) == 1)
        json_object_set_new(graph, "bare_output", json_true());
    if (g_hash_table_size(from->subgraphs) == 0)
        return graph;
    g_autoptr(GHashTable) mentioned = find_mentions("graph", ops, outputs);
    g_autoptr(json_t) subgraphs = json_object();
    const char *name;
    json_t *subgraph;
    json_object_foreach (json_object_get(from->json, "subgraphs"), name, subgraph)
        if (g_hash_table_contains(mentioned, name))
            json_object_set(subgraphs, name, subgraph);
    if (json_object_size(subgraphs))
        json_object_set(graph, "subgraphs", subgraphs);
    return graph;
}

json_t *gnaw_graph_with_node(const GnawGraph *graph, guint index, json_t *node) {
    const char *key = index < graph->n_inputs ? "inputs" : "ops";
    json_t *nodes = json_copy(json_object_get(graph->json, key));
    json_array_set_new(nodes, index < graph->n_inputs ? index : index - graph->n_inputs, node);
    return gnaw_json_with(graph->json, key, nodes);
}

typedef struct {
    const char *name;
    const json_t *stand_in;
} Substitution;

static json_t *substitute(const json_t *arg, void *data) {
    const Substitution *substitution = data;
    return g_strcmp0(gnaw_arg_node(arg), substitution->name) == 0
               ? json_incref((json_t *)substitution->stand_in)
               : NULL;
}

json_t *gnaw_graph_without_node(const GnawGraph *graph, guint index, const json_t *stand_in) {
    Substitution substitution = {graph->nodes[index].name, stand_in};
    json_t *inputs = json_array(), *ops = json_array();
    for (guint i = 0; i < graph->n_nodes; i++)
        if (i != index)
            json_array_append_new(i < graph->n_inputs ? inputs : ops,
                                  gnaw_node_map(graph->nodes[i].json, substitute, &substitution));
    return gnaw_graph_assemble(graph, inputs, ops, gnaw_arg_map(graph->outputs, substitute, &substitution));
}

json_t *gnaw_graph_drop_unused_inputs(json_t *graph) {
    g_autoptr(json_t) whole = graph;
    g_autoptr(GHashTable) used =
        find_mentions("node", json_object_get(whole, "ops"), json_object_get(whole, "outputs"));
    json_t *inputs = json_array(), *input;
    size_t index;
    json_array_foreach (json_object_get(whole, "inputs"), index, input)
        if (g_hash_table_contains(used, gnaw_json_get_string(input, "name")))
            json_array_append(inputs, input);
    return gnaw_json_with(whole, "inputs", inputs);
}

guint gnaw_graph_count_all_ops(const GnawGraph *graph) {
    guint count = gnaw_graph_count_ops(graph);
    GHashTableIter each;
    g_hash_table_iter_init(&each, graph->subgraphs);
    for (gpointer subgraph; g_hash_table_iter_next(&each, NULL, &subgraph);)
        count += gnaw_graph_count_all_ops(subgraph);
    return count;
}
