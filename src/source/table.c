#include "source/table.h"

static const char *const kinds[] = {"function",   "class",     "import", "global",    "nonlocal",
                                    "assignment", "return",    "assert", "statement", "lambda",
                                    "name",       "call",      "tuple",  "attribute", "constant",
                                    "expression", "parameter", "other"};

static bool read_node(GnawSourceTable *table, guint index, size_t length) {
    GnawPyNode *node = &table->nodes[index];
    const char *kind;
    int parent, start, end, binds;
    json_t *name;
    if (json_unpack(json_array_get(json_object_get(table->json, "nodes"), index), "[ssiiiob]", &kind,
                    &node->role, &parent, &start, &end, &name, &binds) != 0 ||
        parent >= (int)index || (parent < 0) != (index == 0) || start < 0 || end < start ||
        (size_t)end > length)
        return false;
    while (node->kind < GNAW_PY_OTHER && !g_str_equal(kinds[node->kind], kind))
        node->kind++;
    node->start = start;
    node->end = end;
    node->name = json_string_value(name);
    node->binds = binds;
    node->parent = index ? &table->nodes[parent] : NULL;
    for (const GnawPyNode *outer = node; outer; outer = outer->parent)
        table->nodes[outer - table->nodes].after = node + 1;
    return true;
}

/* The decorators of a definition, and the bases of a class, belong to the scope around it. */
static const GnawPyNode *scope_of(const GnawPyNode *node) {
    for (; node->parent; node = node->parent) {
        GnawPyKind kind = node->parent->kind;
        bool is_outside = gnaw_py_has_role(node, "decorator_list") || gnaw_py_has_role(node, "bases");
        if ((kind == GNAW_PY_FUNCTION || kind == GNAW_PY_LAMBDA || kind == GNAW_PY_CLASS) && !is_outside)
            return node->parent;
    }
    return node;
}

static bool names_variable(const GnawPyNode *node) {
    return node->name && (node->binds || node->kind == GNAW_PY_NAME || node->kind == GNAW_PY_GLOBAL ||
                          node->kind == GNAW_PY_NONLOCAL);
}

static char *key_of(const GnawPyNode *scope, const char *name) {
    return g_strdup_printf("%p %s", (const void *)scope, name);
}

/* `declared` has, for a scope and a name, a `global` or a `nonlocal` if there is one, or else a binding. */
static const GnawPyNode *find_scope(GHashTable *declared, const GnawPyNode *module, const GnawPyNode *node) {
    const GnawPyNode *own = scope_of(node);
    for (const GnawPyNode *scope = own; scope != module; scope = scope_of(scope)) {
        g_autofree char *key = key_of(scope, node->name);
        const GnawPyNode *found =
            scope == own || scope->kind != GNAW_PY_CLASS ? g_hash_table_lookup(declared, key) : NULL;
        if (found && found->kind != GNAW_PY_NONLOCAL)
            return found->kind == GNAW_PY_GLOBAL ? module : scope;
    }
    return module;
}

static void find_variables(GnawSourceTable *table) {
    g_autoptr(GHashTable) declared = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) variables = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (int turn = 0; turn < 2; turn++)
        gnaw_foreach_inside (node, table->nodes)
            if (names_variable(node) && (turn ? !node->binds && node->kind != GNAW_PY_NAME : node->binds))
                g_hash_table_insert(declared, key_of(scope_of(node), node->name), (void *)node);
    for (GnawPyNode *node = table->nodes; node < table->nodes + table->count; node++) {
        if (!names_variable(node))
            continue;
        const GnawPyNode *scope = find_scope(declared, table->nodes, node);
        g_autofree char *key = key_of(scope, node->name);
        if (!(node->variable = g_hash_table_lookup(variables, key))) {
            g_ptr_array_add(table->variables, node->variable = g_new0(GnawPyVariable, 1));
            g_hash_table_insert(variables, g_steal_pointer(&key), node->variable);
        }
        node->variable->scope = scope;
        node->variable->n_bindings += node->binds;
        node->variable->n_uses += !node->binds && node->kind == GNAW_PY_NAME;
    }
}

GnawSourceTable *gnaw_source_table_new(json_t *json) {
    GnawSourceTable *table = g_new(GnawSourceTable, 1);
    guint count = json_array_size(json_object_get(json, "nodes"));
    *table = (GnawSourceTable){
        gnaw_json_get_string(json, "text"),     g_new0(GnawPyNode, count + 1),         count,
        g_ptr_array_new_with_free_func(g_free), gnaw_json_get_string(json, "imports"), json_incref(json)};
    bool is_sound = table->text && count;
    size_t length = is_sound ? strlen(table->text) : 0;
    for (guint i = 0; is_sound && i < count; i++)
        is_sound = read_node(table, i, length);
    if (is_sound)
        find_variables(table);
    else
        g_clear_pointer(&table, gnaw_source_table_free);
    return table;
}

void gnaw_source_table_free(GnawSourceTable *table) {
    g_free(table->nodes);
    g_ptr_array_unref(table->variables);
    json_decref(table->json);
    g_free(table);
}

static const GnawPyNode *find_role(const GnawPyNode *from, const GnawPyNode *parent, const char *role) {
    while (from < parent->after && !gnaw_py_has_role(from, role))
        from = from->after;
    return from < parent->after ? from : NULL;
}

const GnawPyNode *gnaw_py_child(const GnawPyNode *node, const char *role) {
    return find_role(node + 1, node, role);
}

const GnawPyNode *gnaw_py_next(const GnawPyNode *node) {
    return node->parent ? find_role(node->after, node->parent, node->role) : NULL;
}

const GnawPyNode *gnaw_py_statement_of(const GnawPyNode *node) {
    while (node->parent && !gnaw_py_is_statement(node))
        node = node->parent;
    return node;
}

char *gnaw_py_text(const GnawSourceTable *table, const GnawPyNode *node) {
    return g_strndup(table->text + node->start, node->end - node->start);
}

bool gnaw_py_starts_with(const GnawSourceTable *table, const GnawPyNode *node, const char *start) {
    return g_str_has_prefix(table->text + node->start, start);
}
