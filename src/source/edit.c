#include "source/edit.h"

#include "graph/draft.h"

typedef struct {
    guint start, end;
    char *text;
} Change;

const GnawSourceTable *gnaw_search_table(GnawSearch *search) {
    GnawCaseOracle *oracle = (GnawCaseOracle *)search->options.oracle;
    if (!search->best_parts && !search->error) {
        g_autoptr(json_t) json =
            oracle->describe_source(&oracle->oracle, search->best.subject, &search->error);
        search->best_parts = gnaw_source_table_new(json);
    }
    return search->best_parts;
}

GnawEdit gnaw_edit_begin(GnawSearch *search) {
    const GnawSourceTable *table = search->best_parts;
    return (GnawEdit){search, table, g_array_new(FALSE, FALSE, sizeof(Change)), g_new0(bool, table->count)};
}

void gnaw_edit_range(GnawEdit *edit, guint start, guint end, const char *text) {
    g_array_append_val(edit->changes, ((Change){start, end, g_strdup(text)}));
}

static void note_removed(GnawEdit *edit, const GnawPyNode *node, const GnawPyNode *kept) {
    for (const GnawPyNode *part = node; part < node->after; part++)
        edit->removed[part - edit->table->nodes] |= !gnaw_py_is_inside(part, kept);
}

void gnaw_edit_replace(GnawEdit *edit, const GnawPyNode *node, const char *text, const GnawPyNode *kept) {
    gnaw_edit_range(edit, node->start, node->end, text);
    note_removed(edit, node, kept);
}

void gnaw_edit_delete_statement(GnawEdit *edit, const GnawPyNode *statement) {
    gnaw_edit_replace(edit, statement,
                      gnaw_py_starts_with(edit->table, statement, "elif ") ? "else: pass" : "pass", NULL);
}

void gnaw_edit_delete_item(GnawEdit *edit, const GnawPyNode *item) {
    const char *text = edit->table->text;
    bool is_decorator = gnaw_py_has_role(item, "decorator_list"), has_comma = text[item->end] == ',';
    gnaw_edit_range(edit, item->start - is_decorator, item->end + has_comma, "");
    note_removed(edit, item, NULL);
    /* A tuple of one needs its comma. */
    const GnawPyNode *next = gnaw_py_next(item);
    if (item->parent->kind == GNAW_PY_TUPLE && next && !gnaw_py_next(next))
        gnaw_edit_range(edit, next->end, next->end, ",");
}

/* The variable that a statement is there for: the one that it binds, or whose object it fills in. NULL if it
 * may matter by itself. */
static const GnawPyVariable *purpose_of(const GnawSourceTable *table, const GnawPyNode *statement) {
    const GnawPyNode *target =
        statement->kind == GNAW_PY_ASSIGNMENT ? gnaw_py_child(statement, "targets") : NULL;
    if (statement->kind <= GNAW_PY_NONLOCAL)
        return statement->variable && statement->variable->scope->kind != GNAW_PY_CLASS ? statement->variable
                                                                                        : NULL;
    if (statement->kind == GNAW_PY_STATEMENT) {
        g_autofree char *text = gnaw_py_text(table, statement);
        bool fills_in =
            g_regex_match_simple("^(torch\\.nn\\.Module\\.__init__|setattr|torch\\._dynamo\\.\\w*mark_\\w+|["
                                 "\\w.]+\\.(data\\.copy_|register_buffer|register_parameter))\\(",
                                 text, 0, 0);
        target = fills_in ? statement : NULL;
    }
    if (!target || (target != statement && (target->kind == GNAW_PY_TUPLE || gnaw_py_next(target))))
        return NULL;
    for (const GnawPyNode *name = target; name < target->after; name++)
        if (name->kind == GNAW_PY_NAME && name->variable->n_bindings && !g_str_equal(name->name, "torch"))
            return name->variable->scope->kind == GNAW_PY_CLASS ? NULL : name->variable;
    return NULL;
}

/* Flags the statements that are of no use, taking the nodes in `removed` (which may be NULL) as gone. */
static bool *find_unused(const GnawSourceTable *table, const bool *removed) {
    g_autoptr(GHashTable) used = g_hash_table_new(NULL, NULL);
    g_autofree const GnawPyVariable **purposes = g_new0(const GnawPyVariable *, table->count);
    bool *unused = g_new0(bool, table->count);
    gnaw_foreach_inside (node, table->nodes) {
        bool is_run =
            node->kind == GNAW_PY_FUNCTION && node->parent == table->nodes && g_str_equal(node->name, "run");
        purposes[node - table->nodes] =
            gnaw_py_is_statement(node) && !is_run ? purpose_of(table, node) : NULL;
    }
    for (guint before = G_MAXUINT; before != g_hash_table_size(used);) {
        before = g_hash_table_size(used);
        for (guint i = 1; i < table->count;) {
            const GnawPyNode *node = &table->nodes[i];
            bool is_there = !removed || !removed[i];
            unused[i] = is_there && purposes[i] && !g_hash_table_contains(used, purposes[i]);
            if (is_there && !unused[i] &&
                (node->kind == GNAW_PY_PARAMETER || (node->kind == GNAW_PY_NAME && !node->binds)))
                g_hash_table_add(used, node->variable);
            i = unused[i] ? node->after - table->nodes : i + 1;
        }
    }
    return unused;
}

void gnaw_edit_sweep(GnawEdit *edit, bool all) {
    g_autofree bool *before = find_unused(edit->table, NULL);
    g_autofree bool *after = find_unused(edit->table, edit->removed);
    for (guint i = 0; i < edit->table->count; i++)
        if (after[i] && (all || !before[i]))
            gnaw_edit_delete_statement(edit, &edit->table->nodes[i]);
}

static int compare_changes(const void *a, const void *b) {
    const Change *first = a, *second = b;
    return first->start != second->start ? (int)first->start - (int)second->start
                                         : (int)second->end - (int)first->end;
}

guint gnaw_source_count_tokens(const char *text) {
    guint count = 0;
    while (*text) {
        size_t length = 0;
        while (g_ascii_isalnum(text[length]) || text[length] == '_' || (text[length] & 0x80))
            length++;
        count +=
            length ? length != strlen("pass") || !g_str_has_prefix(text, "pass") : !strchr(" \n(),", *text);
        text += MAX(length, 1);
    }
    return count;
}

GnawCase *gnaw_edit_finish(GnawEdit *edit, int growth) {
    const char *old = edit->table->text;
    g_autoptr(GString) text = g_string_new(NULL);
    guint done = 0;
    g_array_sort(edit->changes, compare_changes);
    for (Change *change = (Change *)edit->changes->data, *end = change + edit->changes->len; change < end;
         change++) {
        if (change->start >= done) {
            g_string_append(g_string_append_len(text, old + done, change->start - done), change->text);
            done = change->end;
        }
        g_free(change->text);
    }
    g_string_append(text, old + done);
    bool is_changed = edit->changes->len;
    g_array_unref(edit->changes);
    g_free(edit->removed);
    const GnawCase *best = gnaw_best_case(edit->search);
    bool compiles = best->check == GNAW_CHECK_PROGRAM ||
                    (strstr(text->str, "def run(compile)") &&
                     g_regex_match_simple("(?<!def run)\\W+compile\\(", text->str, 0, 0));
    bool is_short = (int)gnaw_source_count_tokens(text->str) - (int)gnaw_source_count_tokens(old) <= growth;
    return is_changed && compiles && is_short ? gnaw_case_with_source(best, text->str) : NULL;
}

GnawCase *gnaw_edit_finish_cut(GnawEdit *edit) {
    gnaw_edit_sweep(edit, false);
    return gnaw_edit_finish(edit, -1);
}

bool gnaw_edit_is_barred(const GnawSearch *search, const GnawSourceTable *table, const GnawPyNode *node) {
    const GnawPyNode *statement = gnaw_py_statement_of(node);
    if (node->start == node->end)
        return true;
    if (gnaw_best_case(search)->check != GNAW_CHECK_PROGRAM || gnaw_py_child(statement, "body"))
        return false;
    g_autofree char *text = gnaw_py_text(table, statement);
    bool compares = g_regex_match_simple("assert|close\\(|equal\\(", gnaw_best_case(search)->source, 0, 0);
    return compares &&
           g_regex_match_simple(node == statement
                                    ? "manual_seed|fallback_random|\\.eval\\(\\)"
                                    : "manual_seed|fallback_random|\\.eval\\(\\)|^assert |close\\(|equal\\(",
                                text, 0, 0);
}

static void append_id(GString *id, const GnawSourceTable *table, const GnawPyNode *node) {
    const GnawPyNode *scope = node->parent;
    while (scope && scope->kind > GNAW_PY_CLASS)
        scope = scope->parent;
    guint later = 0, length = node->end - node->start;
    for (const GnawPyNode *other = node->after; other < (scope ? scope : table->nodes)->after; other++)
        later += other->end - other->start == length &&
                 strncmp(table->text + other->start, table->text + node->start, length) == 0;
    /* What is compound is known by its first line, since a change within it makes it no likelier to go. */
    g_string_append_printf(id, "%s %u %.*s|", scope ? scope->name : "", later,
                           (int)MIN(length, strcspn(table->text + node->start, "\n")),
                           table->text + node->start);
}

void gnaw_moves_add_nodes(GnawMoves *moves, const GnawSourceTable *table, const GnawPyNode *node,
                          const GnawPyNode *other) {
    g_autoptr(GString) id = g_string_new(NULL);
    append_id(id, table, node);
    if (other)
        append_id(id, table, other);
    gnaw_add_move(moves, ((GnawPyMove){node, other}), "%s", id->str);
}
