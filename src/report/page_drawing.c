/* Draws the graph by running Graphviz's `dot`. Linking its library would not work without its plugins. */
#include "base/file.h"
#include "report/facts.h"

enum { MAX_NODES = 150 };

/* In a label, Graphviz interprets backslashes, and all HTML entities except &apos;. */
static void append_line(GString *dot, const char *text) {
    g_autoptr(GString) line = g_string_new(NULL);
    gnaw_page_text(line, text);
    g_string_replace(line, "\\", "\\\\", 0);
    g_string_replace(line, "&apos;", "'", 0);
    gnaw_print_one_line(dot, line->str);
    g_string_append(dot, "\\n");
}

static void append_node(GString *dot, const GnawCase *kase, guint index, const char *variable) {
    const GnawNode *node = &kase->graph->nodes[index];
    g_autofree char *name = g_strjoin(" = ", variable, node->target, NULL);
    g_autofree char *origin = gnaw_origin_describe(node->origin);
    g_string_append_printf(dot, "n%u [label=\"", index);
    append_line(dot, name);
    if (node->value->dtype) {
        g_autoptr(GString) type = g_string_new(node->value->dtype->name);
        gnaw_print_numbers(g_string_append_c(type, '['), node->value->shape, node->value->rank);
        append_line(dot, g_string_append_c(type, ']')->str);
    }
    if (origin)
        append_line(dot, origin);
    if (node->target)
        g_string_append_printf(dot, "\" href=\"#op-%u\" fillcolor=\"#ddf4ff\"]\n", index);
    else
        g_string_append(dot, "\"]\n");
    for (guint k = 0; k < node->n_operands; k++)
        g_string_append_printf(dot, "n%u -> n%u\n", node->operands[k], index);
}

static void append_outputs(GString *dot, const GnawFacts *facts) {
    const GnawGraph *graph = facts->kase->graph;
    const json_t *difference = json_object_get(facts->failure, "difference");
    const char *what = gnaw_json_get_string(difference, "what");
    size_t wrong = gnaw_json_int_at(json_object_get(difference, "path"), 0);
    for (size_t index = 0; index < graph->outputs.count; index++) {
        int node = gnaw_graph_find(graph, gnaw_arg_node(&graph->outputs.items[index]));
        if (node >= 0)
            g_string_append_printf(dot, "o%zu [label=\"output %zu\"]\nn%d -> o%zu\n", index, index, node,
                                   index);
    }
    if (what)
        g_string_append_printf(dot, "%c%zu [fillcolor=\"#ffebe9\" color=\"#a40e26\"]\n",
                               g_str_equal(what, "output") ? 'o' : 'n', wrong);
}

static char *run_dot(const char *source, GError **error) {
    g_autofree char *folder = g_dir_make_tmp("gnaw-XXXXXX", error);
    if (!folder)
        return NULL;
    g_autofree char *path = g_build_filename(folder, "graph.dot", NULL);
    g_autofree char *svg = NULL;
    int status = 0;
    bool drawn = gnaw_file_write_text(path, source, error) &&
                 g_spawn_sync(NULL, (char *[]){"dot", "-Tsvg", path, NULL}, NULL, GNAW_SPAWN_TOOL, NULL, NULL,
                              &svg, NULL, &status, error) &&
                 g_spawn_check_wait_status(status, error);
    gnaw_file_remove_tree(folder);
    const char *start = drawn ? strstr(svg, "<svg") : NULL;
    return drawn ? g_strdup(start ? start : "") : NULL;
}

void gnaw_page_drawing(GString *page, const GnawFacts *facts, const GnawPrinted *printed) {
    const GnawGraph *graph = facts->kase->graph;
    if (graph->n_nodes > MAX_NODES) {
        g_string_append_printf(page, "<p>A graph of more than %d nodes is not drawn.</p>\n", MAX_NODES);
        return;
    }
    g_autoptr(GString) dot = g_string_new(
        "strict digraph model {\nranksep=0.3\nedge [color=\"#59636e\" arrowsize=0.7]\n"
        "node [shape=box style=\"rounded,filled\" color=\"#818b98\" fillcolor=\"#f6f8fa\" height=0.3 "
        "margin=\"0.15,0.06\" fontname=Helvetica fontsize=10]\n");
    for (guint i = 0; i < graph->n_nodes; i++)
        append_node(dot, facts->kase, i, printed->variables[i]);
    append_outputs(dot, facts);
    g_autoptr(GError) error = NULL;
    g_autofree char *svg = run_dot(g_string_append(dot, "}\n")->str, &error);
    if (svg) {
        g_string_append(page, svg);
        return;
    }
    g_string_append(page, "<p>The graph is not drawn. That takes Graphviz (apt-get install graphviz): ");
    gnaw_page_text(page, error->message);
    g_string_append(page, "</p>\n");
}
