/* Functions, line by line. */
#include "graph/printer.h"
#include "graph/switches.h"
#include "graph/symbols.h"

/* Python refuses more than 20 nested blocks. */
enum { MAX_DEPTH = 16 };
enum { MAX_TYPES_IN_LINE = 3 };

typedef struct {
    GnawPrinter printer;
    GnawPrintFlags flags;
    GnawPrinted *top; /* NULL in a subgraph */
    bool *used;
    bool *waiting; /* inputs whose load op is still to come */
} Function;

static void start_line(GnawPrinter *printer) {
    g_string_append_printf(printer->text, "%*s", 4 * printer->depth, "");
}

static void end_line(Function *function, const GnawNode *node) {
    GString *text = function->printer.text;
    g_autofree char *origin =
        function->flags & GNAW_PRINT_ORIGINS ? gnaw_case_describe_origin(function->printer.kase, node) : NULL;
    const char *comment = function->flags & GNAW_PRINT_NAMES && function->top ? node->name : origin;
    if (comment)
        gnaw_print_one_line(g_string_append(text, "  # "), comment);
    g_string_append_c(text, '\n');
}

static bool mark_used(const json_t *arg, void *data) {
    Function *function = data;
    int node = gnaw_graph_find(function->printer.graph, gnaw_arg_node(arg));
    if (node >= 0) {
        function->used[node] = true;
        function->waiting[node] = false;
    }
    return true;
}

/* In-place ops say so in their names; the first argument is the one that they write. */
static bool may_update(const GnawNode *op) {
    return g_str_has_suffix(op->target, "_") || strstr(op->target, "_.") ||
           g_str_has_prefix(op->target, "operator.i") || g_str_equal(op->target, "operator.setitem") ||
           json_object_get(op->kwargs, "out") || json_object_get(op->kwargs, "inplace");
}

static void choose_loads(Function *function) {
    static const char *const obstacles[] = {"storage", "sym", "requires_grad", "conj", "neg", "fill"};
    const GnawGraph *graph = function->printer.graph;
    /* For each node, the input that it may be a view of, plus one. */
    g_autofree guint *base = g_new0(guint, graph->n_nodes + 1);
    for (guint i = 0; i < graph->n_inputs; i++) {
        base[i] = i + 1;
        function->waiting[i] = gnaw_value_is_tensor(graph->nodes[i].value);
        for (size_t k = 0; k < G_N_ELEMENTS(obstacles); k++)
            function->waiting[i] &= !json_object_get(graph->nodes[i].value, obstacles[k]);
    }
    for (guint i = graph->n_inputs; i < graph->n_nodes; i++) {
        const GnawNode *op = &graph->nodes[i];
        base[i] = op->n_operands ? base[op->operands[0]] : 0;
        if (base[i] && may_update(op))
            function->waiting[base[i] - 1] = false;
        /* A load before the first op would save nothing. */
        for (guint k = 0; i == graph->n_inputs && k < op->n_operands; k++)
            function->waiting[op->operands[k]] = false;
    }
}

static void print_load(Function *function, guint input) {
    GnawPrinter *printer = &function->printer;
    const json_t *value = printer->graph->nodes[input].value;
    const char *device = gnaw_json_get_string(value, "device");
    GnawTensor layout = gnaw_value_layout(value);
    json_t *stride = json_array();
    for (int axis = 0; axis < layout.rank; axis++)
        json_array_append_new(stride, json_integer(layout.stride[axis]));
    g_autoptr(json_t) args = json_pack(
        "[OOoI{ss}s]", json_object_get(value, "data"), json_object_get(value, "shape"), stride,
        (json_int_t)gnaw_json_get_int(value, "offset"), "dtype", layout.dtype->name, device ? device : "cpu");
    start_line(printer);
    g_string_append_printf(printer->text, "%s = load_input", printer->variables[input]);
    gnaw_print_call(printer, &(GnawNode){.args = args}, 0);
    g_string_append_c(printer->text, '\n');
    function->waiting[input] = false;
    function->top->n_loads++;
}

/* "symbol" -> "x.size(0)", for each symbol that is an axis of an input. */
static GHashTable *find_sizes(const GnawPrinter *printer) {
    GHashTable *sizes = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    for (guint i = printer->graph->n_inputs; i-- > 0;) {
        const json_t *value = printer->graph->nodes[i].value;
        for (size_t axis = json_array_size(json_object_get(value, "shape")); axis-- > 0;)
            if (gnaw_value_is_tensor(value) && gnaw_value_symbol(value, axis))
                g_hash_table_insert(sizes, (char *)gnaw_value_symbol(value, axis),
                                    g_strdup_printf("%s.size(%zu)", printer->variables[i], axis));
    }
    return sizes;
}

static void append_type(GString *text, const json_t *value) {
    const json_t *shape = json_object_get(value, "shape");
    g_autoptr(GString) type = g_string_new(gnaw_json_get_string(value, "dtype"));
    g_string_append_c(type, '[');
    for (size_t axis = 0; axis < json_array_size(shape); axis++) {
        const char *symbol = gnaw_value_symbol(value, axis);
        g_string_append_printf(type, "%s%s%s%jd", axis ? ", " : "", symbol ? symbol : "", symbol ? "=" : "",
                               (intmax_t)gnaw_json_int_at(shape, axis));
    }
    gnaw_print_string(text, g_string_append_c(type, ']')->str);
}

static void print_head(Function *function) {
    GnawPrinter *printer = &function->printer;
    g_autoptr(GHashTable) sizes = find_sizes(printer);
    g_autoptr(GString) prologue = g_string_new(NULL);
    bool tall = function->flags & GNAW_PRINT_TYPES && printer->graph->n_inputs > MAX_TYPES_IN_LINE;
    const char *separator = tall ? "\n    " : "";
    g_string_append_printf(printer->text, "def %s(", printer->function);
    for (guint i = 0; i < printer->graph->n_inputs; i++) {
        const json_t *value = printer->graph->nodes[i].value;
        const char *symbol =
            function->top && !gnaw_value_is_tensor(value) ? gnaw_json_get_string(value, "sym") : NULL;
        const char *size = symbol ? g_hash_table_lookup(sizes, symbol) : NULL;
        if (size && function->used[i])
            g_string_append_printf(prologue, "    %s = %s\n", printer->variables[i], size);
        if (size || function->waiting[i])
            continue;
        g_string_append_printf(printer->text, "%s%s", separator, printer->variables[i]);
        separator = tall ? ",\n    " : ", ";
        if (function->top)
            g_array_append_val(function->top->parameters, i);
        if (function->flags & GNAW_PRINT_TYPES && gnaw_value_is_tensor(value))
            append_type(g_string_append(printer->text, ": "), value);
    }
    g_string_append_printf(printer->text, "%s):\n%s", tall ? "\n" : "", prologue->str);
}

static void print_op(Function *function, guint index) {
    GnawPrinter *printer = &function->printer;
    const GnawNode *op = &printer->graph->nodes[index];
    for (guint k = 0; k < op->n_operands; k++)
        if (function->waiting[op->operands[k]])
            print_load(function, op->operands[k]);
    start_line(printer);
    if (!gnaw_print_statement(printer, op)) {
        if (function->used[index])
            g_string_append_printf(printer->text, "%s = ", printer->variables[index]);
        gnaw_print_expression(printer, op);
    }
    end_line(function, op);
}

static void print_ops(Function *function) {
    GnawPrinter *printer = &function->printer;
    g_autofree GnawScope *scopes = gnaw_graph_scopes(printer->graph);
    g_autofree bool *ends_block = g_new0(bool, printer->graph->n_nodes + 1);
    for (int i = (int)printer->graph->n_inputs; i < (int)printer->graph->n_nodes; i++) {
        const GnawNode *op = &printer->graph->nodes[i];
        const char *context =
            scopes[i].partner > i && printer->depth < MAX_DEPTH ? gnaw_switch_context(op) : NULL;
        if (ends_block[i]) {
            printer->depth--;
        } else if (context) {
            start_line(printer);
            g_string_append_printf(printer->text, "with %s", context);
            gnaw_print_call(printer, op, 0);
            g_string_append(printer->text, scopes[i].partner == i + 1 ? ": pass" : ":");
            end_line(function, op);
            ends_block[scopes[i].partner] = true;
            printer->depth++;
        } else {
            print_op(function, i);
        }
    }
}

static void print_return(Function *function) {
    GnawPrinter *printer = &function->printer;
    size_t count = json_array_size(printer->graph->outputs);
    bool bare = function->top || gnaw_json_get_bool(printer->graph->json, "bare_output");
    if (count == 0 && function->top && gnaw_graph_count_ops(printer->graph))
        return;
    g_string_append(printer->text, count ? "    return " : "    return ()");
    gnaw_print_arguments(printer, printer->graph->outputs, 0, SIZE_MAX);
    g_string_append(printer->text, count == 1 && !bare ? ",\n" : "\n");
}

static void print_function(GnawPrinter printer, GnawPrintFlags flags, GnawPrinted *top) {
    const GnawGraph *graph = printer.graph;
    const char *name;
    json_t *subgraph;
    json_object_foreach (json_object_get(graph->json, "subgraphs"), name, subgraph) {
        g_autofree char *inner_name = g_strconcat(printer.function, "_", name, NULL);
        GnawPrinter inner = printer;
        inner.graph = g_hash_table_lookup(graph->subgraphs, name);
        inner.function = inner_name;
        print_function(inner, flags, NULL);
        g_string_append(printer.text, "\n\n");
    }
    g_autofree bool *used = g_new0(bool, graph->n_nodes + 1);
    g_autofree bool *waiting = g_new0(bool, graph->n_nodes + 1);
    g_auto(GStrv) variables = printer.variables = gnaw_print_name_variables(graph);
    Function function = {printer, flags, top, used, waiting};
    for (guint i = graph->n_inputs; i < graph->n_nodes; i++) {
        gnaw_print_higher_order_definition(&printer, &graph->nodes[i]);
        gnaw_node_walk(&graph->nodes[i], mark_used, &function);
    }
    if (top && flags & GNAW_PRINT_OFFLOAD)
        choose_loads(&function);
    gnaw_arg_walk(graph->outputs, mark_used, &function);
    print_head(&function);
    print_ops(&function);
    print_return(&function);
    if (top)
        top->variables = g_steal_pointer(&variables);
}

static int compare_strings(gconstpointer a, gconstpointer b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

GnawPrinted *gnaw_case_print(const GnawCase *kase, GnawPrintFlags flags) {
    GnawPrinted *printed = g_new0(GnawPrinted, 1);
    printed->parameters = g_array_new(FALSE, FALSE, sizeof(guint));
    printed->modules = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) modules = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    GString *text = g_string_new(NULL);
    gnaw_print_triton_sources(text, kase->graph);
    print_function((GnawPrinter){text, kase, kase->graph, "model", NULL, modules, 1}, flags, printed);
    GHashTableIter each;
    g_hash_table_iter_init(&each, modules);
    for (gpointer module; g_hash_table_iter_next(&each, &module, NULL);)
        g_ptr_array_add(printed->modules, g_strdup(module));
    g_ptr_array_sort(printed->modules, compare_strings);
    for (guint i = printed->modules->len; i-- > 0;) {
        g_autofree char *root =
            g_strndup(printed->modules->pdata[i], strcspn(printed->modules->pdata[i], "."));
        g_autofree char *line = g_strdup_printf("import %s as _%s\n\n\n", root, root);
        if (gnaw_print_is_hidden(root) && !strstr(text->str, line))
            g_string_prepend(text, line);
    }
    printed->source = g_string_free(text, FALSE);
    return printed;
}

void gnaw_printed_free(GnawPrinted *printed) {
    g_free(printed->source);
    g_strfreev(printed->variables);
    g_array_unref(printed->parameters);
    g_ptr_array_unref(printed->modules);
    g_free(printed);
}

char *gnaw_case_print_json(const GnawCase *kase, GnawPrintFlags flags) {
    g_autoptr(GnawPrinted) printed = gnaw_case_print(kase, flags);
    json_t *parameters = json_array(), *modules = json_array();
    for (guint i = 0; i < printed->parameters->len; i++)
        json_array_append_new(parameters, json_integer(g_array_index(printed->parameters, guint, i)));
    for (guint i = 0; i < printed->modules->len; i++)
        json_array_append_new(modules, json_string(printed->modules->pdata[i]));
    g_autoptr(json_t) json = json_pack("{sssososo}", "source", printed->source, "parameters", parameters,
                                       "modules", modules, "marks", gnaw_case_marks(kase));
    return gnaw_json_text(json);
}
