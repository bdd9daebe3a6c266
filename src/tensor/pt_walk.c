/* Going through containers and objects, and naming what is in them. */
#include "tensor/pt_walk.h"

#include <inttypes.h>

typedef GnawPickleValue Value;

GnawSavedTensor *gnaw_pt_add_tensor(GnawPtWalk *walk, GError **error) {
    if (walk->found->len < GNAW_PT_MAX_TENSORS)
        return gnaw_saved_add(walk->found, walk->name->str);
    (void)gnaw_bad_input(error, "it is over the limit of %d tensors", GNAW_PT_MAX_TENSORS);
    return NULL;
}

void gnaw_pt_add_unread(GnawPtWalk *walk, const char *what) {
    gnaw_saved_add_value(walk->values, (GnawSavedValue){walk->name->str, GNAW_SAVED_UNREAD, (char *)what, 0});
}

bool gnaw_pt_read_shape(const Value *shape, GnawTensor *tensor, GError **error) {
    if (gnaw_pickle_length(shape) > GNAW_MAX_RANK)
        return gnaw_bad_input(error, "it is over the limit of %d axes", GNAW_MAX_RANK);
    tensor->rank = (int)gnaw_pickle_length(shape);
    for (int axis = 0; axis < tensor->rank; axis++) {
        const Value *size = gnaw_pickle_item(shape, axis);
        tensor->shape[axis] = size->kind == GNAW_PICKLE_INT ? size->number : -1;
    }
    return true;
}

static void add_plain(GnawPtWalk *walk, const Value *value) {
    if (!walk->values)
        return;
    if (value->kind == GNAW_PICKLE_TEXT || value->kind == GNAW_PICKLE_BYTES) {
        gnaw_saved_add_bytes(walk->values, walk->name->str, value->bytes, value->size);
        return;
    }
    char text[256] = "None";
    if (value->kind == GNAW_PICKLE_INT)
        g_snprintf(text, sizeof text, "%" PRId64, value->number);
    else if (value->kind == GNAW_PICKLE_FLOAT)
        g_ascii_dtostr(text, sizeof text, value->real);
    else if (value->kind == GNAW_PICKLE_GLOBAL) /* without its module, which differs between versions */
        g_snprintf(text, sizeof text, "%.200s", gnaw_pickle_text(value));
    gnaw_saved_add_value(
        walk->values, (GnawSavedValue){walk->name->str,
                                       value->kind == GNAW_PICKLE_FLOAT ? GNAW_SAVED_FLOAT : GNAW_SAVED_TEXT,
                                       text, value->real});
}

bool gnaw_pt_visit_as(GnawPtWalk *walk, const char *part, const Value *value, GError **error) {
    size_t length = walk->name->len;
    if (length < GNAW_PT_MAX_NAME)
        g_string_append_len(g_string_append(walk->name, length ? "." : ""), part,
                            (gssize)strnlen(part, GNAW_PT_MAX_NAME - length));
    bool visited = gnaw_pt_visit(walk, value, error);
    g_string_truncate(walk->name, length);
    return visited;
}

static bool visit_numbered(GnawPtWalk *walk, int64_t number, const char *suffix, const Value *value,
                           GError **error) {
    char part[40];
    g_snprintf(part, sizeof part, "%" PRId64 "%s", number, suffix);
    return gnaw_pt_visit_as(walk, part, value, error);
}

/* Like gnaw_pt_visit, but takes only the tensors. */
static bool visit_tensors(GnawPtWalk *walk, const Value *value,
                          bool (*visit)(GnawPtWalk *, const Value *, GError **), GError **error) {
    GPtrArray *values = g_steal_pointer(&walk->values);
    bool visited = visit(walk, value, error);
    walk->values = values;
    return visited;
}

static bool visit_pair(GnawPtWalk *walk, guint index, const Value *key, const Value *value, GError **error) {
    if (key->kind == GNAW_PICKLE_INT)
        return visit_numbered(walk, key->number, "", value, error);
    if (*gnaw_pickle_text(key))
        return gnaw_pt_visit_as(walk, key->text, value, error);
    return visit_numbered(walk, index, "", value, error) &&
           visit_numbered(walk, index, ".__key__", key, error);
}

static bool visit_items(GnawPtWalk *walk, const Value *value, GError **error) {
    bool fine = true;
    for (guint i = 0; fine && i < gnaw_pickle_length(value); i++)
        fine = visit_numbered(walk, i, "", gnaw_pickle_item(value, i), error);
    for (guint i = 0; fine && value->pairs && i < value->pairs->len; i += 2)
        fine = visit_pair(walk, i / 2, value->pairs->pdata[i], value->pairs->pdata[i + 1], error);
    return fine;
}

/* Equal sets are pickled in different orders. */
static bool visit_set(GnawPtWalk *walk, const Value *items, GError **error) {
    if (gnaw_pickle_length(items) > 1)
        gnaw_pt_add_unread(walk, "a set");
    return gnaw_pickle_length(items) > 1 ? visit_tensors(walk, items, visit_items, error)
                                         : visit_items(walk, items, error);
}

/* That of a state_dict has only the versions of its modules. */
static bool is_metadata(const Value *state) {
    return state->pairs && state->pairs->len == 2 &&
           g_str_equal(gnaw_pickle_text(state->pairs->pdata[0]), "_metadata");
}

static bool visit_call(GnawPtWalk *walk, const Value *call, GError **error) {
    GnawPtBuilder build = gnaw_pt_torch_builder(call);
    if (build || (build = gnaw_pt_numpy_builder(call)))
        return build(walk, call, error);
    const char *function = gnaw_pickle_text(call->of);
    if (g_str_equal(function, "set") || g_str_equal(function, "frozenset"))
        return visit_set(walk, gnaw_pickle_item(call->args, 0), error);
    if (!(g_str_equal(function, "OrderedDict") || gnaw_pt_visit_as(walk, "__class__", call->of, error)) ||
        !gnaw_pt_visit(walk, call->args, error) || !visit_items(walk, call, error))
        return false;
    if (call->state && is_metadata(call->state))
        return visit_tensors(walk, call->state, gnaw_pt_visit, error);
    return !call->state || gnaw_pt_visit(walk, call->state, error);
}

static bool visit_parts(GnawPtWalk *walk, const Value *value, GError **error) {
    if (value->kind == GNAW_PICKLE_CALL)
        return visit_call(walk, value, error);
    if (value->kind == GNAW_PICKLE_PERSISTENT)
        gnaw_pt_add_unread(walk, "a storage without a tensor");
    return value->kind == GNAW_PICKLE_SET ? visit_set(walk, value, error) : visit_items(walk, value, error);
}

static void add_reference(GnawPtWalk *walk, const char *name) {
    g_autofree char *text = walk->values ? g_strdup_printf("the same object as '%s'", name) : NULL;
    gnaw_saved_add_value(walk->values, (GnawSavedValue){.name = walk->name->str, .text = text});
}

bool gnaw_pt_visit(GnawPtWalk *walk, const Value *value, GError **error) {
    if (++walk->steps > GNAW_PICKLE_MAX_STEPS)
        return gnaw_bad_input(error, "it is over the limit of %d values", GNAW_PICKLE_MAX_STEPS);
    const char *earlier = g_hash_table_lookup(walk->entered, value);
    if (earlier)
        add_reference(walk, earlier);
    else if (value->kind < GNAW_PICKLE_SEQUENCE)
        add_plain(walk, value);
    if (earlier || value->kind < GNAW_PICKLE_SEQUENCE)
        return true;
    if (++walk->depth > GNAW_PT_MAX_DEPTH)
        return gnaw_bad_input(error, "it is nested deeper than the limit of %d", GNAW_PT_MAX_DEPTH);
    g_hash_table_insert(walk->entered, (gpointer)value, g_strdup(walk->name->str));
    bool visited = visit_parts(walk, value, error);
    walk->depth--;
    /* Visit an object only once: objects refer to each other, so there can be too many paths to one. */
    if (!value->state || gnaw_pt_numpy_builder(value))
        g_hash_table_remove(walk->entered, value);
    return visited;
}
