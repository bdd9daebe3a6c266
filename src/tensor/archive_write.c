/* libzip would copy each entry through a buffer of 8 KiB, and sum it with zlib's slower CRC. All
 * sizes and offsets go into ZIP64's fields, so that one layout serves every size. */
#include "tensor/archive.h"

#include "base/file.h"

#include <libdeflate.h>

enum { ZIP64 = 45, NEW_YEAR_1980 = 1 << 5 | 1 };

#define FOLDER "tensor_/"
G_STATIC_ASSERT(30 + sizeof FOLDER "data/0" - 1 + 20 == 64);

static void put(GString *bytes, int size, uint64_t number) {
    number = GUINT64_TO_LE(number);
    g_string_append_len(bytes, (const char *)&number, size);
}

/* The fields that an entry's own header shares with its record in the directory. */
static void put_shared(GString *bytes, const GnawArchiveEntry *entry, uint32_t crc, int extra_numbers) {
    put(bytes, 2, ZIP64);
    put(bytes, 6, 0); /* no flags, no compression, midnight */
    put(bytes, 2, NEW_YEAR_1980);
    put(bytes, 4, crc);
    put(bytes, 8, UINT64_MAX); /* both sizes */
    put(bytes, 2, strlen(FOLDER) + strlen(entry->name));
    put(bytes, 2, 4 + 8 * extra_numbers);
}

static void put_name_and_sizes(GString *bytes, const GnawArchiveEntry *entry, int extra_numbers) {
    g_string_append_printf(bytes, FOLDER "%s", entry->name);
    put(bytes, 2, 1); /* ZIP64's extra field */
    put(bytes, 2, 8 * (uint64_t)extra_numbers);
    put(bytes, 8, entry->size);
    put(bytes, 8, entry->size);
}

static void put_header(GString *bytes, const GnawArchiveEntry *entry, uint32_t crc) {
    g_string_append(bytes, "PK\3\4");
    put_shared(bytes, entry, crc, 2);
    put_name_and_sizes(bytes, entry, 2);
}

static void put_record(GString *directory, const GnawArchiveEntry *entry, uint32_t crc, uint64_t offset) {
    g_string_append(directory, "PK\1\2");
    put(directory, 2, ZIP64);
    put_shared(directory, entry, crc, 3);
    put(directory, 6, 0); /* no comment, the first disk, binary */
    put(directory, 4, 0); /* no attributes */
    put(directory, 4, UINT32_MAX);
    put_name_and_sizes(directory, entry, 3);
    put(directory, 8, offset);
}

static void put_end(GString *directory, size_t n_entries, uint64_t offset) {
    uint64_t size = directory->len;
    g_string_append(directory, "PK\6\6");
    put(directory, 8, 44); /* the bytes that follow in this record */
    put(directory, 2, ZIP64);
    put(directory, 2, ZIP64);
    put(directory, 8, 0); /* the disks of this record and of the directory */
    put(directory, 8, n_entries);
    put(directory, 8, n_entries);
    put(directory, 8, size);
    put(directory, 8, offset);

    g_string_append(directory, "PK\6\7");
    put(directory, 4, 0);
    put(directory, 8, offset + size);
    put(directory, 4, 1); /* disks */

    g_string_append(directory, "PK\5\6");
    put(directory, 4, 0);
    put(directory, 2, n_entries);
    put(directory, 2, n_entries);
    put(directory, 4, size);
    put(directory, 4, MIN(offset, UINT32_MAX));
    put(directory, 2, 0); /* no comment */
}

bool gnaw_archive_write(const char *path, const GnawArchiveEntry *entries, size_t n_entries, GError **error) {
    g_autoptr(GPtrArray) headers = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GString) directory = g_string_new(NULL);
    g_autofree GnawFilePart *parts = g_new(GnawFilePart, 2 * n_entries + 1);
    uint64_t offset = 0;
    for (size_t i = 0; i < n_entries; i++) {
        uint32_t crc = libdeflate_crc32(0, entries[i].data, entries[i].size);
        GString *header = g_string_new(NULL);
        put_header(header, &entries[i], crc);
        put_record(directory, &entries[i], crc, offset);
        parts[2 * i] = (GnawFilePart){header->str, header->len};
        parts[2 * i + 1] = (GnawFilePart){entries[i].data, entries[i].size};
        offset += header->len + entries[i].size;
        g_ptr_array_add(headers, g_string_free(header, FALSE));
    }
    put_end(directory, n_entries, offset);
    parts[2 * n_entries] = (GnawFilePart){directory->str, directory->len};
    return gnaw_file_write_parts(path, parts, 2 * n_entries + 1, false, error);
}
