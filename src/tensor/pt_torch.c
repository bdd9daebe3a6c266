/* The calls by which torch rebuilds its tensors; torch/_utils.py has their arguments. */
#include "tensor/pt_walk.h"

#include <inttypes.h>

typedef GnawPickleValue Value;

static const Value *argument(const Value *call, guint index) {
    return gnaw_pickle_item(call->args, index);
}

static GBytes *find_storage(GnawPtWalk *walk, const char *key, GError **error) {
    g_autofree char *entry = g_strdup_printf("data/%.64s", key);
    if (walk->archive)
        return gnaw_archive_read(walk->archive, entry, error);
    GBytes *storage = g_hash_table_lookup(walk->storages, key);
    return storage || gnaw_bad_input(error, "its storage is missing") ? g_bytes_ref(storage) : NULL;
}

/* Replaces a storage of numbers of 2 or 4 bits, the first in the lowest bits, by one with a byte for each. */
static void unpack(GnawPtWalk *walk, GBytes **storage, int bits) {
    g_autoptr(GBytes) packed = *storage;
    if (!g_hash_table_contains(walk->copies, packed)) {
        size_t per_byte = 8 / bits, count = g_bytes_get_size(packed) * per_byte;
        const uint8_t *from = g_bytes_get_data(packed, NULL);
        uint8_t *to = g_malloc(count);
        for (size_t i = 0; i < count; i++)
            to[i] = from[i / per_byte] >> (i % per_byte * bits) & ((1 << bits) - 1);
        g_hash_table_insert(walk->copies, packed, g_bytes_new_take(to, count));
    }
    *storage = g_bytes_ref(g_hash_table_lookup(walk->copies, packed));
}

static bool has_flag(const Value *metadata, const char *flag) {
    for (guint i = 0; metadata->pairs && i < MIN(metadata->pairs->len, 16); i += 2)
        if (g_str_equal(gnaw_pickle_text(metadata->pairs->pdata[i]), flag))
            return ((const Value *)metadata->pairs->pdata[i + 1])->number;
    return false;
}

static const char *storage_class(const Value *call) {
    return gnaw_pickle_text(gnaw_pickle_item(argument(call, 0)->of, GNAW_PT_ID_CLASS));
}

/* These take a byte for each element, and torch computes nothing with them. */
static bool is_raw_byte(const char *dtype) {
    return g_regex_match_simple("^(u?int[1-7]|bits(1x8|2x4|4x2))$", dtype, 0, 0);
}

/* The arguments start with (storage, offset, shape, stride). `dtype` is NULL if the storage's class gives it.
 */
static bool read_view(GnawPtWalk *walk, const Value *call, const char *dtype, GnawSavedTensor *saved,
                      GError **error) {
    const Value *id = argument(call, 0)->of;
    const char *type = dtype ? dtype : storage_class(call);
    GnawTensor *tensor = &saved->tensor, strides = {0};
    g_free(saved->device);
    saved->device = g_strndup(gnaw_pickle_text(gnaw_pickle_item(id, GNAW_PT_ID_DEVICE)), 32);
    tensor->dtype = dtype ? gnaw_dtype_find(type) : gnaw_pt_storage_dtype(type);
    if (!tensor->dtype && is_raw_byte(type)) {
        tensor->dtype = gnaw_dtype_find("uint8");
        saved->form = g_strdup(type);
    }
    if (!tensor->dtype)
        return gnaw_bad_input(error, "gnaw does not know the type '%.64s'", type);
    if (!gnaw_pt_read_shape(argument(call, 2), tensor, error) ||
        !gnaw_pt_read_shape(argument(call, 3), &strides, error))
        return false;
    memcpy(tensor->stride, strides.shape, sizeof tensor->stride);
    if (strides.rank < tensor->rank || gnaw_tensor_span(tensor) < 0)
        return gnaw_bad_input(error, "its shape or strides are not valid");
    if (!(saved->storage = find_storage(walk, gnaw_pickle_text(gnaw_pickle_item(id, GNAW_PT_ID_KEY)), error)))
        return false;
    if (g_str_equal(type, "QUInt4x2Storage") || g_str_equal(type, "QUInt2x4Storage"))
        unpack(walk, &saved->storage, type[strlen("QUInt")] - '0');
    int64_t span = gnaw_tensor_span(tensor), size = (int64_t)g_bytes_get_size(saved->storage);
    saved->offset = span ? argument(call, 1)->number : 0;
    if (saved->offset < 0 || span > size || saved->offset > (size - span) / tensor->dtype->size)
        return gnaw_bad_input(error, "it reaches beyond its storage");
    tensor->data =
        span ? (const char *)g_bytes_get_data(saved->storage, NULL) + saved->offset * tensor->dtype->size
             : "";
    return true;
}

static GnawSavedTensor *add_view(GnawPtWalk *walk, const Value *call, const char *dtype, GError **error) {
    GnawSavedTensor *saved = gnaw_pt_add_tensor(walk, error);
    if (saved && read_view(walk, call, dtype, saved, error))
        return saved;
    if (walk->name->len)
        g_prefix_error(error, "tensor %s: ", walk->name->str);
    return NULL;
}

/* (storage, offset, shape, stride, requires_grad, hooks, [dtype,] [metadata]) */
static bool build_plain(GnawPtWalk *walk, const Value *call, GError **error) {
    bool has_dtype = g_str_has_suffix(call->of->text, "_v3");
    GnawSavedTensor *saved =
        add_view(walk, call, has_dtype ? gnaw_pickle_text(argument(call, 6)) : NULL, error);
    if (!saved)
        return false;
    saved->requires_grad = argument(call, 4)->number;
    saved->conj = has_flag(argument(call, 6 + has_dtype), "conj");
    saved->neg = has_flag(argument(call, 6 + has_dtype), "neg");
    return true;
}

/* (storage, offset, shape, stride, (scheme, scale, zero_point) or (scheme, scales, zero_points, axis), ...)
 */
static bool build_quantised(GnawPtWalk *walk, const Value *call, GError **error) {
    GnawSavedTensor *saved = add_view(walk, call, NULL, error);
    if (!saved)
        return false;
    const Value *parts = argument(call, 4), *scale = gnaw_pickle_item(parts, 1),
                *zero = gnaw_pickle_item(parts, 2);
    GString *form = g_string_ascii_down(g_string_new(storage_class(call)));
    g_string_replace(form, "storage", "", 1);
    bool is_per_tensor = scale->kind == GNAW_PICKLE_FLOAT;
    if (is_per_tensor) {
        gnaw_tensor_append_float(g_string_append(form, ", scale "), scale->real, 0x1p-52);
        g_string_append_printf(form, ", zero point %" PRId64, zero->number);
    } else {
        g_string_append_printf(form, ", %.64s on axis %" PRId64, gnaw_pickle_text(gnaw_pickle_item(parts, 0)),
                               gnaw_pickle_item(parts, 3)->number);
    }
    g_free(saved->form);
    saved->form = g_string_free(form, FALSE);
    return is_per_tensor || (gnaw_pt_visit_as(walk, "scales", scale, error) &&
                             gnaw_pt_visit_as(walk, "zero_points", zero, error));
}

/* "what[2, 3]". A torch.Size is pickled as a call. */
static char *describe_size(const char *what, const Value *size) {
    const Value *axes = size->kind == GNAW_PICKLE_CALL ? argument(size, 0) : size;
    GString *text = g_string_new_len(what, (gssize)strnlen(what, 64));
    g_string_append_c(text, '[');
    for (guint axis = 0; axis < MIN(gnaw_pickle_length(axes), GNAW_MAX_RANK); axis++)
        g_string_append_printf(text, "%s%" PRId64, axis ? ", " : "", gnaw_pickle_item(axes, axis)->number);
    return g_string_free(g_string_append_c(text, ']'), FALSE);
}

/* Gives the tensors from `first` on the form of the whole that they are parts of. */
static void set_forms(GnawPtWalk *walk, guint first, const char *whole) {
    for (guint i = first; i < walk->found->len; i++) {
        GnawSavedTensor *saved = walk->found->pdata[i];
        saved->form = saved->form ? saved->form : g_strconcat("part of ", whole, NULL);
    }
}

/* (layout, (indices, values, size, ...) or (compressed_indices, plain_indices, values, size)) */
static bool build_sparse(GnawPtWalk *walk, const Value *call, GError **error) {
    static const char *const coordinates[] = {"indices", "values", NULL};
    static const char *const compressed[] = {"compressed_indices", "plain_indices", "values", NULL};
    const Value *layout = argument(call, 0), *parts = argument(call, 1);
    const char *name = gnaw_pickle_text(layout->kind == GNAW_PICKLE_CALL ? argument(layout, 0) : layout);
    const char *const *part_names = g_str_has_suffix(name, "coo") ? coordinates : compressed;
    guint first = walk->found->len, index = 0;
    for (; part_names[index]; index++)
        if (!gnaw_pt_visit_as(walk, part_names[index], gnaw_pickle_item(parts, index), error))
            return false;
    g_autofree char *whole = describe_size(name, gnaw_pickle_item(parts, index));
    set_forms(walk, first, whole);
    return true;
}

/* (dtype, size, ...) */
static bool build_meta(GnawPtWalk *walk, const Value *call, G_GNUC_UNUSED GError **error) {
    g_autofree char *type = describe_size(gnaw_pickle_text(argument(call, 0)), argument(call, 1));
    g_autofree char *what = g_strconcat("a meta tensor of ", type, NULL);
    gnaw_pt_add_unread(walk, what);
    return true;
}

/* (data, requires_grad, hooks, [state]) */
static bool build_parameter(GnawPtWalk *walk, const Value *call, GError **error) {
    guint first = walk->found->len;
    if (!gnaw_pt_visit(walk, argument(call, 0), error))
        return false;
    if (first < walk->found->len)
        ((GnawSavedTensor *)walk->found->pdata[first])->requires_grad = argument(call, 1)->number;
    return argument(call, 3)->kind == GNAW_PICKLE_NONE || gnaw_pt_visit(walk, argument(call, 3), error);
}

/* (data, dtype, device, requires_grad) */
static bool build_moved(GnawPtWalk *walk, const Value *call, GError **error) {
    return gnaw_pt_visit(walk, argument(call, 0), error);
}

/* (class, dtype, size, ...) of a tensor whose data, if it has any, is in `state`. */
static bool visit_wrapper(GnawPtWalk *walk, const Value *args, const Value *state, GError **error) {
    guint first = walk->found->len;
    if (state->kind != GNAW_PICKLE_NONE && !gnaw_pt_visit(walk, state, error))
        return false;
    g_autofree char *type =
        describe_size(gnaw_pickle_text(gnaw_pickle_item(args, 1)), gnaw_pickle_item(args, 2));
    g_autofree char *whole =
        g_strdup_printf("a %.64s of %s", gnaw_pickle_text(gnaw_pickle_item(args, 0)), type);
    set_forms(walk, first, whole);
    if (first == walk->found->len)
        gnaw_pt_add_unread(walk, whole);
    return true;
}

/* (function, class, args, state) */
static bool build_subclass(GnawPtWalk *walk, const Value *call, GError **error) {
    Value inner = {.kind = GNAW_PICKLE_CALL, .of = argument(call, 0), .args = argument(call, 2)};
    const Value *state = argument(call, 3);
    if (g_str_equal(gnaw_pickle_text(inner.of), "_rebuild_wrapper_subclass"))
        return visit_wrapper(walk, inner.args, state, error);
    return gnaw_pt_visit(walk, &inner, error) &&
           (state->kind == GNAW_PICKLE_NONE || gnaw_pt_visit(walk, state, error));
}

static const struct {
    const char *prefix;
    GnawPtBuilder build;
} builders[] = {
    {"_rebuild_tensor", build_plain},         {"_rebuild_qtensor", build_quantised},
    {"_rebuild_sparse_tensor", build_sparse}, {"_rebuild_meta_tensor", build_meta},
    {"_rebuild_parameter", build_parameter},  {"_rebuild_device_tensor", build_moved},
    {"_rebuild_from_type", build_subclass},
};

GnawPtBuilder gnaw_pt_torch_builder(const Value *call) {
    for (size_t i = 0; i < G_N_ELEMENTS(builders); i++)
        if (g_str_has_prefix(gnaw_pickle_text(call->of), builders[i].prefix))
            return builders[i].build;
    return NULL;
}
