/* Triton kernels that the user wrote. */
#include "graph/printer.h"

static void print_new_parts(GString *text, const GnawGraph *graph, GHashTable *printed) {
    for (guint i = graph->n_inputs; i < graph->n_nodes; i++) {
        const json_t *kernel = json_object_get(json_array_get(graph->nodes[i].args, 0), "triton");
        for (size_t part = 1; part < json_array_size(kernel); part++) {
            const char *source = json_string_value(json_array_get(kernel, part));
            if (!g_hash_table_add(printed, (char *)source))
                continue;
            bool is_function = *source == '@';
            if (is_function && text->len && !g_str_has_suffix(text->str, "\n\n\n"))
                g_string_append(text, "\n\n");
            g_string_append_printf(text, is_function ? "%s\n\n\n" : "%s\n", source);
        }
    }
    const char *name;
    json_t *subgraph;
    json_object_foreach (json_object_get(graph->json, "subgraphs"), name, subgraph)
        print_new_parts(text, g_hash_table_lookup(graph->subgraphs, name), printed);
}

void gnaw_print_triton_sources(GString *text, const GnawGraph *graph) {
    g_autoptr(GHashTable) printed = g_hash_table_new(g_str_hash, g_str_equal);
    print_new_parts(text, graph, printed);
}

bool gnaw_print_triton_launch(GnawPrinter *printer, const GnawNode *node) {
    const json_t *kernel = json_array_get(node->args, 0), *grid = json_object_get(node->kwargs, "grid");
    if (!json_object_get(kernel, "triton") || !grid || !g_str_equal(node->target, ".run"))
        return false;
    gnaw_print_argument(printer, kernel);
    g_string_append_c(printer->text, '[');
    gnaw_print_argument(printer, grid);
    g_string_append_c(printer->text, ']');
    g_autoptr(json_t) keywords = gnaw_json_with(node->kwargs, "grid", NULL);
    json_object_del(keywords, "warmup");
    gnaw_print_call(printer, &(GnawNode){.args = node->args, .kwargs = keywords}, 1);
    return true;
}

void gnaw_print_triton_grids(GnawPrinter *printer, const json_t *grids) {
    g_string_append(printer->text, "lambda _meta: ");
    for (size_t i = 0, count = json_array_size(grids); i < count; i++) {
        json_t *config = json_object_get(json_array_get(json_array_get(grids, i), 0), "dict"), *value;
        const char *name, *word = " if ";
        gnaw_print_argument(printer, json_array_get(json_array_get(grids, i), 1));
        if (i + 1 == count || json_object_size(config) == 0)
            return;
        json_object_foreach (config, name, value) {
            g_string_append_printf(printer->text, "%s_meta[", word);
            gnaw_print_string(printer->text, name);
            g_string_append(printer->text, "] == ");
            gnaw_print_argument(printer, value);
            word = " and ";
        }
        g_string_append(printer->text, " else ");
    }
}
