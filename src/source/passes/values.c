/* Replaces the program's own tensors by ones that need no file, and makes numbers small. */
#include "source/edit.h"

#define NEW_TENSOR_VIEW                                                                                      \
    "^(torch\\.(?:randn?|ones|zeros)\\()[\\d, ]*\\d(, dtype=[\\w.]+)?\\)\\.as_strided\\(\\(([\\d, "          \
    "]*\\d),?\\).*"

typedef enum { DROP_UPDATES, RANDOM, SMALL_RANDOM, ONES, ZEROS, CONTIGUOUS, PLAIN_LOSS } Way;

typedef struct {
    const GnawPyNode *node; /* NULL for all */
    Way way;
} Move;

static bool is_call_of(const GnawSourceTable *table, const GnawPyNode *node, const char *start) {
    return node->kind == GNAW_PY_CALL && node[1].kind != GNAW_PY_CALL &&
           gnaw_py_starts_with(table, node, start) && node[1].end + 1 - node->start == strlen(start);
}

/* Whether it is `torch.tensor` of a list of floats that have many digits. */
static bool is_long_literal(const GnawSourceTable *table, const GnawPyNode *node) {
    g_autofree char *text = is_call_of(table, node, "torch.tensor(") ? gnaw_py_text(table, node) : NULL;
    return text &&
           g_regex_match_simple("^torch\\.tensor\\(\\[[-+\\[\\], .\\de]*\\.\\d{3}[-+\\[\\], .\\de]*\\][,)]",
                                text, 0, 0);
}

static bool is_tensor(const GnawSourceTable *table, const GnawPyNode *node) {
    return is_call_of(table, node, "load(") || is_long_literal(table, node);
}

/* Whether it is a view of a tensor that one of torch's factories has just made, such as
 * `torch.randn(9).as_strided(...)`. */
static bool is_view_of_new(const GnawSourceTable *table, const GnawPyNode *node) {
    g_autofree char *text = node->kind == GNAW_PY_CALL && g_strcmp0(node[1].name, "as_strided") == 0
                                ? gnaw_py_text(table, node)
                                : NULL;
    return text && g_regex_match_simple(NEW_TENSOR_VIEW, text, 0, 0);
}

static bool is_update(const GnawSourceTable *table, const GnawPyNode *node) {
    g_autofree char *text = node->kind == GNAW_PY_STATEMENT ? gnaw_py_text(table, node) : NULL;
    return text && g_regex_match_simple("^[\\w.]+\\.data\\.copy_\\(", text, 0, 0);
}

/* Whether it is the line with which python/gnaw/source/script.py weighs the outputs. */
static bool is_loss(const GnawSourceTable *table, const GnawPyNode *node) {
    return node->kind == GNAW_PY_ASSIGNMENT &&
           gnaw_py_starts_with(table, node, "loss = sum(((t * torch.randn(");
}

static void list_tensors(GnawSearch *search, GnawMoves *moves) {
    const GnawSourceTable *table = gnaw_search_table(search);
    if (!table || gnaw_best_case(search)->check == GNAW_CHECK_PROGRAM)
        return;
    static const Way for_all[] = {DROP_UPDATES, RANDOM, CONTIGUOUS, PLAIN_LOSS};
    for (size_t i = 0; i < G_N_ELEMENTS(for_all); i++)
        gnaw_add_move(moves, ((Move){NULL, for_all[i]}), "%d", for_all[i]);
    gnaw_foreach_inside (node, table->nodes)
        for (Way way = RANDOM;
             way <= ZEROS && is_tensor(table, node) && !is_update(table, gnaw_py_statement_of(node)); way++)
            gnaw_add_move(moves, ((Move){node, way}), "%d %.*s", way, (int)(node->end - node->start),
                          table->text + node->start);
    gnaw_foreach_inside (node, table->nodes)
        if (is_view_of_new(table, node))
            gnaw_add_move(moves, ((Move){node, CONTIGUOUS}), "%.*s", (int)(node->end - node->start),
                          table->text + node->start);
}

static void append_shape(GString *text, const GnawSourceTable *table, const GnawPyNode *tensor) {
    const GnawPyNode *first = gnaw_py_child(tensor, "args");
    if (is_call_of(table, tensor, "load(")) {
        const GnawPyNode *shape = gnaw_py_next(first);
        g_string_append_len(text, table->text + shape->start + 1, shape->end - shape->start - 2);
        return;
    }
    for (const GnawPyNode *item = gnaw_py_child(first, "elts"); item; item = gnaw_py_child(item, "elts")) {
        guint size = 1;
        for (const GnawPyNode *other = item; (other = gnaw_py_next(other));)
            size++;
        g_string_append_printf(text, "%u,", size);
    }
}

static void replace_tensor(GnawEdit *edit, const GnawPyNode *tensor, Way way) {
    const GnawPyNode *last = tensor->after - 1;
    const char *dtype = last[-1].kind == GNAW_PY_ATTRIBUTE ? last[-1].name : "float32";
    bool is_float = strstr(dtype, "float") || strstr(dtype, "complex");
    g_autoptr(GString) shape = g_string_new(NULL);
    append_shape(shape, edit->table, tensor);
    g_string_truncate(shape, shape->len - g_str_has_suffix(shape->str, ","));
    g_autoptr(GString) text = g_string_new("torch.");
    if (way >= ONES || is_float)
        g_string_append_printf(text, "%s(%s",
                               way == ONES     ? "ones"
                               : way == ZEROS  ? "zeros"
                               : way == RANDOM ? "randn"
                                               : "rand",
                               shape->str);
    else
        g_string_append_printf(text, "randint(%d, (%s,)",
                               way == RANDOM && !g_str_equal(dtype, "bool") ? 4 : 2, shape->str);
    bool is_default = g_str_equal(dtype, way >= ONES || is_float ? "float32" : "int64");
    g_string_append_printf(text, "%s%s)", is_default ? "" : ", dtype=torch.", is_default ? "" : dtype);
    gnaw_edit_replace(edit, tensor, text->str, NULL);
}

static void make_contiguous(GnawEdit *edit, const GnawPyNode *view) {
    g_autoptr(GRegex) pattern = g_regex_new(NEW_TENSOR_VIEW, 0, 0, NULL);
    g_autofree char *old = gnaw_py_text(edit->table, view);
    g_autofree char *text = g_regex_replace(pattern, old, -1, 0, "\\1\\3\\2)", 0, NULL);
    gnaw_edit_replace(edit, view, text, NULL);
}

static void *replace_tensors(GnawSearch *search, const void *data, G_GNUC_UNUSED int variant) {
    const Move *move = data;
    GnawEdit edit = gnaw_edit_begin(search);
    const GnawPyNode *first = NULL;
    gnaw_foreach_inside (node, edit.table->nodes) {
        if (move->way == DROP_UPDATES && is_update(edit.table, node))
            gnaw_edit_delete_statement(&edit, node);
        else if (move->way == PLAIN_LOSS && is_loss(edit.table, node))
            gnaw_edit_replace(&edit, node, "loss = output.sum()", NULL);
        else if (move->way == CONTIGUOUS &&
                 (move->node ? node == move->node : is_view_of_new(edit.table, node)))
            make_contiguous(&edit, node);
        else if (move->way >= RANDOM && move->way <= ZEROS &&
                 (move->node ? node == move->node : is_tensor(edit.table, node)))
            replace_tensor(&edit, first = node, move->way);
    }
    gnaw_edit_sweep(&edit, false);
    /* Random values need their seed, in case that has gone. */
    const char *run = strstr(edit.table->text, "def run(compile):\n");
    if (first && run && move->way <= SMALL_RANDOM && !strstr(run, "manual_seed")) {
        guint start = run - edit.table->text + strlen("def run(compile):\n");
        gnaw_edit_range(&edit, start, start, "    torch.manual_seed(0)\n");
    }
    return gnaw_edit_finish(&edit, G_MAXINT);
}

/* 0 unless it is a whole number. */
static guint64 number_of(const GnawSourceTable *table, const GnawPyNode *node) {
    g_autofree char *text = node->kind == GNAW_PY_CONSTANT ? gnaw_py_text(table, node) : NULL;
    guint64 number = 0;
    return text && g_ascii_string_to_unsigned(text, 10, 0, G_MAXUINT, &number, NULL) ? number : 0;
}

/* A size has to change everywhere at once, so a move is for all places that have one number. */
static void list_numbers(GnawSearch *search, GnawMoves *moves) {
    const GnawSourceTable *table = gnaw_search_table(search);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (guint i = 1; table && i < table->count; i++) {
        guint64 number = number_of(table, &table->nodes[i]);
        if (number > 4 && g_hash_table_add(seen, GSIZE_TO_POINTER(number)))
            gnaw_add_move(moves, number, "%" G_GUINT64_FORMAT, number);
    }
}

static void *shrink_number(GnawSearch *search, const void *move, int variant) {
    GnawEdit edit = gnaw_edit_begin(search);
    gnaw_foreach_inside (node, edit.table->nodes)
        if (number_of(edit.table, node) == *(const guint64 *)move &&
            !gnaw_edit_is_barred(search, edit.table, node))
            gnaw_edit_replace(&edit, node, variant ? "4" : "2", NULL);
    return gnaw_edit_finish(&edit, 0);
}

const GnawPass gnaw_pass_tensors = {
    .phase = "simplifying tensors", .list = list_tensors, .apply = replace_tensors};
const GnawPass gnaw_pass_numbers = {
    .phase = "shrinking numbers", .list = list_numbers, .apply = shrink_number, .n_variants = 2};
