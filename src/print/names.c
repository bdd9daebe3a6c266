/* Variable names. */
#include "print/printer.h"

static const char *const reserved[] = {
    "False",   "None",     "True",       "and",        "as",         "assert",     "async",     "await",
    "break",   "class",    "continue",   "def",        "del",        "elif",       "else",      "except",
    "finally", "for",      "from",       "global",     "if",         "import",     "in",        "is",
    "lambda",  "nonlocal", "not",        "or",         "pass",       "raise",      "return",    "try",
    "while",   "with",     "yield",      "torch",      "complex",    "slice",      "zip",       "getattr",
    "model",   "function", "output",     "load_input", "INPUTS",     "str",        "__debug__", "self",
    "F",       "Model",    "program",    "package",    "executable", "client",     "tensors",   "results",
    "locals",  "super",    "xla_client", "STABLEHLO",  "grad_roots", "grad_noise", "SCRATCH",
};

bool gnaw_print_is_hidden(const char *name) {
    static const char *const defined[] = {"model",    "run",     "F",    "Model",    "compiled",
                                          "backend",  "command", "done", "expected", "actual",
                                          "allocate", "margins", NULL};
    return g_strv_contains(defined, name);
}

static void reserve_root(GHashTable *taken, const char *dotted) {
    if (dotted && dotted[0] != '.')
        g_hash_table_insert(taken, g_strndup(dotted, strcspn(dotted, ".")), NULL);
}

static bool reserve_object(const GnawArg *arg, void *taken) {
    reserve_root(taken, gnaw_arg_text(arg, GNAW_ARG_OBJECT));
    reserve_root(taken, arg->kind == GNAW_ARG_TRITON ? arg->items[0].text : NULL);
    return true;
}

/* Dynamo's l_self_modules_fc_parameters_weight_ becomes weight, and add_17 becomes add. */
static char *stem_of(const char *name) {
    static const char *const holders[] = {"_parameters_", "_buffers_", "_modules_"};
    const char *start = name, *end = name + strlen(name);
    if (strchr("lLgG", name[0]) && name[1] == '_') {
        start += 2;
        for (size_t i = 0; i < G_N_ELEMENTS(holders); i++) {
            const char *found = g_strrstr(start, holders[i]);
            start = found ? found + strlen(holders[i]) : start;
        }
    }
    for (const char *digits = end; digits > start; digits--) {
        if (digits[-1] == '_')
            end = digits - 1;
        else if (!g_ascii_isdigit(digits[-1]))
            break;
    }
    while (start < end && (*start == '_' || g_ascii_isdigit(*start)))
        start++;
    g_autofree char *stem = g_strndup(start, end - start);
    /* Python normalises non-ASCII identifiers, which could make two names equal. */
    bool usable =
        *stem && g_str_is_ascii(stem) && !g_str_has_prefix(stem, "model_") && !g_str_equal(stem, "model");
    return g_strdup(usable ? stem : "x");
}

char **gnaw_print_name_variables(const GnawGraph *graph) {
    /* name -> the last number that was put after it */
    g_autoptr(GHashTable) taken = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(reserved); i++)
        reserve_root(taken, reserved[i]);
    for (guint i = graph->n_inputs; i < graph->n_nodes; i++) {
        reserve_root(taken, graph->nodes[i].target);
        gnaw_node_walk(&graph->nodes[i], reserve_object, taken);
    }
    char **variables = g_new0(char *, graph->n_nodes + 1);
    for (guint i = 0; i < graph->n_nodes; i++) {
        char *stem = stem_of(graph->nodes[i].name);
        gpointer last = NULL;
        bool again = g_hash_table_lookup_extended(taken, stem, NULL, &last);
        guint number = GPOINTER_TO_UINT(last) + again;
        /* No stem ends in an underscore and digits, so a numbered name cannot clash with a stem. */
        variables[i] = again ? g_strdup_printf("%s_%u", stem, number) : g_strdup(stem);
        g_hash_table_insert(taken, stem, GUINT_TO_POINTER(number));
    }
    return variables;
}
