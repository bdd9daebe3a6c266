/* Deletes statements, returns early, and replaces a compound statement by one of its blocks. */
#include "source/edit.h"

static void list_unused(GnawSearch *search, GnawMoves *moves) {
    if (gnaw_search_table(search))
        gnaw_add_move(moves, (GnawPyMove){0}, "all");
}

static void *delete_unused(GnawSearch *search, G_GNUC_UNUSED const void *move, G_GNUC_UNUSED int variant) {
    GnawEdit edit = gnaw_edit_begin(search);
    gnaw_edit_sweep(&edit, true);
    return gnaw_edit_finish(&edit, -1);
}

/* Whether it gives a variable that is in use its only value. */
static bool is_needed(const GnawPyNode *statement) {
    const GnawPyNode *named =
        statement->kind == GNAW_PY_ASSIGNMENT ? gnaw_py_child(statement, "targets") : statement;
    const GnawPyVariable *variable = named && named->binds ? named->variable : NULL;
    return variable && variable->n_uses && variable->n_bindings == 1 &&
           variable->scope->kind != GNAW_PY_CLASS;
}

static bool may_go(GnawSearch *search, const GnawSourceTable *table, const GnawPyNode *node) {
    bool is_run =
        node->kind == GNAW_PY_FUNCTION && node->parent == table->nodes && g_str_equal(node->name, "run");
    return gnaw_py_is_statement(node) && !is_needed(node) && !is_run &&
           !gnaw_py_starts_with(table, node, "pass\n") && !gnaw_edit_is_barred(search, table, node);
}

/* A move deletes those that may go among the statements of one block, from `node` to `other`. Long blocks are
 * tried by halves, quarters and so on. */
static void list_statements(GnawSearch *search, GnawMoves *moves) {
    const GnawSourceTable *table = gnaw_search_table(search);
    for (guint run = 256; table && run; run /= run > 4 ? 2 : 4)
        for (const GnawPyNode *block = table->nodes; block < table->nodes->after; block++) {
            g_autoptr(GPtrArray) statements = g_ptr_array_new();
            gnaw_foreach_child (child, block)
                if (may_go(search, table, child))
                    g_ptr_array_add(statements, (void *)child);
            for (guint end = statements->len; statements->len > run - 1 && end > run / 2;
                 end -= MIN(run, end))
                gnaw_moves_add_nodes(moves, table, statements->pdata[end - MIN(run, end)],
                                     statements->pdata[end - 1]);
        }
}

static void *delete_statements(GnawSearch *search, const void *data, G_GNUC_UNUSED int variant) {
    const GnawPyMove *move = data;
    GnawEdit edit = gnaw_edit_begin(search);
    for (const GnawPyNode *node = move->node; node <= move->other; node = node->after) {
        /* In a run of statements, those that make and return the compiled call stay. */
        g_autofree char *text = move->node == move->other ? NULL : gnaw_py_text(edit.table, node);
        if (may_go(search, edit.table, node) &&
            !(text && (node->kind == GNAW_PY_RETURN || g_regex_match_simple("\\bcompiled?\\(", text, 0, 0))))
            gnaw_edit_delete_statement(&edit, node);
    }
    return gnaw_edit_finish_cut(&edit);
}

/* A move makes the assignment `node` the function's last statement, which returns its value. */
static void list_returns(GnawSearch *search, GnawMoves *moves) {
    const GnawSourceTable *table = gnaw_search_table(search);
    for (guint i = 1; table && i < table->count; i++) {
        const GnawPyNode *node = &table->nodes[i];
        if (node->kind == GNAW_PY_ASSIGNMENT && node->parent->kind == GNAW_PY_FUNCTION &&
            !g_str_equal(node->parent->name, "run") && gnaw_py_next(node) &&
            !g_str_equal(node->parent->name, "__init__"))
            gnaw_moves_add_nodes(moves, table, node, NULL);
    }
}

static void *return_early(GnawSearch *search, const void *data, G_GNUC_UNUSED int variant) {
    const GnawPyNode *assignment = ((const GnawPyMove *)data)->node,
                     *value = gnaw_py_child(assignment, "value");
    GnawEdit edit = gnaw_edit_begin(search);
    g_autofree char *kept = gnaw_py_text(edit.table, value);
    g_autofree char *text = g_strdup_printf("return (%s)", kept);
    gnaw_edit_replace(&edit, assignment, text, value);
    for (const GnawPyNode *later = assignment; (later = gnaw_py_next(later));)
        gnaw_edit_delete_statement(&edit, later);
    return gnaw_edit_finish_cut(&edit);
}

/* A move replaces the statement `node` by the block that starts with `other`. */
static void list_blocks(GnawSearch *search, GnawMoves *moves) {
    const GnawSourceTable *table = gnaw_search_table(search);
    for (guint i = 1; table && i < table->count; i++) {
        const GnawPyNode *node = &table->nodes[i], *handler = gnaw_py_child(node, "handlers");
        const GnawPyNode *blocks[] = {gnaw_py_child(node, "body"), gnaw_py_child(node, "orelse"),
                                      handler ? gnaw_py_child(handler, "body") : NULL};
        for (size_t k = 0; node->kind == GNAW_PY_STATEMENT && k < G_N_ELEMENTS(blocks); k++)
            if (blocks[k])
                gnaw_moves_add_nodes(moves, table, node, blocks[k]);
    }
}

static void *unwrap_block(GnawSearch *search, const void *data, G_GNUC_UNUSED int variant) {
    const GnawPyMove *move = data;
    GnawEdit edit = gnaw_edit_begin(search);
    const GnawPyNode *last = move->other;
    while (gnaw_py_next(last))
        last = gnaw_py_next(last);
    bool is_elif = gnaw_py_starts_with(edit.table, move->other, "elif ");
    g_autoptr(GString) text =
        g_string_new_len(edit.table->text + move->other->start, last->end - move->other->start);
    if (gnaw_py_starts_with(edit.table, move->node, "elif ") && !is_elif) {
        const char *start = edit.table->text + move->other->start,
                   *line = g_strrstr_len(edit.table->text, move->other->start, "\n");
        g_string_prepend(g_string_prepend_len(text, line, start - line), "else:");
    } else if (is_elif) {
        g_string_erase(text, 0, gnaw_py_starts_with(edit.table, move->node, "elif ") ? 0 : strlen("el"));
    } else {
        g_string_replace(text, "\n    ", "\n", 0);
    }
    gnaw_edit_replace(&edit, move->node, text->str, NULL);
    for (const GnawPyNode *kept = move->other; kept < last->after; kept++)
        edit.removed[kept - edit.table->nodes] = false;
    return gnaw_edit_finish_cut(&edit);
}

const GnawPass gnaw_pass_unused = {
    .phase = "deleting unused code", .list = list_unused, .apply = delete_unused};
const GnawPass gnaw_pass_statements = {
    .phase = "deleting statements", .list = list_statements, .apply = delete_statements, .may_repeat = true};
const GnawPass gnaw_pass_returns = {.phase = "returning early", .list = list_returns, .apply = return_early};
const GnawPass gnaw_pass_blocks = {.phase = "unwrapping blocks", .list = list_blocks, .apply = unwrap_block};
