/* Deletes one of several: an argument, an item, a decorator, or a parameter together with its arguments. */
#include "source/edit.h"

static bool is_item(const GnawSourceTable *table, const GnawPyNode *node) {
    static const char *const roles[] = {"keywords", "elts", "items", "decorator_list", "bases", NULL};
    const GnawPyNode *outer = node->parent;
    while (outer->kind == GNAW_PY_TUPLE || gnaw_py_has_role(outer, "elts"))
        outer = outer->parent;
    /* Sizes and values have passes of their own. */
    bool is_data = (outer->kind == GNAW_PY_CALL && gnaw_py_starts_with(table, outer, "load(")) ||
                   (gnaw_py_has_role(node, "elts") && gnaw_py_has_role(outer, "args") &&
                    gnaw_py_starts_with(table, outer->parent, "torch.tensor("));
    bool is_last_argument =
        gnaw_py_has_role(node, "args") && !gnaw_py_next(node) && node != gnaw_py_child(node->parent, "args");
    bool is_layer =
        gnaw_py_has_role(node, "args") && gnaw_py_starts_with(table, node->parent, "torch.nn.Sequential(");
    return !is_data && (g_strv_contains(roles, node->role) ||
                        (is_last_argument && !gnaw_py_starts_with(table, node->parent, "compiled(") &&
                         !gnaw_py_starts_with(table, node->parent, "compile(")) ||
                        is_layer);
}

static void list_items(GnawSearch *search, GnawMoves *moves) {
    const GnawSourceTable *table = gnaw_search_table(search);
    for (guint i = table ? table->count : 0; i-- > 1;)
        if (is_item(table, &table->nodes[i]) && !gnaw_edit_is_barred(search, table, &table->nodes[i]))
            gnaw_moves_add_nodes(moves, table, &table->nodes[i], NULL);
}

static void *delete_item(GnawSearch *search, const void *data, G_GNUC_UNUSED int variant) {
    GnawEdit edit = gnaw_edit_begin(search);
    gnaw_edit_delete_item(&edit, ((const GnawPyMove *)data)->node);
    return gnaw_edit_finish_cut(&edit);
}

static void list_parameters(GnawSearch *search, GnawMoves *moves) {
    const GnawSourceTable *table = gnaw_search_table(search);
    for (guint i = table ? table->count : 0; i-- > 1;) {
        const GnawPyNode *node = &table->nodes[i];
        if (node->kind == GNAW_PY_PARAMETER && gnaw_py_has_role(node, "parameters") &&
            !node->variable->n_uses && !g_str_equal(node->name, "self"))
            gnaw_moves_add_nodes(moves, table, node, NULL);
    }
}

static const GnawPyNode *nth(const GnawPyNode *first, int place) {
    while (first && place-- > 0)
        first = gnaw_py_next(first);
    return first;
}

/* Which calls are of the function is a guess: those by its name; in the next variant those of what was
 * compiled too; and in the last, those of any attribute that may be a module. */
static bool may_call(const GnawPyNode *call, const GnawPyNode *function, int variant) {
    const GnawPyNode *callee = gnaw_py_child(call, "func");
    bool is_compiled = g_strcmp0((callee->kind == GNAW_PY_CALL ? callee + 1 : callee)->name,
                                 callee->kind == GNAW_PY_CALL ? "compile" : "compiled") == 0;
    /* As in `torch.vmap(function)(x)`. */
    for (const GnawPyNode *part = callee; callee->kind == GNAW_PY_CALL && part < callee->after; part++)
        if (function->name && g_strcmp0(part->name, function->name) == 0)
            return true;
    bool is_module = callee->kind == GNAW_PY_ATTRIBUTE && g_strcmp0(callee[1].name, "self") == 0;
    return g_strcmp0(callee->name, function->name) == 0 || (variant == 1 && is_compiled) ||
           (variant == 2 && is_module);
}

static void *delete_parameter(GnawSearch *search, const void *data, int variant) {
    const GnawPyNode *parameter = ((const GnawPyMove *)data)->node, *function = parameter->parent;
    GnawEdit edit = gnaw_edit_begin(search);
    int place = function->parent->kind == GNAW_PY_CLASS ? -1 : 0;
    for (const GnawPyNode *other = gnaw_py_child(function, "parameters"); other != parameter;
         other = gnaw_py_next(other))
        place++;
    gnaw_edit_delete_item(&edit, parameter);
    gnaw_foreach_inside (call, edit.table->nodes) {
        const GnawPyNode *first = call->kind == GNAW_PY_CALL ? gnaw_py_child(call, "args") : NULL,
                         *argument = NULL;
        const GnawPyNode *examples =
            variant == 1 && gnaw_py_starts_with(edit.table, call, "compile(") ? nth(first, 1) : NULL;
        if (examples && examples->kind == GNAW_PY_TUPLE)
            argument = nth(gnaw_py_child(examples, "elts"), place);
        if (call->kind == GNAW_PY_CALL && may_call(call, function, variant)) {
            argument = place < 0 ? NULL : nth(first, place);
            gnaw_foreach_child (keyword, call)
                argument =
                    gnaw_py_has_role(keyword, "keywords") && g_strcmp0(keyword->name, parameter->name) == 0
                        ? keyword
                        : argument;
        }
        if (argument)
            gnaw_edit_delete_item(&edit, argument);
    }
    return gnaw_edit_finish_cut(&edit);
}

const GnawPass gnaw_pass_items = {
    .phase = "deleting arguments", .list = list_items, .apply = delete_item, .may_repeat = true};
const GnawPass gnaw_pass_parameters = {
    .phase = "deleting parameters", .list = list_parameters, .apply = delete_parameter, .n_variants = 3};
