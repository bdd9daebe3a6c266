/* Replaces an expression by one of its operands. */
#include "source/edit.h"

static const GnawPyNode *root_of(const GnawPyNode *node) {
    while (node->kind == GNAW_PY_ATTRIBUTE)
        node = node + 1;
    return node;
}

/* Whether it is data, as against `torch.nn`, a builtin, or a function or class of the script. */
static bool is_operand(const GnawSourceTable *table, const GnawPyNode *node) {
    const GnawPyNode *root = root_of(node);
    if (!gnaw_py_is_expression(node) || node->kind == GNAW_PY_CONSTANT || node->start == node->end)
        return false;
    if (root->kind != GNAW_PY_NAME)
        return true;
    gnaw_foreach_child (statement, table->nodes)
        if (statement->variable == root->variable)
            return false;
    return root->variable->n_bindings;
}

static bool may_be_replaced(GnawSearch *search, const GnawSourceTable *table, const GnawPyNode *node) {
    bool is_target = gnaw_py_has_role(node, "targets") || gnaw_py_has_role(node, "target") ||
                     gnaw_py_has_role(node, "decorator_list");
    bool is_compile =
        gnaw_py_starts_with(table, node, "compile(") || gnaw_py_starts_with(table, node, "compiled(");
    return gnaw_py_is_expression(node) && node->kind != GNAW_PY_LAMBDA && !is_target &&
           !gnaw_py_has_role(node, "func") && !(is_compile && node->kind == GNAW_PY_CALL) &&
           !gnaw_edit_is_barred(search, table, node);
}

static void list(GnawSearch *search, GnawMoves *moves) {
    const GnawSourceTable *table = gnaw_search_table(search);
    for (guint i = 1; table && i < table->count; i++) {
        const GnawPyNode *node = &table->nodes[i];
        if (!may_be_replaced(search, table, node) ||
            (node->kind == GNAW_PY_ATTRIBUTE && gnaw_py_starts_with(table, node, "self.")))
            continue;
        gnaw_foreach_child (child, node) {
            /* Of a method's call it is the object, and of a keyword or an item its value. */
            bool is_method = gnaw_py_has_role(child, "func") && child->kind == GNAW_PY_ATTRIBUTE;
            const GnawPyNode *operand = is_method || child->kind == GNAW_PY_OTHER ? child + 1 : child;
            bool is_shape = operand->kind == GNAW_PY_TUPLE && node->kind != GNAW_PY_TUPLE;
            bool is_self = is_method && operand->kind == GNAW_PY_NAME && g_str_equal(operand->name, "self");
            if (operand < child->after && (is_method || !gnaw_py_has_role(child, "func")) && !is_shape &&
                !is_self && is_operand(table, operand))
                gnaw_moves_add_nodes(moves, table, node, operand);
        }
    }
}

static void *apply(GnawSearch *search, const void *data, G_GNUC_UNUSED int variant) {
    const GnawPyMove *move = data;
    GnawEdit edit = gnaw_edit_begin(search);
    g_autofree char *operand = gnaw_py_text(edit.table, move->other);
    g_autofree char *text = g_strdup_printf("(%s)", operand);
    gnaw_edit_replace(&edit, move->node, text, move->other);
    return gnaw_edit_finish_cut(&edit);
}

const GnawPass gnaw_pass_expressions = {
    .phase = "simplifying expressions", .list = list, .apply = apply, .may_repeat = true};
