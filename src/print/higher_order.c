#include "print/printer.h"

#define HIGHER_ORDER "torch.ops.higher_order."

static const GnawArg *argument(const GnawNode *node, size_t index) {
    return gnaw_arg_at(&node->args, index);
}

static const char *subgraph_at(const GnawArg *args, size_t index) {
    return gnaw_arg_text(gnaw_arg_at(args, index), GNAW_ARG_GRAPH);
}

static bool print_checkpoint(GnawPrinter *printer, const GnawNode *node) {
    g_string_append(printer->text, "torch.utils.checkpoint.checkpoint");
    if (printer->modules)
        g_hash_table_add(printer->modules, g_strdup("torch.utils.checkpoint"));
    gnaw_print_call(printer, node, 0);
    return true;
}

static bool print_cond(GnawPrinter *printer, const GnawNode *node) {
    g_string_append(printer->text, "torch.cond");
    gnaw_print_call(printer, node, 0);
    return true;
}

static bool print_apply(GnawPrinter *printer, const GnawNode *node) {
    if (!subgraph_at(&node->args, 0) || !subgraph_at(&node->args, 1))
        return false;
    gnaw_print_subgraph_name(printer, node->name);
    g_string_append(printer->text, "_Function.apply(");
    gnaw_print_arguments(printer, &node->args, 2, SIZE_MAX);
    g_string_append_c(printer->text, ')');
    return true;
}

/* Prints a direct call of the subgraph, leaving out the `skipped` arguments that only identify it. */
static bool print_body_call(GnawPrinter *printer, const GnawNode *node, size_t skipped) {
    if (!subgraph_at(&node->args, 0))
        return false;
    gnaw_print_argument(printer, argument(node, 0));
    gnaw_print_call(printer, node, 1 + skipped);
    return true;
}

static bool print_invoke(GnawPrinter *printer, const GnawNode *node) {
    return print_body_call(printer, node, 1);
}

/* Dynamo lifts a function's free variables into arguments. This prints a lambda that captures them again. */
static void print_closure(GnawPrinter *printer, const GnawArg *function, const char *parameters,
                          const GnawArg *lifted) {
    const GnawArg *items = gnaw_arg_sequence(lifted);
    if (gnaw_arg_count(items))
        g_string_append_printf(printer->text, "lambda %s: ", parameters);
    gnaw_print_argument(printer, function);
    if (gnaw_arg_count(items)) {
        g_string_append_printf(printer->text, "(%s, ", parameters);
        gnaw_print_arguments(printer, items, 0, SIZE_MAX);
        g_string_append_c(printer->text, ')');
    }
}

static bool print_flex_attention(GnawPrinter *printer, const GnawNode *node) {
    enum { SCORE = 3, MASK, SCALE, OPTIONS, SCORE_LIFTED, MASK_LIFTED, N_ARGUMENTS };
    const GnawArg *mask = gnaw_arg_sequence(argument(node, MASK));
    if (node->args.count != N_ARGUMENTS || gnaw_arg_count(mask) == 0)
        return false;
    size_t last = gnaw_arg_count(mask) - 1;
    g_string_append(printer->text, HIGHER_ORDER "flex_attention(");
    gnaw_print_arguments(printer, &node->args, 0, SCORE);
    g_string_append(printer->text, ", ");
    print_closure(printer, argument(node, SCORE), "_s, _b, _h, _q, _k", argument(node, SCORE_LIFTED));
    g_string_append(printer->text, ", (");
    gnaw_print_arguments(printer, mask, 0, last);
    g_string_append(printer->text, ", ");
    print_closure(printer, gnaw_arg_at(mask, last), "_b, _h, _q, _k", argument(node, MASK_LIFTED));
    g_string_append(printer->text, "), ");
    gnaw_print_arguments(printer, &node->args, SCALE, SCORE_LIFTED);
    g_string_append_c(printer->text, ')');
    return true;
}

static const struct {
    const char *target;
    bool (*print)(GnawPrinter *printer, const GnawNode *node); /* false, with nothing printed, if it cannot */
} forms[] = {
    {HIGHER_ORDER "tag_activation_checkpoint", print_checkpoint},
    {HIGHER_ORDER "cond", print_cond},
    {HIGHER_ORDER "autograd_function_apply", print_apply},
    {HIGHER_ORDER "invoke_subgraph", print_invoke},
    {HIGHER_ORDER "flex_attention", print_flex_attention},
};

bool gnaw_print_higher_order(GnawPrinter *printer, const GnawNode *node) {
    for (size_t i = 0; i < G_N_ELEMENTS(forms); i++)
        if (g_str_equal(node->target, forms[i].target))
            return forms[i].print(printer, node);
    return false;
}

static void print_marks(GnawPrinter *printer, const GnawNode *node, const char *key, const char *method) {
    const GnawArg *positions = gnaw_arg_sequence(gnaw_arg_get(&node->kwargs, key));
    for (guint i = 0; i < gnaw_arg_count(positions); i++) {
        if (i == 0)
            g_string_append_printf(printer->text, "        ctx.%s(", method);
        g_string_append_printf(printer->text, "outputs[%jd]%s", (intmax_t)gnaw_arg_int(&positions->items[i]),
                               i + 1 < positions->count ? ", " : ")\n");
    }
}

void gnaw_print_higher_order_definition(GnawPrinter *printer, const GnawNode *node) {
    const char *forward = subgraph_at(&node->args, 0), *backward = subgraph_at(&node->args, 1);
    if (!g_str_equal(node->target, HIGHER_ORDER "autograd_function_apply") || !forward || !backward)
        return;
    g_string_append_printf(printer->text,
                           "class %s_%s_Function(torch.autograd.Function):\n"
                           "    @staticmethod\n"
                           "    def forward(ctx, *inputs):\n"
                           "        outputs, ctx.kept = %s_%s(*inputs)\n",
                           printer->function, node->name, printer->function, forward);
    print_marks(printer, node, "dirty_idx", "mark_dirty");
    print_marks(printer, node, "non_differentiable_idx", "mark_non_differentiable");
    g_string_append_printf(printer->text,
                           "        return outputs\n\n"
                           "    @staticmethod\n"
                           "    def backward(ctx, *gradients):\n"
                           "        return %s_%s(*gradients, *ctx.kept)\n\n\n",
                           printer->function, backward);
}
