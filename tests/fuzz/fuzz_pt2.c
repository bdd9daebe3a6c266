/* The input is an object of entries, which is zipped here: fuzz_pt tries the zip itself. An entry that is a
 * string holds base64, and any other is JSON. */
#include "fuzz.h"

#include "pt2/pt2.h"

#include <zip.h>

static void add_entry(zip_t *zip, const char *name, const json_t *entry, GPtrArray *contents) {
    g_autofree char *path = g_strconcat("model/", name, NULL);
    gsize size = 0;
    void *data = json_is_string(entry) ? (void *)g_base64_decode(json_string_value(entry), &size)
                                       : gnaw_json_text(entry);
    g_ptr_array_add(contents, data);
    zip_source_t *source = zip_source_buffer(zip, data, json_is_string(entry) ? size : strlen(data), false);
    zip_int64_t index = zip_file_add(zip, path, source, 0);
    if (index < 0)
        zip_source_free(source);
    else
        zip_set_file_compression(zip, index, ZIP_CM_STORE, 0);
}

static GBytes *zip_entries(json_t *entries) {
    zip_source_t *file = zip_source_buffer_create(NULL, 0, false, NULL);
    zip_source_keep(file);
    zip_t *zip = zip_open_from_source(file, ZIP_TRUNCATE, NULL);
    g_autoptr(GPtrArray) contents = g_ptr_array_new_with_free_func(g_free);
    const char *name;
    json_t *entry;
    json_object_foreach (entries, name, entry)
        add_entry(zip, name, entry, contents);
    g_assert_cmpint(zip_close(zip), ==, 0);
    GByteArray *bytes = g_byte_array_new();
    guint8 block[1 << 14];
    zip_source_open(file);
    for (zip_int64_t got; (got = zip_source_read(file, block, sizeof block)) > 0;)
        g_byte_array_append(bytes, block, got);
    zip_source_free(file);
    return g_byte_array_free_to_bytes(bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_autoptr(json_t) entries = json_loadb((const char *)data, size, 0, NULL);
    if (json_object_size(entries) == 0)
        return 0;
    g_autoptr(GBytes) bytes = zip_entries(entries);
    g_autoptr(GError) error = NULL;
    g_autoptr(GnawCase) kase = gnaw_pt2_parse(bytes, NULL, &error);
    fuzz_check_outcome(kase, error);
    fuzz_use_case(kase);
    return 0;
}
