/* Python source as a table of the nodes of its syntax tree, which python/gnaw/source/table.py makes. The text
 * has one statement on each line, is indented by four spaces, and has no comments. */
#pragma once

#include "base/json.h"

typedef enum {
    GNAW_PY_FUNCTION,
    GNAW_PY_CLASS,
    GNAW_PY_IMPORT, /* of one name, as a `global` or a `nonlocal` is */
    GNAW_PY_GLOBAL,
    GNAW_PY_NONLOCAL,
    GNAW_PY_ASSIGNMENT,
    GNAW_PY_RETURN,
    GNAW_PY_ASSERT,
    GNAW_PY_STATEMENT, /* any other */
    GNAW_PY_LAMBDA,
    GNAW_PY_NAME,
    GNAW_PY_CALL,
    GNAW_PY_TUPLE,
    GNAW_PY_ATTRIBUTE,
    GNAW_PY_CONSTANT,
    GNAW_PY_EXPRESSION, /* any other */
    GNAW_PY_PARAMETER,
    GNAW_PY_OTHER, /* the module, a keyword argument, an item of a dict, an `except` */
} GnawPyKind;

typedef struct GnawPyNode GnawPyNode;

typedef struct {
    const GnawPyNode *scope; /* a function, a lambda, a class or the module */
    guint n_bindings, n_uses;
} GnawPyVariable;

struct GnawPyNode {
    GnawPyKind kind;
    const char *role; /* the field of its parent that holds it, as in Python's `ast` */
    guint start, end; /* in bytes. A name inside an f-string has no length */
    const char *name; /* that it defines, uses or reads as an attribute; or NULL */
    bool binds;
    const GnawPyNode *parent; /* NULL for the module */
    const GnawPyNode *after;  /* the first node that is not inside it */
    GnawPyVariable *variable; /* that `name` means, or NULL */
};

typedef struct {
    const char *text;
    GnawPyNode *nodes; /* each before those inside it, from the module on */
    guint count;
    GPtrArray *variables;
    const char *imports; /* of the parts of torch that only a query has without them, or NULL */
    json_t *json;        /* owns the texts */
} GnawSourceTable;

/* NULL if the JSON is no table. */
GnawSourceTable *gnaw_source_table_new(json_t *json);
void gnaw_source_table_free(GnawSourceTable *table);

/* Each declares its first argument. */
#define gnaw_foreach_inside(node, outer)                                                                     \
    for (const GnawPyNode *(node) = (outer) + 1; (node) < (outer)->after; (node)++)
#define gnaw_foreach_child(child, outer)                                                                     \
    for (const GnawPyNode *(child) = (outer) + 1; (child) < (outer)->after; (child) = (child)->after)

static inline bool gnaw_py_is_statement(const GnawPyNode *node) {
    return node->kind <= GNAW_PY_STATEMENT;
}

static inline bool gnaw_py_is_expression(const GnawPyNode *node) {
    return node->kind >= GNAW_PY_LAMBDA && node->kind <= GNAW_PY_EXPRESSION;
}

static inline bool gnaw_py_has_role(const GnawPyNode *node, const char *role) {
    return g_str_equal(node->role, role);
}

static inline bool gnaw_py_is_inside(const GnawPyNode *node, const GnawPyNode *outer) {
    return outer && node >= outer && node < outer->after;
}

/* The first child in this role, and the next node in the same role of the same parent. NULL if there is none.
 */
const GnawPyNode *gnaw_py_child(const GnawPyNode *node, const char *role);
const GnawPyNode *gnaw_py_next(const GnawPyNode *node);

/* The node itself, or the innermost statement that holds it. */
const GnawPyNode *gnaw_py_statement_of(const GnawPyNode *node);

char *gnaw_py_text(const GnawSourceTable *table, const GnawPyNode *node);
bool gnaw_py_starts_with(const GnawSourceTable *table, const GnawPyNode *node, const char *start);
