/* Arguments, calls and operators. */
#include "graph/printer.h"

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
    const char *last_dot = strrchr(name, '.');
    g_autofree char *root = g_strndup(name, strcspn(name, "."));
    bool aliased = last_dot && printer->modules && gnaw_print_is_hidden(root);
    g_string_append_printf(printer->text, "%s%s", aliased ? "_" : "", name);
    if (!last_dot || !printer->modules || g_str_has_prefix(name, "torch."))
        return;
    /* By custom a capital starts a class, which cannot be imported as a module. */
    const char *end = strchr(name, '.');
    while (end < last_dot && !g_ascii_isupper(end[1]))
        end = strchr(end + 1, '.');
    g_hash_table_add(printer->modules, g_strndup(name, end - name));
}

void gnaw_print_subgraph_name(GnawPrinter *printer, const char *subgraph) {
    g_string_append_printf(printer->text, "%s_%s", printer->function, subgraph);
}

void gnaw_print_arguments(GnawPrinter *printer, const json_t *args, size_t first, size_t end) {
    for (size_t i = first; i < MIN(end, json_array_size(args)); i++) {
        g_string_append(printer->text, i > first ? ", " : "");
        gnaw_print_argument(printer, json_array_get(args, i));
    }
}

static void print_enclosed(GnawPrinter *printer, const char *open, const json_t *items, const char *close) {
    g_string_append(printer->text, open);
    gnaw_print_arguments(printer, items, 0, SIZE_MAX);
    g_string_append(printer->text, close);
}

static void print_dict(GnawPrinter *printer, json_t *entries) {
    const char *key, *separator = "";
    json_t *entry;
    g_string_append_c(printer->text, '{');
    json_object_foreach (entries, key, entry) {
        g_string_append(printer->text, separator);
        gnaw_print_string(printer->text, key);
        g_string_append(printer->text, ": ");
        gnaw_print_argument(printer, entry);
        separator = ", ";
    }
    g_string_append_c(printer->text, '}');
}

static void print_tagged(GnawPrinter *printer, const char *tag, json_t *inside) {
    GString *text = printer->text;
    const char *word = json_string_value(inside);
    if (g_str_equal(tag, "node")) {
        g_string_append(text, printer->variables[gnaw_graph_find(printer->graph, word)]);
    } else if (g_str_equal(tag, "tuple")) {
        print_enclosed(printer, "(", inside, json_array_size(inside) == 1 ? ",)" : ")");
    } else if (g_str_equal(tag, "slice") || g_str_equal(tag, "complex")) {
        g_string_append(text, tag);
        print_enclosed(printer, "(", inside, ")");
    } else if (g_str_equal(tag, "dict")) {
        print_dict(printer, inside);
    } else if (g_str_equal(tag, "ellipsis")) {
        g_string_append(text, "...");
    } else if (g_str_equal(tag, "float")) {
        gnaw_tensor_append_float(text, g_ascii_strtod(word, NULL), 0);
    } else if (g_str_equal(tag, "int")) {
        g_string_append(text, word);
    } else if (g_str_equal(tag, "dtype")) {
        g_string_append_printf(text, "torch.%s", word);
    } else if (g_str_equal(tag, "graph")) {
        gnaw_print_subgraph_name(printer, word);
    } else if (g_str_equal(tag, "triton")) {
        g_string_append(text, json_string_value(json_array_get(inside, 0)));
    } else if (g_str_equal(tag, "grids")) {
        gnaw_print_triton_grids(printer, inside);
    } else if (g_str_equal(tag, "object")) {
        print_dotted_name(printer, word);
    } else {
        g_string_append(text, g_str_equal(tag, "device") ? "torch.device(" : "could_not_be_saved(");
        gnaw_print_string(text, word);
        g_string_append_c(text, ')');
    }
}

void gnaw_print_argument(GnawPrinter *printer, const json_t *arg) {
    void *only = json_object_iter((json_t *)arg);
    if (only)
        print_tagged(printer, json_object_iter_key(only), json_object_iter_value(only));
    else if (json_is_array(arg))
        print_enclosed(printer, "[", arg, "]");
    else if (json_is_string(arg))
        gnaw_print_string(printer->text, json_string_value(arg));
    else if (json_is_integer(arg))
        g_string_append_printf(printer->text, "%" JSON_INTEGER_FORMAT, json_integer_value(arg));
    else if (json_is_real(arg))
        gnaw_tensor_append_float(printer->text, json_real_value(arg), 0);
    else
        g_string_append(printer->text, json_is_true(arg) ? "True" : json_is_false(arg) ? "False" : "None");
}

void gnaw_print_constant(GString *text, const json_t *arg) {
    gnaw_print_argument(&(GnawPrinter){.text = text}, arg);
}

void gnaw_print_call(GnawPrinter *printer, const GnawNode *node, size_t first) {
    const char *key, *separator = json_array_size(node->args) > first ? ", " : "";
    json_t *arg;
    g_string_append_c(printer->text, '(');
    gnaw_print_arguments(printer, node->args, first, SIZE_MAX);
    json_object_foreach ((json_t *)node->kwargs, key, arg) {
        /* The one keyword of Python's that ATen uses as an argument's name. */
        bool is_keyword = g_str_equal(key, "from");
        g_string_append_printf(printer->text, is_keyword ? "%s**{\"%s\": " : "%s%s=", separator, key);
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
    for (size_t i = 0; !node->kwargs && g_str_has_prefix(node->target, prefix) && i < G_N_ELEMENTS(operators);
         i++)
        if (g_str_equal(node->target + strlen(prefix), operators[i].name) &&
            json_array_size(node->args) == operators[i].arity)
            return operators[i].symbol;
    return NULL;
}

static bool is_plain_call(const GnawNode *node, const char *target, size_t n_args) {
    return g_str_equal(node->target, target) && json_array_size(node->args) == n_args && !node->kwargs;
}

/* The first argument, in a form that an operator or a dot may follow. */
static void print_receiver(GnawPrinter *printer, const GnawNode *node, bool before_dot) {
    gsize start = printer->text->len;
    gnaw_print_argument(printer, json_array_get(node->args, 0));
    char first = printer->text->str[start];
    if (first == '-' || (before_dot && g_ascii_isdigit(first)))
        g_string_append_c(g_string_insert_c(printer->text, (gssize)start, '('), ')');
}

static void print_index(GnawPrinter *printer, const json_t *index) {
    const json_t *slice = json_object_get(index, "slice");
    if (!slice)
        gnaw_print_argument(printer, index);
    for (size_t i = 0; slice && i < 3; i++) {
        const json_t *part = json_array_get(slice, i);
        g_string_append(printer->text, i == 1 || (i == 2 && !json_is_null(part)) ? ":" : "");
        if (!json_is_null(part))
            gnaw_print_argument(printer, part);
    }
}

static void print_subscript(GnawPrinter *printer, const GnawNode *node) {
    const json_t *index = json_array_get(node->args, 1), *parts = json_object_get(index, "tuple");
    print_receiver(printer, node, true);
    g_string_append_c(printer->text, '[');
    if (json_array_size(parts) == 0)
        print_index(printer, index);
    for (size_t i = 0; i < json_array_size(parts); i++) {
        g_string_append(printer->text, i ? ", " : "");
        print_index(printer, json_array_get(parts, i));
    }
    g_string_append(printer->text, json_array_size(parts) == 1 ? ",]" : "]");
}

void gnaw_print_expression(GnawPrinter *printer, const GnawNode *node) {
    const char *symbol = symbol_of(node, "operator.");
    const json_t *second = json_array_get(node->args, 1);
    if (symbol) {
        if (second)
            print_receiver(printer, node, false);
        g_string_append_printf(printer->text, second ? " %s " : "%s", symbol);
        gnaw_print_argument(printer, second ? second : json_array_get(node->args, 0));
    } else if (is_plain_call(node, "operator.getitem", 2)) {
        print_subscript(printer, node);
    } else if (is_plain_call(node, "getattr", 2) && gnaw_is_identifier(json_string_value(second))) {
        print_receiver(printer, node, true);
        g_string_append_printf(printer->text, ".%s", json_string_value(second));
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
    const GnawNode *receiver = gnaw_graph_node_of(printer->graph, json_array_get(node->args, 0));
    const char *symbol = symbol_of(node, "operator.i");
    if (!receiver || !gnaw_value_is_tensor(receiver->value))
        return false;
    const char *result;
    if (is_plain_call(node, "operator.setitem", 3)) {
        print_subscript(printer, node);
        g_string_append(printer->text, " = ");
        result = "None";
    } else if (symbol && json_array_size(node->args) == 2 && !g_str_equal(symbol, "@")) {
        result = printer->variables[receiver - printer->graph->nodes];
        g_string_append_printf(printer->text, "%s %s= ", result, symbol);
    } else {
        return false;
    }
    gnaw_print_argument(printer, json_array_get(node->args, json_array_size(node->args) - 1));
    char **own = &printer->variables[node - printer->graph->nodes];
    g_free(*own);
    *own = g_strdup(result);
    return true;
}
