#include "tensor/pt.h"

#include "tensor/archive.h"
#include "tensor/pickle.h"

#include <inttypes.h>

typedef GnawPickleValue Value;

static const struct {
    const char *class_name, *dtype;
} storage_classes[] = {
    {"FloatStorage", "float32"},
    {"DoubleStorage", "float64"},
    {"HalfStorage", "float16"},
    {"BFloat16Storage", "bfloat16"},
    {"BoolStorage", "bool"},
    {"LongStorage", "int64"},
    {"IntStorage", "int32"},
    {"ShortStorage", "int16"},
    {"CharStorage", "int8"},
    {"ByteStorage", "uint8"},
    {"ComplexFloatStorage", "complex64"},
    {"ComplexDoubleStorage", "complex128"},
    /* gnaw reads these classes, but never writes them. */
    {"UntypedStorage", "uint8"},
    {"QInt8Storage", "int8"},
    {"QUInt8Storage", "uint8"},
    {"QInt32Storage", "int32"},
    /* torch's C++ pickler makes up a class for any dtype. */
    {"UInt16Storage", "uint16"},
    {"UInt32Storage", "uint32"},
    {"UInt64Storage", "uint64"},
    {"ComplexHalfStorage", "complex32"},
};

enum { N_WRITTEN_CLASSES = 12 };

const char *gnaw_pt_storage_class(const GnawDtype *dtype) {
    for (size_t i = 0; i < N_WRITTEN_CLASSES; i++)
        if (g_str_equal(storage_classes[i].dtype, dtype->name))
            return storage_classes[i].class_name;
    return NULL;
}

const GnawDtype *gnaw_pt_storage_dtype(const char *class_name) {
    for (size_t i = 0; i < G_N_ELEMENTS(storage_classes); i++)
        if (g_str_equal(storage_classes[i].class_name, class_name))
            return gnaw_dtype_find(storage_classes[i].dtype);
    if (!g_str_has_suffix(class_name, "Storage"))
        return NULL;
    g_autofree char *name = g_ascii_strdown(class_name, (gssize)(strlen(class_name) - strlen("Storage")));
    return gnaw_dtype_find(name);
}

typedef struct {
    GnawArchive *archive; /* NULL for the older format, */
    GHashTable *storages; /* which fills this with GBytes by key */
    GPtrArray *found;
    GString *name;
    GHashTable *entered; /* the containers around the current value, and all objects so far */
    int depth, steps;
} Walk;

/* The id of a storage is ("storage", class, key, device, count). */
enum { ID_CLASS = 1, ID_KEY, ID_DEVICE };

static GBytes *find_storage(Walk *walk, const char *key, GError **error) {
    g_autofree char *entry = g_strdup_printf("data/%.64s", key);
    if (walk->archive)
        return gnaw_archive_read(walk->archive, entry, error);
    GBytes *storage = g_hash_table_lookup(walk->storages, key);
    return storage || gnaw_bad_input(error, "its storage is missing") ? g_bytes_ref(storage) : NULL;
}

static bool read_axes(const Value *axes, int rank, int64_t *to) {
    for (int axis = 0; axis < rank; axis++) {
        if (gnaw_pickle_item(axes, axis)->kind != GNAW_PICKLE_INT)
            return false;
        to[axis] = gnaw_pickle_item(axes, axis)->number;
    }
    return true;
}

static bool has_flag(const Value *metadata, const char *flag) {
    for (guint i = 0; metadata->pairs && i < MIN(metadata->pairs->len, 16); i += 2)
        if (g_str_equal(gnaw_pickle_text(metadata->pairs->pdata[i]), flag))
            return ((const Value *)metadata->pairs->pdata[i + 1])->number;
    return false;
}

/* `args` are (storage, offset, shape, stride, requires_grad, hooks, [dtype,] [metadata]). */
static bool add_tensor(Walk *walk, const Value *args, bool has_dtype, GError **error) {
    if (walk->found->len == GNAW_PT_MAX_TENSORS)
        return gnaw_bad_input(error, "it is over the limit of %d tensors", GNAW_PT_MAX_TENSORS);
    const Value *id = gnaw_pickle_item(args, 0)->of, *shape = gnaw_pickle_item(args, 2);
    const char *type =
        gnaw_pickle_text(has_dtype ? gnaw_pickle_item(args, 6) : gnaw_pickle_item(id, ID_CLASS));
    GnawSavedTensor *saved = g_new0(GnawSavedTensor, 1);
    GnawTensor *tensor = &saved->tensor;
    g_ptr_array_add(walk->found, saved);
    saved->name = g_utf8_make_valid(walk->name->str, -1);
    saved->device = g_strndup(gnaw_pickle_text(gnaw_pickle_item(id, ID_DEVICE)), 32);
    saved->offset = gnaw_pickle_item(args, 1)->number;
    saved->requires_grad = gnaw_pickle_item(args, 4)->number;
    saved->conj = has_flag(gnaw_pickle_item(args, 6 + has_dtype), "conj");
    saved->neg = has_flag(gnaw_pickle_item(args, 6 + has_dtype), "neg");
    if (!(tensor->dtype = has_dtype ? gnaw_dtype_find(type) : gnaw_pt_storage_dtype(type)))
        return gnaw_bad_input(error, "gnaw does not know the type '%.64s'", type);
    if (gnaw_pickle_length(shape) > GNAW_MAX_RANK)
        return gnaw_bad_input(error, "it is over the limit of %d axes", GNAW_MAX_RANK);
    tensor->rank = (int)gnaw_pickle_length(shape);
    if (!read_axes(shape, tensor->rank, tensor->shape) ||
        !read_axes(gnaw_pickle_item(args, 3), tensor->rank, tensor->stride) || gnaw_tensor_span(tensor) < 0)
        return gnaw_bad_input(error, "its shape or strides are not valid");
    if (!(saved->storage = find_storage(walk, gnaw_pickle_text(gnaw_pickle_item(id, ID_KEY)), error)))
        return false;
    int64_t span = gnaw_tensor_span(tensor), size = (int64_t)g_bytes_get_size(saved->storage);
    saved->offset = span ? saved->offset : 0;
    if (saved->offset < 0 || span > size || saved->offset > (size - span) / tensor->dtype->size)
        return gnaw_bad_input(error, "it reaches beyond its storage");
    tensor->data = (const char *)g_bytes_get_data(saved->storage, NULL) + saved->offset * tensor->dtype->size;
    return true;
}

static bool visit(Walk *walk, const Value *value, GError **error);

static bool visit_as(Walk *walk, const Value *key, int64_t index, const Value *value, GError **error) {
    size_t length = walk->name->len;
    const char *text = gnaw_pickle_text(key);
    if (length < GNAW_PT_MAX_NAME) {
        g_string_append(walk->name, length ? "." : "");
        if (*text)
            g_string_append_len(walk->name, text, (gssize)strnlen(text, GNAW_PT_MAX_NAME - length));
        else
            g_string_append_printf(walk->name, "%" PRId64,
                                   key && key->kind == GNAW_PICKLE_INT ? key->number : index);
    }
    bool visited = visit(walk, value, error);
    g_string_truncate(walk->name, length);
    return visited;
}

static bool visit_call(Walk *walk, const Value *call, GError **error) {
    const char *function = gnaw_pickle_text(call->of);
    if (g_str_has_prefix(function, "_rebuild_tensor") || g_str_equal(function, "_rebuild_qtensor")) {
        bool added = add_tensor(walk, call->args, g_str_equal(function, "_rebuild_tensor_v3"), error);
        if (!added && walk->name->len)
            g_prefix_error(error, "tensor %s: ", walk->name->str);
        return added;
    }
    if (g_str_has_prefix(function, "_rebuild_from_type")) { /* (function, class, args, state) */
        Value inner = {.kind = GNAW_PICKLE_CALL,
                       .of = gnaw_pickle_item(call->args, 0),
                       .args = gnaw_pickle_item(call->args, 2)};
        return visit(walk, &inner, error) && visit(walk, gnaw_pickle_item(call->args, 3), error);
    }
    if (!g_str_has_prefix(function, "_rebuild_parameter"))
        return visit(walk, call->args, error);
    guint place = walk->found->len;
    if (!visit(walk, gnaw_pickle_item(call->args, 0), error)) /* (data, requires_grad, ...) */
        return false;
    if (place < walk->found->len)
        ((GnawSavedTensor *)walk->found->pdata[place])->requires_grad =
            gnaw_pickle_item(call->args, 1)->number;
    return true;
}

static bool visit_parts(Walk *walk, const Value *value, GError **error) {
    bool fine = value->kind != GNAW_PICKLE_CALL || visit_call(walk, value, error);
    for (guint i = 0; fine && i < gnaw_pickle_length(value); i++)
        fine = visit_as(walk, NULL, i, gnaw_pickle_item(value, i), error);
    for (guint i = 0; fine && value->pairs && i < value->pairs->len; i += 2)
        fine = visit_as(walk, value->pairs->pdata[i], i / 2, value->pairs->pdata[i + 1], error);
    return fine && (!value->state || visit(walk, value->state, error));
}

static bool visit(Walk *walk, const Value *value, GError **error) {
    if (++walk->steps > GNAW_PICKLE_MAX_STEPS)
        return gnaw_bad_input(error, "it is over the limit of %d values", GNAW_PICKLE_MAX_STEPS);
    if (value->kind < GNAW_PICKLE_SEQUENCE || !g_hash_table_add(walk->entered, (gpointer)value))
        return true;
    if (++walk->depth > GNAW_PT_MAX_DEPTH)
        return gnaw_bad_input(error, "it is nested deeper than the limit of %d", GNAW_PT_MAX_DEPTH);
    bool visited = visit_parts(walk, value, error);
    walk->depth--;
    /* Visit an object only once: objects refer to each other, so there can be too many paths to one. */
    if (!value->state)
        g_hash_table_remove(walk->entered, value);
    return visited;
}

static GnawPickle *open_zip(Walk *walk, GError **error) {
    if (!gnaw_archive_has(walk->archive, "data.pkl")) {
        (void)gnaw_bad_input(error, "torch.save did not write this zip: it has no data.pkl");
        return NULL;
    }
    g_autoptr(GBytes) order = gnaw_archive_read(walk->archive, "byteorder", NULL);
    if (order && g_bytes_get_size(order) == strlen("big")) {
        (void)gnaw_bad_input(error, "it was written on a big-endian machine");
        return NULL;
    }
    g_autoptr(GBytes) data = gnaw_archive_read(walk->archive, "data.pkl", error);
    return data ? gnaw_pickle_parse(g_bytes_get_data(data, NULL), g_bytes_get_size(data), error) : NULL;
}

/* Splits the legacy format's data into storages: each is a count, then elements of the pickled dtype. */
static bool cut_storages(Walk *walk, const GnawPickle *pickle, const Value *keys, GBytes *bytes, size_t at,
                         GError **error) {
    g_autoptr(GHashTable) ids = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < pickle->values->len; i++) {
        const Value *value = pickle->values->pdata[i];
        const char *key = gnaw_pickle_text(gnaw_pickle_item(value->of, ID_KEY));
        if (value->kind == GNAW_PICKLE_PERSISTENT && strnlen(key, 64) < 64)
            g_hash_table_insert(ids, (gpointer)key, (gpointer)value->of);
    }
    for (guint i = 0; i < gnaw_pickle_length(keys); i++) {
        const char *key = gnaw_pickle_text(gnaw_pickle_item(keys, i));
        const char *type = gnaw_pickle_text(gnaw_pickle_item(g_hash_table_lookup(ids, key), ID_CLASS));
        const GnawDtype *dtype = gnaw_pt_storage_dtype(type);
        if (!dtype)
            return gnaw_bad_input(error, "gnaw does not know the type '%.64s'", type);
        uint64_t count, left = g_bytes_get_size(bytes) - at;
        if (left >= sizeof count)
            memcpy(&count, (const char *)g_bytes_get_data(bytes, NULL) + at, sizeof count);
        if (left < sizeof count || count > (left - sizeof count) / dtype->size)
            return gnaw_bad_input(error, "it is truncated");
        g_hash_table_insert(walk->storages, g_strdup(key),
                            g_bytes_new_from_bytes(bytes, at + sizeof count, count * dtype->size));
        at += sizeof count + count * dtype->size;
    }
    return true;
}

/* Five pickles (a magic number, a version, the machine, the object, the storages' keys), then the storages.
 */
static GnawPickle *open_older(Walk *walk, GBytes *bytes, GError **error) {
    g_autoptr(GPtrArray) pickles = g_ptr_array_new_with_free_func((GDestroyNotify)gnaw_pickle_free);
    size_t at = 0, size;
    const char *data = g_bytes_get_data(bytes, &size);
    GnawPickle *last = NULL;
    for (int i = 0; i < 5; i++) {
        if (!(last = gnaw_pickle_parse(data + at, size - at, error)))
            return NULL;
        g_ptr_array_add(pickles, last);
        at += last->size;
    }
    bool whole = cut_storages(walk, pickles->pdata[3], last->root, bytes, at, error);
    return whole ? g_ptr_array_steal_index(pickles, 3) : NULL;
}

bool gnaw_pt_recognises(GBytes *bytes) {
    static const char magic[] = "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";
    size_t size;
    const char *data = g_bytes_get_data(bytes, &size);
    return gnaw_archive_is_zip(bytes) ||
           (size > 0 && data[0] == '\x80' && memmem(data, MIN(size, 32), magic, sizeof magic - 1));
}

GPtrArray *gnaw_pt_parse(GBytes *bytes, GError **error) {
    g_autoptr(GnawArchive) archive = NULL;
    if (gnaw_archive_is_zip(bytes) && !(archive = gnaw_archive_open(bytes, error)))
        return NULL;
    g_autoptr(GHashTable) storages =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_bytes_unref);
    g_autoptr(GPtrArray) found = gnaw_saved_list_new();
    g_autoptr(GString) name = g_string_new("");
    g_autoptr(GHashTable) entered = g_hash_table_new(NULL, NULL);
    Walk walk = {.archive = archive, .storages = storages, .found = found, .name = name, .entered = entered};
    g_autoptr(GnawPickle) pickle = archive ? open_zip(&walk, error) : open_older(&walk, bytes, error);
    return pickle && visit(&walk, pickle->root, error) ? g_steal_pointer(&found) : NULL;
}
