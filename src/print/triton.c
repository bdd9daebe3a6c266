/* Triton kernels that the user wrote. */
#include "print/printer.h"

static void print_new_parts(GString *text, const GnawGraph *graph, GHashTable *printed) {
    gnaw_foreach_op (op, graph) {
        const GnawArg *kernel = gnaw_arg_at(&op->args, 0);
        for (guint part = 1; gnaw_arg_is(kernel, GNAW_ARG_TRITON) && part < kernel->count; part++) {
            const char *source = kernel->items[part].text;
            if (!g_hash_table_add(printed, (char *)source))
                continue;
            bool is_function = *source == '@';
            if (is_function && text->len && !g_str_has_suffix(text->str, "\n\n\n"))
                g_string_append(text, "\n\n");
            g_string_append_printf(text, is_function ? "%s\n\n\n" : "%s\n", source);
        }
    }
    for (guint i = 0; i < graph->n_subgraphs; i++)
        print_new_parts(text, graph->subgraphs[i], printed);
}

void gnaw_print_triton_sources(GString *text, const GnawGraph *graph) {
    g_autoptr(GHashTable) printed = g_hash_table_new(g_str_hash, g_str_equal);
    print_new_parts(text, graph, printed);
}

bool gnaw_print_triton_launch(GnawPrinter *printer, const GnawNode *node) {
    const GnawArg *kernel = gnaw_arg_at(&node->args, 0), *grid = gnaw_arg_get(&node->kwargs, "grid");
    if (!gnaw_arg_is(kernel, GNAW_ARG_TRITON) || !grid || !g_str_equal(node->target, ".run"))
        return false;
    gnaw_print_argument(printer, kernel);
    g_string_append_c(printer->text, '[');
    gnaw_print_argument(printer, grid);
    g_string_append_c(printer->text, ']');
    g_autoptr(GnawArena) arena = gnaw_arena_new(NULL);
    GnawArg keywords = gnaw_arg_without(arena, &node->kwargs, grid);
    keywords = gnaw_arg_with(arena, &keywords, "warmup", NULL);
    gnaw_print_call(printer, &(GnawNode){.args = node->args, .kwargs = keywords}, 1);
    return true;
}

void gnaw_print_triton_grids(GnawPrinter *printer, const GnawArg *grids) {
    g_string_append(printer->text, "lambda _meta: ");
    for (size_t i = 0, count = gnaw_arg_count(grids); i < count; i++) {
        const GnawArg *config = gnaw_arg_at(gnaw_arg_at(grids, i), 0);
        const char *word = " if ";
        gnaw_print_argument(printer, gnaw_arg_at(gnaw_arg_at(grids, i), 1));
        if (i + 1 == count || config->kind != GNAW_ARG_DICT || config->count == 0)
            return;
        gnaw_arg_foreach (value, config) {
            g_string_append_printf(printer->text, "%s_meta[", word);
            gnaw_print_string(printer->text, value->key);
            g_string_append(printer->text, "] == ");
            gnaw_print_argument(printer, value);
            word = " and ";
        }
        g_string_append(printer->text, " else ");
    }
}
