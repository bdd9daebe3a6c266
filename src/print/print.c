/* Prints a graph as a Python function, one line per op. */
#include "graph/switches.h"
#include "print/printer.h"

/* Python refuses more than 20 nested blocks. */
enum { MAX_DEPTH = 16 };
enum { MAX_TYPES_IN_LINE = 3 };
/* A value of LARGE_BYTES or more gets a `del`. So does one of unknown size, in a graph of more than
 * MANY_OPS ops. */
enum { LARGE_BYTES = 1 << 20, MANY_OPS = 64 };

typedef struct {
    GnawPrinter printer;
    GnawPrintFlags flags;
    GnawPrinted *top; /* NULL in a subgraph */
    bool *used;
    bool *waiting;   /* inputs whose load op is still to come */
    guint *last_use; /* for each node, the op after which to `del` it, or 0 for never */
    bool has_returned;
} Function;

static void start_line(GnawPrinter *printer) {
    g_string_append_printf(printer->text, "%*s", 4 * printer->depth, "");
}

static void end_line(Function *function, const GnawNode *node) {
    GString *text = function->printer.text;
    g_autofree char *origin =
        function->flags & GNAW_PRINT_ORIGINS ? gnaw_origin_describe(node->origin) : NULL;
    const char *comment = function->flags & GNAW_PRINT_NAMES && function->top ? node->name : origin;
    if (comment)
        gnaw_print_one_line(g_string_append(text, "  # "), comment);
    g_string_append_c(text, '\n');
}

/* In-place ops say so in their names; the first argument is the one that they write. */
static bool may_update(const GnawNode *op) {
    return g_str_has_suffix(op->target, "_") || strstr(op->target, "_.") ||
           g_str_has_prefix(op->target, "operator.i") || g_str_equal(op->target, "operator.setitem") ||
           gnaw_arg_get(&op->kwargs, "out") || gnaw_arg_get(&op->kwargs, "inplace");
}

static void choose_loads(Function *function, const bool *returned) {
    const GnawGraph *graph = function->printer.graph;
    /* For each node, the input that it may be a view of, plus one. */
    g_autofree guint *base = g_new0(guint, graph->n_nodes + 1);
    for (guint i = 0; i < graph->n_inputs; i++) {
        base[i] = i + 1;
        const GnawValue *value = graph->nodes[i].value;
        function->waiting[i] =
            value->data && !(value->has_storage || value->symbols || value->requires_grad || value->conj ||
                             value->neg || value->fill || returned[i]);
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

/* An operand is kept if an op may update it, since the statement `x += 1` gives x a second name. */
static void choose_deletions(Function *function, const bool *returned) {
    const GnawGraph *graph = function->printer.graph;
    g_autofree bool *kept = g_memdup2(returned, graph->n_nodes + 1);
    gnaw_foreach_op (op, graph) {
        for (guint k = 0; k < op->n_operands; k++)
            function->last_use[op->operands[k]] = op - graph->nodes;
        if (op->n_operands && g_str_has_prefix(op->target, "operator.") && may_update(op))
            kept[op - graph->nodes] = kept[op->operands[0]] = true;
    }
    g_autofree GnawScope *scopes = gnaw_graph_scopes(graph);
    for (guint i = 0; i < graph->n_nodes; i++) {
        const GnawValue *value = graph->nodes[i].value;
        bool is_large = value->dtype ? gnaw_value_bytes(value) >= LARGE_BYTES
                                     : !value->scalar && gnaw_graph_count_ops(graph) > MANY_OPS;
        if (kept[i] || !is_large || scopes[i].partner >= 0 || (i < graph->n_inputs && !function->waiting[i]))
            function->last_use[i] = 0;
    }
}

static void print_load(Function *function, guint input) {
    GnawPrinter *printer = &function->printer;
    const GnawValue *value = printer->graph->nodes[input].value;
    GnawTensor layout = gnaw_value_layout(value);
    start_line(printer);
    g_string_append_printf(printer->text, "%s = load_input(\"%s\", [", printer->variables[input],
                           value->data);
    gnaw_print_numbers(printer->text, layout.shape, layout.rank);
    gnaw_print_numbers(g_string_append(printer->text, "], ["), layout.stride, layout.rank);
    g_string_append_printf(printer->text, "], %jd, torch.%s, ", (intmax_t)value->offset, value->dtype->name);
    gnaw_print_string(printer->text, value->device ? value->device : "cpu");
    g_string_append(printer->text, ")\n");
    function->waiting[input] = false;
    g_array_append_val(function->top->loaded, input);
}

/* "symbol" -> "x.size(0)", for each symbol that is an axis of an input. */
static GHashTable *find_sizes(const GnawPrinter *printer) {
    GHashTable *sizes = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    for (guint i = printer->graph->n_inputs; i-- > 0;) {
        const GnawValue *value = printer->graph->nodes[i].value;
        for (int axis = value->rank; axis-- > 0;)
            if (gnaw_value_symbol(value, axis))
                g_hash_table_insert(sizes, (char *)gnaw_value_symbol(value, axis),
                                    g_strdup_printf("%s.size(%d)", printer->variables[i], axis));
    }
    return sizes;
}

static void append_type(GString *text, const GnawValue *value) {
    g_autoptr(GString) type = g_string_new(value->dtype->name);
    g_string_append_c(type, '[');
    for (int axis = 0; axis < value->rank; axis++) {
        const char *symbol = gnaw_value_symbol(value, axis);
        g_string_append_printf(type, "%s%s%s%jd", axis ? ", " : "", symbol ? symbol : "", symbol ? "=" : "",
                               (intmax_t)value->shape[axis]);
    }
    gnaw_print_string(text, g_string_append_c(type, ']')->str);
}

static void print_head(Function *function) {
    GnawPrinter *printer = &function->printer;
    g_autoptr(GHashTable) sizes = find_sizes(printer);
    g_autoptr(GString) prologue = g_string_new(NULL);
    bool tall = function->flags & GNAW_PRINT_TYPES && printer->graph->n_inputs > MAX_TYPES_IN_LINE;
    bool is_method = function->top && function->flags & GNAW_PRINT_MODULE;
    const char *separator = tall ? "\n    " : is_method ? ", " : "";
    if (is_method)
        g_string_append(printer->text, "class Model(torch.nn.Module):\n    def forward(self");
    else
        g_string_append_printf(printer->text, "def %s(", printer->function);
    printer->depth += is_method;
    for (guint i = 0; i < printer->graph->n_inputs; i++) {
        const GnawValue *value = printer->graph->nodes[i].value;
        const char *symbol = function->top ? value->symbol : NULL;
        const char *size = symbol ? g_hash_table_lookup(sizes, symbol) : NULL;
        if (size && function->used[i])
            g_string_append_printf(prologue, "%*s%s = %s\n", 4 * printer->depth, "", printer->variables[i],
                                   size);
        if (size || function->waiting[i])
            continue;
        g_string_append_printf(printer->text, "%s%s", separator, printer->variables[i]);
        separator = tall ? ",\n    " : ", ";
        if (function->top)
            g_array_append_val(function->top->parameters, i);
        if (function->flags & GNAW_PRINT_TYPES && value->dtype)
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
        const GnawArg *outputs = &printer->graph->outputs;
        function->has_returned = function->top && index + 1 == printer->graph->n_nodes &&
                                 outputs->count == 1 &&
                                 gnaw_graph_node_of(printer->graph, outputs->items) == op;
        if (function->has_returned)
            g_string_append(printer->text, "return ");
        else if (function->used[index])
            g_string_append_printf(printer->text, "%s = ", printer->variables[index]);
        gnaw_print_expression(printer, op);
    }
    end_line(function, op);
    for (guint k = 0; k < op->n_operands && index + 1 < printer->graph->n_nodes; k++)
        if (function->last_use[op->operands[k]] == index) {
            start_line(printer);
            g_string_append_printf(printer->text, "del %s\n", printer->variables[op->operands[k]]);
            function->last_use[op->operands[k]] = 0;
        }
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
    guint count = printer->graph->outputs.count;
    bool bare = function->top || printer->graph->bare_output;
    if (function->has_returned || (count == 0 && function->top && gnaw_graph_count_ops(printer->graph)))
        return;
    start_line(printer);
    g_string_append(printer->text, count ? "return " : "return ()");
    gnaw_print_arguments(printer, &printer->graph->outputs, 0, SIZE_MAX);
    g_string_append(printer->text, count == 1 && !bare ? ",\n" : "\n");
}

static void print_function(GnawPrinter printer, GnawPrintFlags flags, GnawPrinted *top) {
    const GnawGraph *graph = printer.graph;
    for (guint i = 0; i < graph->n_subgraphs; i++) {
        g_autofree char *inner_name = g_strconcat(printer.function, "_", graph->subgraphs[i]->name, NULL);
        GnawPrinter inner = printer;
        inner.graph = graph->subgraphs[i];
        inner.function = inner_name;
        print_function(inner, flags, NULL);
        g_string_append(printer.text, "\n\n");
    }
    g_autofree bool *returned = g_new0(bool, graph->n_nodes + 1);
    gnaw_graph_flag_named(graph, &graph->outputs, returned);
    g_autofree bool *used = g_memdup2(returned, graph->n_nodes + 1);
    g_autofree bool *waiting = g_new0(bool, graph->n_nodes + 1);
    g_autofree guint *last_use = g_new0(guint, graph->n_nodes + 1);
    g_auto(GStrv) variables = printer.variables = gnaw_print_name_variables(graph);
    Function function = {printer, flags, top, used, waiting, last_use, false};
    gnaw_foreach_op (op, graph) {
        gnaw_print_higher_order_definition(&printer, op);
        for (guint k = 0; k < op->n_operands; k++)
            used[op->operands[k]] = true;
    }
    if (top && flags & GNAW_PRINT_OFFLOAD)
        choose_loads(&function, returned);
    if (top && flags & GNAW_PRINT_DEL)
        choose_deletions(&function, returned);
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
    printed->loaded = g_array_new(FALSE, FALSE, sizeof(guint));
    printed->modules = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) modules = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    GString *text = g_string_new(NULL);
    gnaw_print_triton_sources(text, kase->graph);
    print_function((GnawPrinter){text, kase->graph, "model", NULL, modules, 1}, flags, printed);
    /* The settings and the inputs may name objects too. Printing them notes the modules of those. */
    g_autoptr(GString) unused = g_string_new(NULL);
    GnawPrinter others = {.text = unused, .modules = modules};
    gnaw_print_argument(&others, &kase->settings.config);
    gnaw_print_argument(&others, &kase->settings.options);
    gnaw_foreach_input (input, kase->graph)
        gnaw_print_argument(&others, input->value->scalar);
    GHashTableIter each;
    g_hash_table_iter_init(&each, modules);
    for (gpointer module; g_hash_table_iter_next(&each, &module, NULL);)
        g_ptr_array_add(printed->modules, g_strdup(module));
    g_ptr_array_sort(printed->modules, compare_strings);
    printed->source = g_string_free(text, FALSE);
    return printed;
}

void gnaw_printed_free(GnawPrinted *printed) {
    g_free(printed->source);
    g_strfreev(printed->variables);
    g_array_unref(printed->parameters);
    g_array_unref(printed->loaded);
    g_ptr_array_unref(printed->modules);
    g_free(printed);
}
