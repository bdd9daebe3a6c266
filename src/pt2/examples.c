/* Telling which tensor of the pickled example belongs to which input. The example's dicts need not be in the
 * order of the graph's inputs, so both are named by their place in (args, kwargs), such as "1.mask". Within a
 * container of the user's own class, which has no such names, they go by order. */
#include "pt2/reader.h"

struct GnawPt2Examples {
    GPtrArray *places;  /* of each of the user's inputs, as far as it is known */
    GHashTable *queues; /* a place, dtype and rank -> GQueue of the tensors that no input has taken yet */
};

/* The keys of a dict in a pytree's spec, which holds them as the text of JSON. NULL for other containers. */
static json_t *keys_of(const json_t *spec, const char *type) {
    const json_t *context = json_object_get(spec, "context");
    if (g_str_equal(type, "collections.defaultdict"))
        return json_incref(json_object_get(context, "dict_context"));
    bool is_dict = g_str_equal(type, "builtins.dict") || g_str_equal(type, "collections.OrderedDict");
    return is_dict && json_is_string(context)
               ? gnaw_json_parse(json_string_value(context), json_string_length(context), NULL)
               : NULL;
}

static void add_places(GPtrArray *places, const json_t *spec, const char *place, bool is_exact) {
    const char *type = gnaw_json_get_string(spec, "type");
    if (!type) {
        g_ptr_array_add(places, g_strdup(place));
        return;
    }
    g_autoptr(json_t) keys = keys_of(spec, type);
    is_exact &= strlen(place) < GNAW_PT_MAX_NAME / 2 &&
                (keys || g_strv_contains((const char *[]){"builtins.tuple", "builtins.list",
                                                          "collections.namedtuple", NULL},
                                         type));
    size_t index;
    json_t *child;
    json_array_foreach (json_object_get(spec, "children_spec"), index, child) {
        const json_t *key = json_array_get(keys, index);
        const char *dot = *place ? "." : "";
        g_autofree char *inner =
            !is_exact ? g_strdup(place)
            : json_string_length(key)
                ? g_strdup_printf("%s%s%.*s", place, dot, GNAW_PT_MAX_NAME / 2, json_string_value(key))
                : g_strdup_printf("%s%s%jd", place, dot,
                                  json_is_integer(key) ? (intmax_t)json_integer_value(key) : (intmax_t)index);
        add_places(places, child, inner, is_exact);
    }
}

static GQueue *find_queue(GnawPt2Examples *examples, const char *place, const GnawTensor *tensor) {
    g_autofree char *key = g_strdup_printf("%s %d %s", tensor->dtype->name, tensor->rank, place);
    GQueue *queue = g_hash_table_lookup(examples->queues, key);
    if (!queue)
        g_hash_table_insert(examples->queues, g_steal_pointer(&key), queue = g_queue_new());
    return queue;
}

GnawPt2Examples *gnaw_pt2_examples_new(const json_t *module, const GPtrArray *tensors) {
    GnawPt2Examples *examples = g_new(GnawPt2Examples, 1);
    *examples = (GnawPt2Examples){
        g_ptr_array_new_with_free_func(g_free),
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_queue_free)};
    const json_t *root = json_array_get(json_object_get(module, "module_call_graph"), 0);
    const char *text = gnaw_json_get_string(json_object_get(root, "signature"), "in_spec");
    g_autoptr(json_t) spec = text ? gnaw_json_parse(text, strlen(text), NULL) : NULL; /* [version, tree] */
    add_places(examples->places, json_array_get(spec, 1), "", true);
    g_autoptr(GHashTable) known = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < examples->places->len; i++)
        g_hash_table_add(known, examples->places->pdata[i]);
    for (guint i = 0; i < tensors->len; i++) {
        GnawSavedTensor *saved = tensors->pdata[i];
        g_autofree char *place = g_strdup(saved->name);
        while (*place && !g_hash_table_contains(known, place))
            *(strrchr(place, '.') ? strrchr(place, '.') : place) = '\0';
        if (!saved->form)
            g_queue_push_tail(find_queue(examples, place, &saved->tensor), saved);
    }
    return examples;
}

void gnaw_pt2_examples_free(GnawPt2Examples *examples) {
    g_ptr_array_unref(examples->places);
    g_hash_table_unref(examples->queues);
    g_free(examples);
}

const GnawSavedTensor *gnaw_pt2_examples_take(GnawPt2Examples *examples, guint input,
                                              const GnawTensor *type) {
    return g_queue_pop_head(
        find_queue(examples, input < examples->places->len ? examples->places->pdata[input] : "", type));
}
