#include "trace/diff_files.h"

#include "tensor/saved.h"
#include "trace/difference.h"

void gnaw_diff_leave_out(json_t *left_out, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    json_array_append_new(left_out, gnaw_json_string(text));
}

/* Both a GnawSavedTensor and a GnawSavedValue start with their name. */
static const char *name_of(const void *item) {
    return *(char *const *)item;
}

typedef struct {
    const void *a, *b; /* one may be NULL */
} Pair;

/* Pairs by name, and those of one name in their order. What only `b` has comes last. */
static GArray *pair_up(const GPtrArray *a, const GPtrArray *b) {
    g_autoptr(GHashTable) waiting =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_queue_free);
    for (guint i = 0; i < b->len; i++) {
        if (!g_hash_table_contains(waiting, name_of(b->pdata[i])))
            g_hash_table_insert(waiting, (char *)name_of(b->pdata[i]), g_queue_new());
        g_queue_push_tail(g_hash_table_lookup(waiting, name_of(b->pdata[i])), b->pdata[i]);
    }
    GArray *pairs = g_array_new(FALSE, FALSE, sizeof(Pair));
    for (guint i = 0; i < a->len + b->len; i++) {
        const void *item = i < a->len ? a->pdata[i] : b->pdata[i - a->len];
        GQueue *queue = g_hash_table_lookup(waiting, name_of(item));
        Pair pair = {i < a->len ? item : NULL, queue ? g_queue_pop_head(queue) : NULL};
        if (pair.a || pair.b)
            g_array_append_val(pairs, pair);
    }
    return pairs;
}

static json_t *name_finding(const char *outcome, const char *name, const char *key, json_t *value) {
    return json_pack("{ss so so}", "outcome", outcome, "tensor", gnaw_json_string(name), key, value);
}

static json_t *compare_tensors(const GnawSavedTensor *a, const GnawSavedTensor *b, GnawTolerance tolerance) {
    if (g_strcmp0(a->form, b->form) == 0)
        return gnaw_difference_find(&a->tensor, &b->tensor, tolerance);
    return json_pack("{s[oo]}", "forms", gnaw_json_string(a->form ? a->form : "plain"),
                     gnaw_json_string(b->form ? b->form : "plain"));
}

/* Two files of one tensor each always make a pair. */
static json_t *find_in_tensors(const GPtrArray *a, const GPtrArray *b, GnawTolerance tolerance,
                               json_int_t *compared) {
    g_autoptr(GArray) pairs = pair_up(a, b);
    if (a->len == 1 && b->len == 1)
        g_array_index(g_array_set_size(pairs, 1), Pair, 0).b = b->pdata[0];
    const Pair *unpaired = NULL;
    for (guint i = 0; i < pairs->len; i++) {
        const Pair *pair = &g_array_index(pairs, Pair, i);
        if (!pair->a || !pair->b) {
            unpaired = unpaired ? unpaired : pair;
            continue;
        }
        ++*compared;
        json_t *difference = compare_tensors(pair->a, pair->b, tolerance);
        if (difference)
            return name_finding("tensors", name_of(pair->a), "difference", difference);
    }
    return unpaired ? name_finding("unpaired", name_of(unpaired->a ? unpaired->a : unpaired->b), "side",
                                   json_string(unpaired->a ? "a" : "b"))
                    : NULL;
}

static json_t *compare_values(const GnawSavedValue *a, const GnawSavedValue *b, GnawTolerance tolerance) {
    if (a->kind == GNAW_SAVED_FLOAT && b->kind == GNAW_SAVED_FLOAT) {
        const GnawDtype *dtype = gnaw_dtype_find("float64");
        g_autoptr(json_t) difference =
            gnaw_difference_find(&(GnawTensor){.data = &a->real, .dtype = dtype},
                                 &(GnawTensor){.data = &b->real, .dtype = dtype}, tolerance);
        return difference ? json_pack("{sO}", "values", json_object_get(difference, "values")) : NULL;
    }
    return g_str_equal(a->text, b->text) ? NULL : json_pack("{s[ss]}", "values", a->text, b->text);
}

/* A value that only one file has is no difference, since not every format has room for it. */
static json_t *find_in_values(const GPtrArray *a, const GPtrArray *b, const char *const paths[2],
                              GnawTolerance tolerance, json_t *left_out) {
    g_autoptr(GArray) pairs = pair_up(a, b);
    json_t *found = NULL;
    for (guint i = 0; i < pairs->len; i++) {
        const Pair *pair = &g_array_index(pairs, Pair, i);
        const GnawSavedValue *value = pair->a ? pair->a : pair->b;
        const char *name = *value->name ? value->name : "the whole file";
        json_t *difference =
            pair->a && pair->b && !found ? compare_values(pair->a, pair->b, tolerance) : NULL;
        if (difference)
            found = name_finding("values", value->name, "difference", difference);
        else if (value->kind == GNAW_SAVED_UNREAD)
            gnaw_diff_leave_out(left_out, "%s (%s)", name, value->text);
        else if (!pair->a || !pair->b)
            gnaw_diff_leave_out(left_out, "%s (only in %s)", name, paths[!pair->a]);
    }
    return found;
}

json_t *gnaw_diff_files(const char *const paths[2], GnawTolerance tolerance, json_t *left_out,
                        GError **error) {
    g_autoptr(GPtrArray) a_values = gnaw_saved_values_new();
    g_autoptr(GPtrArray) b_values = gnaw_saved_values_new();
    g_autoptr(GPtrArray) a = gnaw_saved_read(paths[0], a_values, error);
    g_autoptr(GPtrArray) b = a ? gnaw_saved_read(paths[1], b_values, error) : NULL;
    if (!b)
        return NULL;
    json_int_t compared = 0;
    g_autoptr(json_t) in_tensors = find_in_tensors(a, b, tolerance, &compared);
    g_autoptr(json_t) in_values = find_in_values(a_values, b_values, paths, tolerance, left_out);
    if (a->len + b->len > 0 || in_values)
        return gnaw_json_with(in_tensors ? in_tensors : in_values, "compared", json_integer(compared));
    const char *first = json_string_value(json_array_get(left_out, 0));
    (void)gnaw_bad_input(error, "neither %s nor %s holds a tensor%s%s", paths[0], paths[1],
                         first ? " that gnaw can compare: " : "", first ? first : "");
    return NULL;
}
