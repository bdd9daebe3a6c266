#include "graph/draft.h"

static GnawDraft begin(GnawCase kase, const GnawGraph *graph) {
    GnawDraft draft = {kase, *graph};
    draft.graph.nodes = g_memdup2(graph->nodes, (graph->n_nodes + 1) * sizeof *graph->nodes);
    draft.graph.subgraphs =
        gnaw_arena_copy(kase.arena, (void *)graph->subgraphs, graph->n_subgraphs * sizeof(void *));
    return draft;
}

GnawDraft gnaw_draft_begin(const GnawCase *kase) {
    GnawCase copy = *kase;
    copy.arena = gnaw_arena_new(kase->arena);
    copy.graph = NULL;
    return begin(copy, kase->graph);
}

GnawCase *gnaw_draft_finish(GnawDraft *draft) {
    draft->kase.graph = gnaw_graph_new(&draft->graph, true, NULL);
    g_free(draft->graph.nodes);
    return gnaw_case_new(draft->kase, NULL);
}

GnawDraft gnaw_draft_begin_subgraph(const GnawDraft *outer, guint index) {
    return begin(outer->kase, outer->graph.subgraphs[index]);
}

void gnaw_draft_finish_subgraph(GnawDraft *draft, GnawDraft *outer, guint index) {
    GnawGraph *subgraph = gnaw_graph_new(&draft->graph, true, NULL);
    g_free(draft->graph.nodes);
    if (subgraph)
        outer->graph.subgraphs[index] =
            gnaw_arena_own(outer->kase.arena, subgraph, (GDestroyNotify)gnaw_graph_free);
}

GnawValue *gnaw_draft_value(GnawDraft *draft, GnawNode *node) {
    GnawValue *copy = gnaw_arena_copy(draft->kase.arena, node->value, sizeof *copy);
    node->value = copy;
    return copy;
}

void gnaw_draft_map(GnawDraft *draft, GnawArgReplace replace, void *data) {
    for (guint i = 0; i < draft->graph.n_nodes; i++)
        gnaw_node_map(draft->kase.arena, &draft->graph.nodes[i], replace, data);
    draft->graph.outputs = gnaw_arg_map(draft->kase.arena, &draft->graph.outputs, replace, data);
}

/* `data` is the replacement argument. Its `key` holds the name of the node to replace. */
static bool substitute(GnawArg *part, void *data) {
    const GnawArg *stand_in = data;
    bool matches = g_strcmp0(gnaw_arg_node(part), stand_in->key) == 0;
    if (matches)
        *part = *stand_in;
    return matches;
}

void gnaw_draft_replace_uses(GnawDraft *draft, const char *name, GnawArg stand_in) {
    stand_in.key = name;
    gnaw_draft_map(draft, substitute, &stand_in);
}

static bool note_use(const GnawArg *arg, void *used) {
    if (arg->kind == GNAW_ARG_NODE)
        g_hash_table_add(used, (char *)arg->text);
    return true;
}

void gnaw_draft_drop_unused_inputs(GnawDraft *draft) {
    g_autoptr(GHashTable) used = g_hash_table_new(g_str_hash, g_str_equal);
    gnaw_arg_walk(&draft->graph.outputs, note_use, used);
    for (guint i = draft->graph.n_nodes; i-- > 0;) {
        GnawNode *node = &draft->graph.nodes[i];
        if (node->name && node->target)
            gnaw_node_walk(node, note_use, used);
        else if (node->name && !g_hash_table_contains(used, node->name))
            node->name = NULL;
    }
}

GnawCase *gnaw_case_with_settings(const GnawCase *kase, const GnawSettings *settings) {
    GnawDraft draft = gnaw_draft_begin(kase);
    draft.kase.settings = *settings;
    return gnaw_draft_finish(&draft);
}

GnawCase *gnaw_case_with_config(const GnawCase *kase, const char *name, GnawArg value) {
    GnawSettings settings = kase->settings;
    settings.config =
        gnaw_arg_with(kase->arena, &settings.config, gnaw_arena_printf(kase->arena, "%s", name), &value);
    return gnaw_case_with_settings(kase, &settings);
}

GnawCase *gnaw_case_with_store(const GnawCase *kase, const char *store) {
    GnawDraft draft = gnaw_draft_begin(kase);
    draft.kase.store = gnaw_arena_printf(draft.kase.arena, "%s", store);
    return gnaw_draft_finish(&draft);
}

GnawCase *gnaw_case_with_source(const GnawCase *kase, const char *source) {
    GnawDraft draft = gnaw_draft_begin(kase);
    draft.kase.source = gnaw_arena_printf(draft.kase.arena, "%s", source);
    for (GnawNode *input = draft.graph.nodes; input < draft.graph.nodes + draft.graph.n_inputs; input++)
        if (!input->value->data || !strstr(source, input->value->data))
            input->name = NULL;
    return gnaw_draft_finish(&draft);
}

GnawCase *gnaw_case_new_empty(const GnawSettings *settings, const char *store) {
    GnawGraph *graph = gnaw_graph_new(&(GnawGraph){.outputs.kind = GNAW_ARG_LIST}, false, NULL);
    return gnaw_case_new(
        (GnawCase){.arena = gnaw_arena_new(NULL), .graph = graph, .settings = *settings, .store = store},
        NULL);
}
