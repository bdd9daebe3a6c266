/* Arguments, calls and operators. */
#include "print/printer.h"

void gnaw_print_string(GString *text, const char *string) {
    g_autoptr(json_t) json = gnaw_json_string(string);
    /* Every escape that jansson writes means the same in Python. */
    g_autofree char *literal = gnaw_json_text(json);
    g_string_append(text, literal);
}

void gnaw_print_one_line(GString *text, const char *string) {
    for (; *string; string++)
        g_string_append_c(text, g_ascii_iscntrl(*string) ? ' ' : *string);
}

static void print_dotted_name(GnawPrinter *printer, const char *name) {
    static const char functional[] = "torch.nn.functional.";
    if (printer->modules && g_str_has_prefix(name, functional)) {
        g_string_append_printf(printer->text, "F.%s", name + strlen(functional));
        g_hash_table_add(printer->modules, g_strdup("torch.nn.functional as F"));
        return;
    }
    const char *last_dot = strrchr(name, '.'), *end = strchrnul(name, '.');
    g_autofree char *root = g_strndup(name, end - name);
    bool aliased = last_dot && gnaw_print_is_hidden(root);
    g_string_append_printf(printer->text, "%s%s", aliased ? "_" : "", name);
    /* By convention a capitalised part is a class, so the module to import ends before it. */
    while (last_dot && end < last_dot && !g_ascii_isupper(end[1 + (end[1] == '_')]))
        end = strchr(end + 1, '.');
    g_autofree char *module = g_strndup(name, end - name);
    /* `import torch` brings its ops and the modules right below it. */
    if (!last_dot || !printer->modules || g_regex_match_simple("^torch(\\.ops\\..*|\\.\\w+)?$", module, 0, 0))
        return;
    g_hash_table_add(printer->modules, g_steal_pointer(&module));
    if (aliased)
        g_hash_table_add(printer->modules, g_strdup_printf("%s as _%s", root, root));
}

void gnaw_print_subgraph_name(GnawPrinter *printer, const char *subgraph) {
    g_string_append_printf(printer->text, "%s_%s", printer->function, subgraph);
}

void gnaw_print_arguments(GnawPrinter *printer, const GnawArg *args, size_t first, size_t end) {
    for (size_t i = first; i < MIN(end, gnaw_arg_count(args)); i++) {
        g_string_append(printer->text, i > first ? ", " : "");
        gnaw_print_argument(printer, gnaw_arg_at(args, i));
    }
}

static void print_enclosed(GnawPrinter *printer, const char *open, const GnawArg *items, const char *close) {
    g_string_append(printer->text, open);
    gnaw_print_arguments(printer, items, 0, SIZE_MAX);
    g_string_append(printer->text, close);
}

static void print_dict(GnawPrinter *printer, const GnawArg *dict) {
    g_string_append_c(printer->text, '{');
    gnaw_arg_foreach (entry, dict) {
        gnaw_print_string(g_string_append(printer->text, entry > dict->items ? ", " : ""), entry->key);
        g_string_append(printer->text, ": ");
        gnaw_print_argument(printer, entry);
    }
    g_string_append_c(printer->text, '}');
}

void gnaw_print_argument(GnawPrinter *printer, const GnawArg *arg) {
    GString *text = printer->text;
    switch (arg ? arg->kind : GNAW_ARG_NONE) {
    case GNAW_ARG_NONE:
        g_string_append(text, "None");
        break;
    case GNAW_ARG_ELLIPSIS:
        g_string_append(text, "...");
        break;
    case GNAW_ARG_BOOL:
        g_string_append(text, arg->integer ? "True" : "False");
        break;
    case GNAW_ARG_INT:
        gnaw_print_numbers(text, &arg->integer, 1);
        break;
    case GNAW_ARG_FLOAT:
        gnaw_tensor_append_float(text, arg->real, 0);
        break;
    case GNAW_ARG_STRING:
        gnaw_print_string(text, arg->text);
        break;
    case GNAW_ARG_BIG_INT:
        g_string_append(text, arg->text);
        break;
    case GNAW_ARG_NODE:
        g_string_append(text, printer->variables[gnaw_graph_find(printer->graph, arg->text)]);
        break;
    case GNAW_ARG_GRAPH:
        gnaw_print_subgraph_name(printer, arg->text);
        break;
    case GNAW_ARG_DTYPE:
        g_string_append_printf(text, "torch.%s", arg->text);
        break;
    case GNAW_ARG_DEVICE:
    case GNAW_ARG_OPAQUE:
        gnaw_print_string(
            g_string_append(text, arg->kind == GNAW_ARG_DEVICE ? "torch.device(" : "could_not_be_saved("),
            arg->text);
        g_string_append_c(text, ')');
        break;
    case GNAW_ARG_OBJECT:
        print_dotted_name(printer, arg->text);
        break;
    case GNAW_ARG_LIST:
        print_enclosed(printer, "[", arg, "]");
        break;
    case GNAW_ARG_TUPLE:
        print_enclosed(printer, "(", arg, arg->count == 1 ? ",)" : ")");
        break;
    case GNAW_ARG_DICT:
        print_dict(printer, arg);
        break;
    case GNAW_ARG_SLICE:
    case GNAW_ARG_COMPLEX:
        print_enclosed(printer, arg->kind == GNAW_ARG_SLICE ? "slice(" : "complex(", arg, ")");
        break;
    case GNAW_ARG_TRITON:
        g_string_append(text, arg->items[0].text);
        break;
    case GNAW_ARG_GRIDS:
        gnaw_print_triton_grids(printer, arg);
        break;
    }
}

void gnaw_print_constant(GString *text, const GnawArg *arg) {
    gnaw_print_argument(&(GnawPrinter){.text = text}, arg);
}

void gnaw_print_json_constant(GString *text, const json_t *json) {
    g_autoptr(GnawArena) arena = gnaw_arena_new(NULL);
    GnawArg arg = gnaw_arg_from_json(arena, json);
    gnaw_print_constant(text, gnaw_arg_decode_constant(&arg, NULL) ? &arg : NULL);
}

void gnaw_print_numbers(GString *text, const int64_t *numbers, int count) {
    for (int i = 0; i < count; i++)
        g_string_append_printf(text, "%s%jd", i ? ", " : "", (intmax_t)numbers[i]);
}

void gnaw_print_call(GnawPrinter *printer, const GnawNode *node, size_t first) {
    const char *separator = node->args.count > first ? ", " : "";
    g_string_append_c(printer->text, '(');
    gnaw_print_arguments(printer, &node->args, first, SIZE_MAX);
    gnaw_arg_foreach (arg, &node->kwargs) {
        /* The one keyword of Python's that ATen uses as an argument's name. */
        bool is_keyword = g_str_equal(arg->key, "from");
        g_string_append_printf(printer->text, is_keyword ? "%s**{\"%s\": " : "%s%s=", separator, arg->key);
        gnaw_print_argument(printer, arg);
        g_string_append(printer->text, is_keyword ? "}" : "");
        separator = ", ";
    }
    g_string_append_c(printer->text, ')');
}

static const struct {
    const char *name, *symbol;
    size_t arity;
} operators[] = {
    {"add", "+", 2}, {"sub", "-", 2},     {"mul", "*", 2},     {"truediv", "/", 2}, {"floordiv", "//", 2},
    {"mod", "%", 2}, {"pow", "**", 2},    {"matmul", "@", 2},  {"and_", "&", 2},    {"or_", "|", 2},
    {"xor", "^", 2}, {"lshift", "<<", 2}, {"rshift", ">>", 2}, {"eq", "==", 2},     {"ne", "!=", 2},
    {"lt", "<", 2},  {"le", "<=", 2},     {"gt", ">", 2},      {"ge", ">=", 2},     {"neg", "-", 1},
    {"pos", "+", 1}, {"invert", "~", 1},  {"not_", "not ", 1},
};

/* The symbol of an op that is `prefix` followed by an operator's name. */
static const char *symbol_of(const GnawNode *node, const char *prefix) {
    for (size_t i = 0;
         !node->kwargs.count && g_str_has_prefix(node->target, prefix) && i < G_N_ELEMENTS(operators); i++)
        if (g_str_equal(node->target + strlen(prefix), operators[i].name) &&
            node->args.count == operators[i].arity)
            return operators[i].symbol;
    return NULL;
}

static bool is_plain_call(const GnawNode *node, const char *target, size_t n_args) {
    return g_str_equal(node->target, target) && node->args.count == n_args && !node->kwargs.count;
}

/* Prints the first argument, in parentheses if an operator or a dot could not follow it otherwise. */
static void print_receiver(GnawPrinter *printer, const GnawNode *node, bool before_dot) {
    gsize start = printer->text->len;
    gnaw_print_argument(printer, gnaw_arg_at(&node->args, 0));
    char first = printer->text->str[start];
    if (first == '-' || (before_dot && g_ascii_isdigit(first)))
        g_string_append_c(g_string_insert_c(printer->text, (gssize)start, '('), ')');
}

static void print_index(GnawPrinter *printer, const GnawArg *index) {
    const GnawArg *slice = gnaw_arg_is(index, GNAW_ARG_SLICE) ? index : NULL;
    if (!slice)
        gnaw_print_argument(printer, index);
    for (size_t i = 0; slice && i < 3; i++) {
        const GnawArg *part = gnaw_arg_at(slice, i);
        g_string_append(printer->text, i == 1 || (i == 2 && !gnaw_arg_is(part, GNAW_ARG_NONE)) ? ":" : "");
        if (!gnaw_arg_is(part, GNAW_ARG_NONE))
            gnaw_print_argument(printer, part);
    }
}

static void print_subscript(GnawPrinter *printer, const GnawNode *node) {
    const GnawArg *index = gnaw_arg_at(&node->args, 1),
                  *parts = gnaw_arg_is(index, GNAW_ARG_TUPLE) ? index : NULL;
    print_receiver(printer, node, true);
    g_string_append_c(printer->text, '[');
    if (gnaw_arg_count(parts) == 0)
        print_index(printer, index);
    for (size_t i = 0; i < gnaw_arg_count(parts); i++) {
        g_string_append(printer->text, i ? ", " : "");
        print_index(printer, gnaw_arg_at(parts, i));
    }
    g_string_append(printer->text, gnaw_arg_count(parts) == 1 ? ",]" : "]");
}

void gnaw_print_expression(GnawPrinter *printer, const GnawNode *node) {
    const char *symbol = symbol_of(node, "operator.");
    const GnawArg *second = gnaw_arg_at(&node->args, 1);
    if (symbol) {
        if (second)
            print_receiver(printer, node, false);
        g_string_append_printf(printer->text, second ? " %s " : "%s", symbol);
        gnaw_print_argument(printer, second ? second : gnaw_arg_at(&node->args, 0));
    } else if (is_plain_call(node, "operator.getitem", 2)) {
        print_subscript(printer, node);
    } else if (is_plain_call(node, "getattr", 2) && gnaw_is_identifier(gnaw_arg_string(second))) {
        print_receiver(printer, node, true);
        g_string_append_printf(printer->text, ".%s", gnaw_arg_string(second));
    } else if (gnaw_print_triton_launch(printer, node)) {
        return;
    } else if (node->target[0] == '.') {
        print_receiver(printer, node, true);
        g_string_append(printer->text, node->target);
        gnaw_print_call(printer, node, 1);
    } else if (!gnaw_print_higher_order(printer, node)) {
        print_dotted_name(printer, node->target);
        gnaw_print_call(printer, node, 0);
    }
}

bool gnaw_print_statement(GnawPrinter *printer, const GnawNode *node) {
    const GnawNode *receiver = gnaw_graph_node_of(printer->graph, gnaw_arg_at(&node->args, 0));
    const char *symbol = symbol_of(node, "operator.i");
    if (!receiver || !receiver->value->dtype)
        return false;
    const char *result;
    if (is_plain_call(node, "operator.setitem", 3)) {
        print_subscript(printer, node);
        g_string_append(printer->text, " = ");
        result = "None";
    } else if (symbol && node->args.count == 2 && !g_str_equal(symbol, "@")) {
        result = printer->variables[receiver - printer->graph->nodes];
        g_string_append_printf(printer->text, "%s %s= ", result, symbol);
    } else {
        return false;
    }
    gnaw_print_argument(printer, gnaw_arg_at(&node->args, node->args.count - 1));
    char **own = &printer->variables[node - printer->graph->nodes];
    g_free(*own);
    *own = g_strdup(result);
    return true;
}
