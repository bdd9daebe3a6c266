/* Replaces a variable by its value, where it is used once or is only another name for something. */
#include "source/edit.h"

enum { LONGEST_LINE = 100 };

static guint line_length(const char *text, guint position) {
    const char *start = g_strrstr_len(text, position, "\n");
    return strcspn(start ? start + 1 : text, "\n");
}

/* The uses that an assignment's value reaches: all, if it is the variable's only one, or else those of the
 * next statement, provided that that is the last use or binds the variable again. */
static GPtrArray *find_uses(const GnawSourceTable *table, const GnawPyNode *target) {
    const GnawPyNode *next = gnaw_py_next(target->parent);
    const GnawPyNode *region = target->variable->n_bindings == 1 ? table->nodes : next;
    GPtrArray *uses = g_ptr_array_new();
    for (const GnawPyNode *node = region; node && node < region->after; node++)
        if (node->variable == target->variable && node->kind == GNAW_PY_NAME && !node->binds)
            g_ptr_array_add(uses, (void *)node);
    return uses;
}

static bool may_replace(const GnawSourceTable *table, const GnawPyNode *target, const GnawPyNode *value) {
    g_autoptr(GPtrArray) uses = find_uses(table, target);
    bool is_simple = value->kind == GNAW_PY_NAME || value->kind == GNAW_PY_CONSTANT;
    for (guint i = 0; i < uses->len; i++) {
        const GnawPyNode *use = uses->pdata[i], *function = use;
        while (function->parent && function->kind != GNAW_PY_FUNCTION && function->kind != GNAW_PY_LAMBDA)
            function = function->parent;
        /* What is made outside a compiled function must not come to be made inside it. */
        bool moves_inwards = function != target->variable->scope && value->kind != GNAW_PY_CONSTANT;
        if (use->start == use->end || moves_inwards ||
            line_length(table->text, use->start) + value->end - value->start > LONGEST_LINE)
            return false;
    }
    return uses->len == 1 || (uses->len && is_simple);
}

/* A move has the variable that is assigned to, and its value. */
static void list(GnawSearch *search, GnawMoves *moves) {
    const GnawSourceTable *table = gnaw_search_table(search);
    for (guint i = 1; table && i < table->count; i++) {
        const GnawPyNode *node = &table->nodes[i];
        const GnawPyNode *target = node->kind == GNAW_PY_ASSIGNMENT ? gnaw_py_child(node, "targets") : NULL,
                         *value = gnaw_py_child(node, "value");
        if (target && target->kind == GNAW_PY_NAME && !gnaw_py_next(target) &&
            !gnaw_edit_is_barred(search, table, node) &&
            (may_replace(table, target, value) ||
             (value->kind == GNAW_PY_NAME && value->variable->n_bindings == 1)))
            gnaw_moves_add_nodes(moves, table, target, value);
    }
}

static void *apply(GnawSearch *search, const void *data, G_GNUC_UNUSED int variant) {
    const GnawPyNode *target = ((const GnawPyMove *)data)->node, *value = ((const GnawPyMove *)data)->other;
    GnawEdit edit = gnaw_edit_begin(search);
    g_autofree char *text = gnaw_py_text(edit.table, value);
    g_autofree char *bracketed = g_strdup_printf("(%s)", text);
    g_autoptr(GPtrArray) uses = find_uses(edit.table, target);
    gnaw_edit_delete_statement(&edit, target->parent);
    if (may_replace(edit.table, target, value)) {
        for (guint i = 0; i < uses->len; i++)
            gnaw_edit_replace(&edit, uses->pdata[i], bracketed, NULL);
    } else {
        /* In `a = b`, the variable b is given the name a. */
        gnaw_foreach_inside (node, edit.table->nodes)
            if (node->variable == value->variable && node->kind == GNAW_PY_NAME && node != value &&
                node->start < node->end)
                gnaw_edit_replace(&edit, node, target->name, NULL);
    }
    return gnaw_edit_finish(&edit, -1);
}

const GnawPass gnaw_pass_variables = {.phase = "removing variables", .list = list, .apply = apply};
