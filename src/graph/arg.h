/* Arguments of ops: Python's constants, and the names of nodes and subgraphs. They never change, and live in
 * an arena. Each getter accepts NULL or an argument of another kind, and then gives NULL, 0 or false. */
#pragma once

#include "base/arena.h"
#include "base/json.h"

/* docs/case-format.md says what each stands for. */
typedef enum {
    GNAW_ARG_NONE,
    GNAW_ARG_ELLIPSIS,
    GNAW_ARG_BOOL, /* with `integer` */
    GNAW_ARG_INT,
    GNAW_ARG_FLOAT,  /* with `real` */
    GNAW_ARG_STRING, /* from here on, with `text` */
    GNAW_ARG_BIG_INT,
    GNAW_ARG_NODE,
    GNAW_ARG_GRAPH,
    GNAW_ARG_DTYPE,
    GNAW_ARG_DEVICE,
    GNAW_ARG_OBJECT,
    GNAW_ARG_OPAQUE,
    GNAW_ARG_LIST, /* from here on, with `items` */
    GNAW_ARG_TUPLE,
    GNAW_ARG_DICT,
    GNAW_ARG_SLICE,
    GNAW_ARG_COMPLEX,
    GNAW_ARG_TRITON,
    GNAW_ARG_GRIDS,
} GnawArgKind;

typedef struct GnawArg GnawArg;
struct GnawArg {
    GnawArgKind kind;
    guint count; /* of `items`; 0 for the other kinds */
    union {
        int64_t integer;
        double real;
        const char *text;
        const GnawArg *items;
    };
    const char *key; /* if it is an item of a dict */
};

#define GNAW_ARG_OF_INT(number) ((GnawArg){.kind = GNAW_ARG_INT, .integer = (number)})
#define GNAW_ARG_OF_BOOL(flag) ((GnawArg){.kind = GNAW_ARG_BOOL, .integer = (flag)})
#define GNAW_ARG_OF_TEXT(its_kind, string) ((GnawArg){.kind = (its_kind), .text = (string)})

static inline bool gnaw_arg_is(const GnawArg *arg, GnawArgKind kind) {
    return arg && arg->kind == kind;
}

static inline const char *gnaw_arg_text(const GnawArg *arg, GnawArgKind kind) {
    return gnaw_arg_is(arg, kind) ? arg->text : NULL;
}

static inline const char *gnaw_arg_string(const GnawArg *arg) {
    return gnaw_arg_text(arg, GNAW_ARG_STRING);
}

static inline const char *gnaw_arg_node(const GnawArg *arg) {
    return gnaw_arg_text(arg, GNAW_ARG_NODE);
}

static inline int64_t gnaw_arg_int(const GnawArg *arg) {
    return gnaw_arg_is(arg, GNAW_ARG_INT) ? arg->integer : 0;
}

static inline bool gnaw_arg_is_true(const GnawArg *arg) {
    return gnaw_arg_is(arg, GNAW_ARG_BOOL) && arg->integer;
}

/* The argument itself, if it is a list or a tuple. */
static inline const GnawArg *gnaw_arg_sequence(const GnawArg *arg) {
    return gnaw_arg_is(arg, GNAW_ARG_LIST) || gnaw_arg_is(arg, GNAW_ARG_TUPLE) ? arg : NULL;
}

static inline guint gnaw_arg_count(const GnawArg *arg) {
    return arg ? arg->count : 0;
}

static inline const GnawArg *gnaw_arg_at(const GnawArg *arg, size_t index) {
    return arg && index < arg->count ? &arg->items[index] : NULL;
}

static inline const GnawArg *gnaw_arg_after(const GnawArg *arg, const GnawArg *item) {
    return arg ? gnaw_arg_at(arg, item + 1 - arg->items) : NULL;
}

/* Declares `item`, and evaluates `arg` at each step. */
#define gnaw_arg_foreach(item, arg)                                                                          \
    for (const GnawArg *(item) = gnaw_arg_at(arg, 0); item; (item) = gnaw_arg_after(arg, item))

const GnawArg *gnaw_arg_get(const GnawArg *dict, const char *key);

bool gnaw_arg_equal(const GnawArg *a, const GnawArg *b);

/* Visits `arg` and, depth first, each argument inside it, until `visit` gives false. */
typedef bool (*GnawArgVisit)(const GnawArg *arg, void *data);
bool gnaw_arg_walk(const GnawArg *arg, GnawArgVisit visit, void *data);

/* Returns `arg` with parts replaced. `replace` returns true if it overwrote the part, or false to recurse
 * into it. Unchanged parts are shared with `arg`. */
typedef bool (*GnawArgReplace)(GnawArg *part, void *data);
GnawArg gnaw_arg_map(GnawArena *arena, const GnawArg *arg, GnawArgReplace replace, void *data);

/* A list, tuple or dict of copies of these items. */
GnawArg gnaw_arg_of_items(GnawArena *arena, GnawArgKind kind, const GnawArg *items, guint count);
GnawArg gnaw_arg_without(GnawArena *arena, const GnawArg *holder, const GnawArg *item);
/* A copy of `dict` with `key` set to `item`, or removed if `item` is NULL. An empty result is None. */
GnawArg gnaw_arg_with(GnawArena *arena, const GnawArg *dict, const char *key, const GnawArg *item);

/* Whether text is safe to print as a Python name: an identifier, or identifiers joined by dots. */
bool gnaw_is_identifier(const char *text);
bool gnaw_is_dotted_name(const char *text);

/* JSON is read in two steps. First it becomes a plain tree, in which each object is a dict. */
const GnawArg *gnaw_arg_parse(GnawArena *arena, const char *text, size_t size, GError **error);
GnawArg gnaw_arg_from_json(GnawArena *arena, const json_t *json);
/* Then arguments are decoded in place: {"node": "x"} becomes a node, and so on. This decodes the items of a
 * plain list or dict. An item that is not a valid argument is GNAW_ERROR_INPUT. */
bool gnaw_arg_decode_items(const GnawArg *plain, GError **error);
/* Likewise for one argument, which must name no node and no subgraph. */
bool gnaw_arg_decode_constant(const GnawArg *plain, GError **error);

/* The inverses: of decoding an argument, of decoding the items of one, and of reading a plain tree. */
json_t *gnaw_arg_json(const GnawArg *arg);
json_t *gnaw_arg_items_json(const GnawArg *holder);
json_t *gnaw_arg_plain_json(const GnawArg *plain);
