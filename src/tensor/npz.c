#include "tensor/npz.h"

#include "tensor/archive.h"
#include "tensor/npy.h"

#define SUFFIX ".npy"

/* Goes by the name of the first entry, so that a truncated file is recognised too. */
bool gnaw_npz_recognises(GBytes *bytes) {
    enum { NAME_LENGTH_AT = 26, NAME_AT = 30 };
    size_t size;
    const char *data = g_bytes_get_data(bytes, &size);
    if (!gnaw_archive_is_zip(bytes) || size < NAME_AT)
        return size >= 4 && memcmp(data, "PK\5\6", 4) == 0; /* a zip without entries */
    uint16_t length;
    memcpy(&length, data + NAME_LENGTH_AT, sizeof length);
    g_autofree char *name = g_strndup(data + NAME_AT, MIN(length, size - NAME_AT));
    return g_str_has_suffix(name, SUFFIX);
}

static bool read_entry(GnawArchive *archive, const char *entry, GPtrArray *tensors, GPtrArray *values,
                       GError **error) {
    g_autoptr(GBytes) bytes = gnaw_archive_read(archive, entry, error);
    if (!bytes)
        return false;
    g_autofree char *name = g_utf8_make_valid(
        entry, (gssize)(strlen(entry) - (g_str_has_suffix(entry, SUFFIX) ? strlen(SUFFIX) : 0)));
    if (!gnaw_npy_recognises(bytes) || gnaw_npy_lacks_numbers(bytes)) {
        gnaw_saved_add_value(values, (GnawSavedValue){name, GNAW_SAVED_UNREAD, "not an array of numbers", 0});
        return true;
    }
    GPtrArray *one = gnaw_npy_parse(bytes, NULL, error);
    if (!one) {
        g_prefix_error(error, "array %s: ", name);
        return false;
    }
    GnawSavedTensor *saved = one->pdata[0];
    g_free(saved->name);
    saved->name = g_steal_pointer(&name);
    g_ptr_array_extend_and_steal(tensors, one);
    return true;
}

GPtrArray *gnaw_npz_parse(GBytes *bytes, GPtrArray *values, GError **error) {
    g_autoptr(GnawArchive) archive = gnaw_archive_open_flat(bytes, error);
    if (!archive)
        return NULL;
    g_autoptr(GPtrArray) tensors = gnaw_saved_list_new();
    for (const char *const *entry = gnaw_archive_names(archive); *entry; entry++)
        if (!read_entry(archive, *entry, tensors, values, error))
            return NULL;
    return g_steal_pointer(&tensors);
}
