/* The two formats that hold a pickle and its storages. */
#include "tensor/pt_walk.h"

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
    {"QUInt4x2Storage", "uint8"},
    {"QUInt2x4Storage", "uint8"},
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

static GnawPickle *open_zip(GnawPtWalk *walk, GError **error) {
    if (!gnaw_archive_has(walk->archive, "data.pkl")) {
        (void)gnaw_bad_input(error, "torch.save did not write this zip: it has no data.pkl");
        return NULL;
    }
    g_autoptr(GBytes) order = gnaw_archive_read(walk->archive, "byteorder", NULL);
    if (order && g_bytes_get_size(order) == strlen("big")) {
        (void)gnaw_bad_input(error, "it was written on a big-endian machine");
        return NULL;
    }
    if (gnaw_archive_has(walk->archive, "constants.pkl"))
        gnaw_saved_add_value(
            walk->values, (GnawSavedValue){"code", GNAW_SAVED_UNREAD, "TorchScript, and its constants", 0});
    /* The archive keeps these bytes, which the pickle points into. */
    g_autoptr(GBytes) data = gnaw_archive_read(walk->archive, "data.pkl", error);
    return data ? gnaw_pickle_parse(g_bytes_get_data(data, NULL), g_bytes_get_size(data), error) : NULL;
}

/* Splits the legacy format's data into storages: each is a count, then elements of the pickled dtype. */
static bool cut_storages(GnawPtWalk *walk, const GnawPickle *pickle, const Value *keys, GBytes *bytes,
                         size_t at, GError **error) {
    g_autoptr(GHashTable) ids = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < pickle->values->len; i++) {
        const Value *value = pickle->values->pdata[i];
        const char *key = gnaw_pickle_text(gnaw_pickle_item(value->of, GNAW_PT_ID_KEY));
        if (value->kind == GNAW_PICKLE_PERSISTENT && strnlen(key, 64) < 64)
            g_hash_table_insert(ids, (gpointer)key, (gpointer)value->of);
    }
    for (guint i = 0; i < gnaw_pickle_length(keys); i++) {
        const char *key = gnaw_pickle_text(gnaw_pickle_item(keys, i));
        const char *type =
            gnaw_pickle_text(gnaw_pickle_item(g_hash_table_lookup(ids, key), GNAW_PT_ID_CLASS));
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
static GnawPickle *open_older(GnawPtWalk *walk, GBytes *bytes, GError **error) {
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

GPtrArray *gnaw_pt_parse(GBytes *bytes, GPtrArray *values, GError **error) {
    g_autoptr(GnawArchive) archive = NULL;
    if (gnaw_archive_is_zip(bytes) && !(archive = gnaw_archive_open(bytes, error)))
        return NULL;
    g_autoptr(GHashTable) storages =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_bytes_unref);
    g_autoptr(GPtrArray) found = gnaw_saved_list_new();
    g_autoptr(GString) name = g_string_new("");
    g_autoptr(GHashTable) entered = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GHashTable) copies = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_bytes_unref);
    GnawPtWalk walk = {.archive = archive,
                       .storages = storages,
                       .found = found,
                       .values = values,
                       .name = name,
                       .entered = entered,
                       .copies = copies};
    g_autoptr(GnawPickle) pickle = archive ? open_zip(&walk, error) : open_older(&walk, bytes, error);
    return pickle && gnaw_pt_visit(&walk, pickle->root, error) ? g_steal_pointer(&found) : NULL;
}
