#include "graph/graph.h"

typedef struct {
    GnawGraph *graph;
    GHashTable *named; /* the set of subgraphs */
    GError **error;
} Indexing;

int gnaw_graph_find(const GnawGraph *graph, const char *name) {
    const GnawNode *node = name ? g_hash_table_lookup(graph->node_names, name) : NULL;
    return node ? (int)(node - graph->nodes) : -1;
}

const GnawNode *gnaw_graph_node_of(const GnawGraph *graph, const GnawArg *arg) {
    return gnaw_arg_node(arg) ? g_hash_table_lookup(graph->node_names, arg->text) : NULL;
}

const GnawGraph *gnaw_graph_subgraph_of(const GnawGraph *graph, const GnawArg *arg) {
    return gnaw_arg_is(arg, GNAW_ARG_GRAPH) ? g_hash_table_lookup(graph->subgraph_names, arg->text) : NULL;
}

guint gnaw_graph_count_all_ops(const GnawGraph *graph) {
    guint count = gnaw_graph_count_ops(graph);
    for (guint i = 0; i < graph->n_subgraphs; i++)
        count += gnaw_graph_count_all_ops(graph->subgraphs[i]);
    return count;
}

void gnaw_graph_flag_named(const GnawGraph *graph, const GnawArg *arg, bool *flags) {
    int node = gnaw_graph_find(graph, gnaw_arg_node(arg));
    if (node >= 0)
        flags[node] = true;
    gnaw_arg_foreach (item, arg)
        gnaw_graph_flag_named(graph, item, flags);
}

bool gnaw_node_walk(const GnawNode *node, GnawArgVisit visit, void *data) {
    return gnaw_arg_walk(&node->args, visit, data) && gnaw_arg_walk(&node->kwargs, visit, data);
}

void gnaw_node_map(GnawArena *arena, GnawNode *node, GnawArgReplace replace, void *data) {
    node->args = gnaw_arg_map(arena, &node->args, replace, data);
    node->kwargs = gnaw_arg_map(arena, &node->kwargs, replace, data);
}

int gnaw_node_seed(const char *name) {
    unsigned seed = 0;
    for (; *name; name++)
        seed = (seed * 31 + (unsigned char)*name) % 997;
    return (int)seed + 1;
}

static bool index_argument(const GnawArg *arg, void *data) {
    const Indexing *indexing = data;
    if (arg->kind == GNAW_ARG_GRAPH) {
        const GnawGraph *subgraph = gnaw_graph_subgraph_of(indexing->graph, arg);
        g_hash_table_add(indexing->named, (void *)subgraph);
        return subgraph || gnaw_bad_input(indexing->error, "there is no subgraph %s", arg->text);
    }
    if (arg->kind != GNAW_ARG_NODE)
        return true;
    int operand = gnaw_graph_find(indexing->graph, arg->text);
    g_array_append_val(indexing->graph->operands, operand);
    return operand >= 0 ||
           gnaw_bad_input(indexing->error, "it uses %s, which no earlier node defines", arg->text);
}

static bool add_node(Indexing *indexing, const GnawNode *given) {
    GnawGraph *graph = indexing->graph;
    GnawNode *node = &graph->nodes[graph->n_nodes++];
    guint before = graph->operands->len;
    *node = *given;
    bool sound = gnaw_node_walk(node, index_argument, indexing) &&
                 (g_hash_table_insert(graph->node_names, (char *)node->name, node) ||
                  gnaw_bad_input(indexing->error, "an earlier node has the same name"));
    node->n_operands = graph->operands->len - before;
    graph->n_inputs += !node->target;
    if (!sound)
        g_prefix_error(indexing->error, "node %s: ", node->name);
    return sound;
}

GnawGraph *gnaw_graph_new(const GnawGraph *parts, bool prune, GError **error) {
    g_autoptr(GHashTable) named = g_hash_table_new(NULL, NULL);
    g_autoptr(GnawGraph) graph = g_new(GnawGraph, 1);
    *graph = (GnawGraph){.name = parts->name,
                         .nodes = g_new(GnawNode, parts->n_nodes + 1),
                         .outputs = parts->outputs,
                         .bare_output = parts->bare_output && parts->outputs.count == 1,
                         .subgraphs = g_new(const GnawGraph *, parts->n_subgraphs),
                         .node_names = g_hash_table_new(g_str_hash, g_str_equal),
                         .subgraph_names = g_hash_table_new(g_str_hash, g_str_equal),
                         .operands = g_array_sized_new(FALSE, FALSE, sizeof(guint), 1)};
    for (guint i = 0; i < parts->n_subgraphs; i++)
        g_hash_table_insert(graph->subgraph_names, (char *)parts->subgraphs[i]->name,
                            (void *)parts->subgraphs[i]);
    Indexing indexing = {graph, named, error};
    for (int ops = false; ops <= true; ops++)
        for (const GnawNode *node = parts->nodes; node < parts->nodes + parts->n_nodes; node++)
            if (node->name && (node->target != NULL) == ops && !add_node(&indexing, node))
                return NULL;
    if (!gnaw_arg_walk(&graph->outputs, index_argument, &indexing)) {
        g_prefix_error(error, "outputs: ");
        return NULL;
    }
    for (guint i = 0, first = 0; i < graph->n_nodes; first += graph->nodes[i++].n_operands)
        graph->nodes[i].operands = &g_array_index(graph->operands, guint, first);
    for (guint i = 0; i < parts->n_subgraphs; i++)
        if (!prune || g_hash_table_contains(named, parts->subgraphs[i]))
            graph->subgraphs[graph->n_subgraphs++] = parts->subgraphs[i];
    return g_steal_pointer(&graph);
}

void gnaw_graph_free(GnawGraph *graph) {
    g_hash_table_unref(graph->subgraph_names);
    g_hash_table_unref(graph->node_names);
    g_array_unref(graph->operands);
    g_free((void *)graph->subgraphs);
    g_free(graph->nodes);
    g_free(graph);
}

bool gnaw_is_custom_op(const char *target) {
    return g_regex_match_simple(
        "^torch\\.ops\\.(?!(aten|prims?|higher_order|quantized\\w*|mkl|mkldnn|onednn|inductor|streams|"
        "profiler|fsdp|symm_mem|_?c10d\\w*|_dtensor|_quantized)\\.)\\w+\\.",
        target, G_REGEX_RAW, 0);
}

char *gnaw_node_short_name(const GnawNode *op) {
    g_auto(GStrv) words = g_strsplit(op->target, ".", -1);
    guint count = g_strv_length(words);
    return g_strdup(words[g_str_has_prefix(op->target, "torch.ops.") && count > 3 ? 3 : count - 1]);
}
