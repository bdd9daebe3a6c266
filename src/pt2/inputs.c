/* The data of the inputs: weights and constants, which are raw storages, and the pickled example. */
#include "pt2/reader.h"

enum { STRIDED = 7 };

typedef struct {
    GnawPt2Reader *reader;
    const json_t *graph;
    json_t *weights, *constants;
    GnawPt2Examples *examples; /* NULL if the file has none */
    GHashTable *storages;      /* GBytes -> the value of its first view */
    json_int_t n_shared;
    guint n_from_user; /* the user's inputs so far */
} Inputs;

static void set_flag(json_t *value, const char *key, bool flag) {
    if (flag)
        json_object_set_new(value, key, json_true());
}

/* The dtype and the sizes of a tensor's value. */
static GnawTensor layout_of(const json_t *value) {
    const json_t *shape = json_object_get(value, "shape");
    GnawTensor layout = {.dtype = gnaw_dtype_find(gnaw_json_get_string(value, "dtype")),
                         .rank = MIN(json_array_size(shape), GNAW_MAX_RANK)};
    for (int axis = 0; axis < layout.rank; axis++)
        layout.shape[axis] = gnaw_json_int_at(shape, axis);
    return layout;
}

static void set_layout(json_t *value, const GnawTensor *tensor, int64_t offset) {
    GnawTensor packed = *tensor;
    gnaw_tensor_pack(&packed);
    json_t *shape = json_array(), *stride = json_array();
    for (int axis = 0; axis < tensor->rank; axis++) {
        json_array_append_new(shape, json_integer(tensor->shape[axis]));
        json_array_append_new(stride, json_integer(tensor->stride[axis]));
    }
    json_object_set_new(value, "shape", shape);
    json_object_set_new(value, "stride", stride);
    if (memcmp(packed.stride, tensor->stride, tensor->rank * sizeof *packed.stride) == 0)
        json_object_del(value, "stride");
    if (offset)
        json_object_set_new(value, "offset", json_integer(offset));
}

static void set_data(Inputs *inputs, json_t *value, GBytes *storage) {
    size_t size;
    const void *data = g_bytes_get_data(storage, &size);
    json_t *first = g_hash_table_lookup(inputs->storages, storage);
    json_object_set_new(value, "bytes", json_integer((json_int_t)size));
    if (first) {
        if (!json_object_get(first, "storage"))
            json_object_set_new(first, "storage", json_integer(inputs->n_shared++));
        json_object_set(value, "storage", json_object_get(first, "storage"));
        json_object_set(value, "data", json_object_get(first, "data"));
        return;
    }
    char hash[GNAW_HASH_SIZE];
    if (inputs->reader->store)
        gnaw_store_put(inputs->reader->store, data, size, hash, &inputs->reader->error);
    else
        gnaw_store_hash(data, size, hash);
    json_object_set_new(value, "data", json_string(hash));
    g_hash_table_insert(inputs->storages, storage, value);
}

static json_t *read_weight(Inputs *inputs, const char *folder, const json_t *table, const char *name) {
    GnawPt2Reader *reader = inputs->reader;
    const json_t *payload = json_object_get(json_object_get(table, "config"), name);
    const json_t *meta = json_object_get(payload, "tensor_meta");
    if (!gnaw_json_get_string(payload, "path_name"))
        gnaw_pt2_fail(reader, "it is missing");
    if (gnaw_json_get_bool(payload, "use_pickle") || gnaw_json_get_int(meta, "layout") != STRIDED)
        gnaw_pt2_fail(reader, "it is of a subclass or sparse, and gnaw reads only plain strided tensors");
    json_t *value = gnaw_pt2_tensor_type(reader, meta);
    g_autofree char *entry = g_strconcat(folder, gnaw_json_get_string(payload, "path_name"), NULL);
    g_autoptr(GBytes) storage =
        reader->error ? NULL : gnaw_archive_read(reader->archive, entry, &reader->error);
    if (!storage)
        return value;
    GnawTensor layout = layout_of(value);
    for (int axis = 0; axis < layout.rank; axis++)
        layout.stride[axis] = gnaw_pt2_example(json_array_get(json_object_get(meta, "strides"), axis));
    set_layout(value, &layout, gnaw_pt2_example(json_object_get(meta, "storage_offset")));
    set_flag(value, "requires_grad", gnaw_json_get_bool(meta, "requires_grad"));
    set_flag(value, "parameter", gnaw_json_get_bool(payload, "is_param"));
    json_object_set_new(value, "weight", json_string(name));
    if (g_bytes_get_size(storage) == 0 && gnaw_tensor_count(&layout) != 0)
        gnaw_pt2_fail(reader, "it has no data; export the model with real tensors, not fake or meta ones");
    else
        set_data(inputs, value, storage);
    return value;
}

/* Integers may be indices or divisors, and 1 is most likely to be valid as either. */
static void make_up_example(json_t *value, const json_t *meta) {
    GnawTensor layout = layout_of(value);
    for (int axis = 0; axis < layout.rank; axis++)
        layout.stride[axis] = gnaw_pt2_example(json_array_get(json_object_get(meta, "strides"), axis));
    GnawTensor sorted = gnaw_tensor_in_order_of(&layout, &layout);
    if (gnaw_tensor_span(&layout) > 0 && gnaw_tensor_is_packed(&sorted))
        set_layout(value, &layout, 0);
    set_flag(value, "requires_grad", gnaw_json_get_bool(meta, "requires_grad"));
    bool can_draw = gnaw_dtype_is_inexact(layout.dtype) && layout.dtype->size > 1;
    json_object_set_new(value, "fill", can_draw ? json_string("randn") : json_integer(1));
}

static void take_example(Inputs *inputs, json_t *value) {
    GnawTensor declared = layout_of(value);
    const GnawSavedTensor *saved = gnaw_pt2_examples_take(inputs->examples, inputs->n_from_user, &declared);
    for (int axis = 0; saved && axis < declared.rank; axis++)
        if (!json_is_string(json_array_get(json_object_get(value, "sym"), axis)) &&
            declared.shape[axis] != saved->tensor.shape[axis])
            saved = NULL;
    if (!saved) {
        g_autoptr(GString) type = g_string_new(NULL);
        gnaw_tensor_append_type(type, &declared);
        gnaw_pt2_fail(inputs->reader,
                      "the file has no example of %s for it; set the program's example_inputs to "
                      "real tensors before saving it",
                      type->str);
        return;
    }
    set_layout(value, &saved->tensor, saved->offset);
    set_flag(value, "requires_grad", saved->requires_grad);
    set_flag(value, "conj", saved->conj);
    set_flag(value, "neg", saved->neg);
    set_data(inputs, value, saved->storage);
}

static json_t *read_user_input(Inputs *inputs, const char *name) {
    json_t *value = gnaw_pt2_type(inputs->reader, inputs->graph, name);
    bool is_tensor = json_object_get(value, "dtype") && !inputs->reader->error;
    if (is_tensor && inputs->examples)
        take_example(inputs, value);
    else if (is_tensor)
        make_up_example(value, json_object_get(json_object_get(inputs->graph, "tensor_values"), name));
    if (json_object_size(value))
        return value;
    json_decref(value);
    return json_null();
}

static json_t *read_input(Inputs *inputs, const json_t *spec) {
    const char *kind = gnaw_pt2_tag(spec);
    const json_t *inside = gnaw_pt2_inside(spec);
    g_autofree char *key = g_strconcat(kind, "_name", NULL);
    bool from_user = g_str_equal(kind, "user_input");
    const char *name =
        from_user ? gnaw_pt2_name(json_object_get(inside, "arg")) : gnaw_json_get_string(inside, key);
    json_t *value;
    if (g_str_equal(kind, "token"))
        value = json_pack("{sss[i]si}", "dtype", "float32", "shape", 0, "fill", 0);
    else if (!name || g_str_equal(kind, "custom_obj"))
        value = json_null();
    else if (from_user)
        value = read_user_input(inputs, name);
    else if (g_str_equal(kind, "parameter") || gnaw_json_get_bool(inside, "persistent"))
        value = read_weight(inputs, "data/weights/", inputs->weights, name);
    else
        value = read_weight(inputs, "data/constants/", inputs->constants, name);
    inputs->n_from_user += from_user || g_str_equal(kind, "constant_input");
    g_prefix_error(&inputs->reader->error, "%s %.200s: ", from_user ? "input" : "weight", name);
    return value;
}

static GPtrArray *read_example(GnawPt2Reader *reader) {
    g_autofree char *entry = g_strdup_printf("data/sample_inputs/%s.pt", reader->model);
    g_autoptr(GBytes) bytes = reader->error || !gnaw_archive_has(reader->archive, entry)
                                  ? NULL
                                  : gnaw_archive_read(reader->archive, entry, &reader->error);
    if (!bytes || g_bytes_get_size(bytes) == 0)
        return NULL;
    GPtrArray *tensors = gnaw_pt_parse(bytes, NULL, &reader->error);
    g_prefix_error(&reader->error, "%s: ", entry);
    return tensors;
}

json_t *gnaw_pt2_input_values(GnawPt2Reader *reader, const json_t *module) {
    g_autofree char *weights_entry = g_strdup_printf("data/weights/%s_weights_config.json", reader->model);
    g_autofree char *constants_entry =
        g_strdup_printf("data/constants/%s_constants_config.json", reader->model);
    if (!gnaw_archive_has(reader->archive, weights_entry))
        gnaw_pt2_fail(reader, "it lacks %s; if it is older than torch 2.9, load it and save it again",
                      weights_entry);
    g_autoptr(json_t) weights = gnaw_pt2_read_json(reader, weights_entry);
    g_autoptr(json_t) constants = gnaw_pt2_read_json(reader, constants_entry);
    g_autoptr(GPtrArray) example = read_example(reader);
    g_autoptr(GnawPt2Examples) examples =
        example && example->len ? gnaw_pt2_examples_new(module, example) : NULL;
    g_autoptr(GHashTable) storages = g_hash_table_new(NULL, NULL);
    Inputs inputs = {reader, json_object_get(module, "graph"), weights, constants, examples, storages, 0, 0};
    const json_t *specs = json_object_get(json_object_get(module, "signature"), "input_specs");
    json_t *values = json_array();
    for (size_t i = 0; !reader->error && i < json_array_size(specs); i++)
        json_array_append_new(values, read_input(&inputs, json_array_get(specs, i)));
    return values;
}
