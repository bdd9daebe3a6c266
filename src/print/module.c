/* A case whose ops are StableHLO's, in MLIR's generic form. docs/case-format.md says how it holds them. A
 * case that is no such module gives text that MLIR refuses. */
#include "print/print.h"

typedef struct {
    GString *aliases, *functions;
    GHashTable *locations; /* the text of a location -> its number, plus one */
    GHashTable *defined;   /* the name of a function -> its text */
    GStringChunk *strings;
} Module;

/* A block that is being printed. */
typedef struct {
    Module *module;
    GString *text;
    guint *n_values; /* of its function */
    int depth;
    const GnawGraph *graph;
    const char **names; /* for each node */
} Block;

static void append_string(GString *text, const char *string) {
    g_string_append_c(text, '"');
    for (; string && *string; string++)
        if (g_ascii_isprint(*string) && *string != '"' && *string != '\\')
            g_string_append_c(text, *string);
        else
            g_string_append_printf(text, "\\%02X", (unsigned char)*string);
    g_string_append_c(text, '"');
}

static const char *text_of(const GnawArg *dict, const char *key) {
    const char *text = gnaw_arg_string(gnaw_arg_get(dict, key));
    return text ? text : "";
}

static void separate(GString *list) {
    g_string_append(list, list->len ? ", " : "");
}

static void add_types(GString *list, const GnawValue *value) {
    for (guint i = 0; i < value->n_items; i++)
        add_types(list, &value->items[i]);
    if (value->kind == GNAW_VALUE_ITEMS)
        return;
    separate(list);
    if (!value->dtype || !gnaw_dtype_in_mlir(value->dtype)) {
        g_string_append(list, value->type ? value->type : "none");
        return;
    }
    g_string_append(list, "tensor<");
    for (int axis = 0; axis < value->rank; axis++)
        if (gnaw_value_symbol(value, axis))
            g_string_append(list, "?x");
        else
            g_string_append_printf(list, "%jdx", (intmax_t)value->shape[axis]);
    g_string_append_printf(list, "%s>", gnaw_dtype_in_mlir(value->dtype));
}

/* Adds all the values that an argument stands for. */
static void add_values(const Block *block, const GnawArg *arg, GString *names, GString *types) {
    const GnawNode *node = gnaw_graph_node_of(block->graph, arg);
    gnaw_arg_foreach (item, arg)
        add_values(block, item, names, types);
    if (!node)
        return;
    const char *name = block->names[node - block->graph->nodes];
    for (guint i = 0; i < (node->value->kind == GNAW_VALUE_ITEMS ? node->value->n_items : 1); i++) {
        separate(names);
        g_string_append(names, name);
        if (node->value->kind == GNAW_VALUE_ITEMS)
            g_string_append_printf(names, "#%u", i);
    }
    add_types(types, node->value);
}

static guint alias_for(Module *module, const GString *location) {
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(module->locations, location->str));
    if (!number) {
        number = g_hash_table_size(module->locations) + 1;
        g_hash_table_insert(module->locations, g_string_chunk_insert(module->strings, location->str),
                            GUINT_TO_POINTER(number));
        g_string_append_printf(module->aliases, "#loc%u = loc(%s)\n", number, location->str);
    }
    return number;
}

static void append_location(const Block *block, const GnawOrigin *origin) {
    g_autoptr(GString) text = g_string_new(NULL);
    guint alias = 0;
    for (const GnawFrame *frame = origin->stack; frame < origin->stack + origin->n_frames; frame++) {
        g_string_assign(text, alias ? "callsite(" : "");
        if (frame->function)
            append_string(text, frame->function);
        append_string(g_string_append(text, frame->function ? "(" : ""), frame->file);
        g_string_append_printf(text, ":%d:0%s", (int)CLAMP(frame->line, 0, INT32_MAX),
                               frame->function ? ")" : "");
        if (alias)
            g_string_append_printf(text, " at #loc%u)", alias);
        alias = alias_for(block->module, text);
    }
    if (origin->name) {
        append_string(g_string_truncate(text, 0), origin->name);
        if (alias)
            g_string_append_printf(text, "(#loc%u)", alias);
        alias = alias_for(block->module, text);
    }
    if (alias)
        g_string_append_printf(block->text, " loc(#loc%u)", alias);
}

static const char *keep(const Block *block, char *text) {
    g_autofree char *own = text;
    return g_string_chunk_insert(block->module->strings, own);
}

/* Names the first `count` inputs, and appends them with their types. */
static void append_arguments(const Block *block, guint count) {
    for (guint i = 0; i < count; i++) {
        g_autoptr(GString) type = g_string_new(NULL);
        add_types(type, block->graph->nodes[i].value);
        block->names[i] = keep(block, g_strdup_printf("%%%u", (*block->n_values)++));
        g_string_append_printf(block->text, "%s%s: %s", i ? ", " : "", block->names[i], type->str);
    }
}

static void append_ops(const Block *block, const char *dialect, GString *result_types);

/* The last inputs of a region's subgraph are the values that it takes from outside. */
static void append_region(const Block *outer, const GnawNode *op, const GnawGraph *graph,
                          const GnawArg *taken) {
    g_autofree const char **names = g_new0(const char *, graph->n_nodes + 1);
    Block block = {outer->module, outer->text, outer->n_values, outer->depth + 1, graph, names};
    guint n_own = graph->n_inputs - MIN(graph->n_inputs, gnaw_arg_count(taken));
    for (guint i = n_own; i < graph->n_inputs; i++) {
        int node = gnaw_graph_find(outer->graph, gnaw_arg_node(gnaw_arg_at(taken, i - n_own)));
        names[i] = node < 0 ? "" : outer->names[node];
    }
    g_string_append_printf(block.text, "{\n%*s^bb0(", 2 * outer->depth, "");
    append_arguments(&block, n_own);
    g_string_append(block.text, "):\n");
    g_autofree char *dialect = g_strndup(op->target, strcspn(op->target, "."));
    g_autoptr(GString) types = g_string_new(NULL);
    append_ops(&block, dialect, types);
    g_string_append_printf(block.text, "%*s}", 2 * outer->depth, "");
}

/* The text of a function, from the bracket after its name on. */
static char *print_function(Module *module, const GnawGraph *graph) {
    g_autofree const char **names = g_new0(const char *, graph->n_nodes + 1);
    g_autoptr(GString) types = g_string_new(NULL);
    Block block = {module, g_string_new("("), &(guint){0}, 2, graph, names};
    append_arguments(&block, graph->n_inputs);
    size_t end = block.text->len;
    append_ops(&block, "func", types);
    g_string_insert(block.text, (gssize)end,
                    g_string_append(g_string_prepend(types, ") -> ("), ") {\n")->str);
    return g_string_free(g_string_append(block.text, "  }\n"), FALSE);
}

/* Two calls of one function may have been reduced in different ways. */
static const char *define_function(Module *module, const char *wanted, const GnawGraph *graph) {
    g_autofree char *text = print_function(module, graph);
    for (guint number = 0;; number++) {
        g_autofree char *name = number ? g_strdup_printf("%s_%u", wanted, number) : g_strdup(wanted);
        const char *known = g_hash_table_lookup(module->defined, name),
                   *kept = g_string_chunk_insert_const(module->strings, name);
        if (!known) {
            append_string(g_string_append(module->functions, "  func.func private @"), name);
            g_string_append(module->functions, text);
            g_hash_table_insert(module->defined, (char *)kept, g_steal_pointer(&text));
        }
        if (!known || g_str_equal(known, text))
            return kept;
    }
}

static void append_op(const Block *block, const GnawNode *op) {
    GString *text = block->text;
    g_autoptr(GString) names = g_string_new(NULL);
    g_autoptr(GString) types = g_string_new(NULL);
    g_autoptr(GString) results = g_string_new(NULL);
    g_autoptr(GString) attributes = g_string_new(text_of(&op->kwargs, "attributes"));
    guint n_graphs = MAX(op->args.count, 2) - 2;
    const char *name = block->names[op - block->graph->nodes] =
        keep(block, g_strdup_printf("%%%u", (*block->n_values)++));
    add_values(block, gnaw_arg_at(&op->args, n_graphs), names, types);
    add_types(results, op->value);
    g_string_append_printf(text, "%*s%s", 2 * block->depth, "", results->len ? name : "");
    if (op->value->n_items)
        g_string_append_printf(text, ":%u", op->value->n_items);
    g_string_append_printf(text, "%s\"%s\"(%s)", results->len ? " = " : "", op->target, names->str);
    for (guint i = 0; i < n_graphs; i++) {
        const GnawGraph *graph = gnaw_graph_subgraph_of(block->graph, &op->args.items[i]);
        if (graph && gnaw_arg_get(&op->kwargs, "function")) {
            separate(attributes);
            g_string_append(attributes,
                            g_str_has_suffix(op->target, ".composite") ? "decomposition = @" : "callee = @");
            append_string(attributes,
                          define_function(block->module, text_of(&op->kwargs, "function"), graph));
        } else if (graph) {
            g_string_append(text, i ? ", " : " (");
            append_region(block, op, graph, gnaw_arg_at(&op->args, n_graphs + 1));
            g_string_append(text, i + 1 == n_graphs ? ")" : "");
        }
    }
    if (attributes->len)
        g_string_append_printf(text, " {%s}", attributes->str);
    g_string_append_printf(text, " : (%s) -> (%s)", types->str, results->str);
    append_location(block, op->origin);
    g_string_append_c(text, '\n');
}

static void append_ops(const Block *block, const char *dialect, GString *result_types) {
    gnaw_foreach_op (op, block->graph)
        if (gnaw_node_picks(op))
            block->names[op - block->graph->nodes] =
                keep(block, g_strdup_printf("%s#%jd", op->n_operands ? block->names[op->operands[0]] : "",
                                            (intmax_t)gnaw_arg_int(gnaw_arg_at(&op->args, 1))));
        else
            append_op(block, op);
    g_autoptr(GString) names = g_string_new(NULL);
    add_values(block, &block->graph->outputs, names, result_types);
    g_string_append_printf(block->text, "%*s\"%s.return\"(%s) : (%s) -> ()\n", 2 * block->depth, "", dialect,
                           names->str, result_types->str);
}

char *gnaw_module_text(const GnawCase *kase) {
    g_autoptr(GString) aliases = g_string_new(NULL);
    g_autoptr(GString) functions = g_string_new(NULL);
    g_autoptr(GHashTable) locations = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) defined = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    g_autoptr(GStringChunk) strings = g_string_chunk_new(1 << 16);
    Module module = {aliases, functions, locations, defined, strings};
    g_hash_table_insert(defined, "main", g_strdup(""));
    gnaw_arg_foreach (name, gnaw_arg_get(kase->module, "symbols"))
        if (gnaw_arg_string(name))
            g_hash_table_insert(defined, (char *)name->text, g_strdup(""));
    g_autofree char *entry = print_function(&module, kase->graph);
    return g_strconcat(aliases->str, "module attributes {", text_of(kase->module, "attributes"),
                       "} {\n  func.func @main", entry, functions->str, text_of(kase->module, "rest"), "}\n",
                       NULL);
}
