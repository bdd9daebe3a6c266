#include "tensor/archive.h"

#include "base/process.h"

#include <zip.h>

typedef struct {
    zip_uint64_t index;
    GBytes *bytes; /* once read */
} Entry;

struct GnawArchive {
    GBytes *file;
    zip_t *zip;
    zip_source_t *source; /* owned by `zip` */
    GPtrArray *names;     /* likewise */
    GHashTable *entries;  /* name to Entry */
    uint64_t allowance;   /* bytes that may still be read; it bounds zip bombs and entries that overlap */
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(zip_file_t, zip_fclose)

bool gnaw_archive_is_zip(GBytes *bytes) {
    return g_bytes_get_size(bytes) >= 4 && memcmp(g_bytes_get_data(bytes, NULL), "PK\3\4", 4) == 0;
}

static void free_entry(gpointer entry) {
    g_bytes_unref(((Entry *)entry)->bytes);
    g_free(entry);
}

static void list_entries(GnawArchive *archive, bool in_folder) {
    for (zip_int64_t index = 0; index < zip_get_num_entries(archive->zip, 0); index++) {
        const char *path = zip_get_name(archive->zip, index, ZIP_FL_ENC_RAW);
        char *name = path && in_folder ? strchr(path, '/') : (char *)path;
        if (!name || gnaw_archive_has(archive, name += in_folder))
            continue;
        g_ptr_array_add(archive->names, name);
        g_hash_table_insert(archive->entries, name, g_memdup2(&(Entry){index, NULL}, sizeof(Entry)));
    }
    g_ptr_array_add(archive->names, NULL);
}

static GnawArchive *open_zip(GBytes *bytes, bool in_folder, GError **error) {
    zip_error_t cause;
    zip_error_init(&cause);
    size_t size = g_bytes_get_size(bytes);
    zip_source_t *source = zip_source_buffer_create(g_bytes_get_data(bytes, NULL), size, 0, &cause);
    zip_t *zip = source ? zip_open_from_source(source, ZIP_RDONLY, &cause) : NULL;
    if (!zip) {
        (void)gnaw_bad_input(error, "the zip is truncated or damaged (%s)", zip_error_strerror(&cause));
        zip_source_free(source);
        zip_error_fini(&cause);
        return NULL;
    }
    GnawArchive *archive = g_new(GnawArchive, 1);
    *archive = (GnawArchive){
        .file = g_bytes_ref(bytes),
        .zip = zip,
        .source = source,
        .names = g_ptr_array_new(),
        .entries = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_entry),
        .allowance = (uint64_t)size * GNAW_ARCHIVE_MAX_INFLATION,
    };
    list_entries(archive, in_folder);
    return archive;
}

GnawArchive *gnaw_archive_open(GBytes *bytes, GError **error) {
    return open_zip(bytes, true, error);
}

GnawArchive *gnaw_archive_open_flat(GBytes *bytes, GError **error) {
    return open_zip(bytes, false, error);
}

void gnaw_archive_free(GnawArchive *archive) {
    g_hash_table_unref(archive->entries);
    g_ptr_array_unref(archive->names);
    zip_discard(archive->zip);
    g_bytes_unref(archive->file);
    g_free(archive);
}

const char *const *gnaw_archive_names(const GnawArchive *archive) {
    return (const char *const *)archive->names->pdata;
}

bool gnaw_archive_has(const GnawArchive *archive, const char *name) {
    return g_hash_table_contains(archive->entries, name);
}

/* Reads to the end of the entry, which is when libzip verifies its checksum. */
static bool reaches_end(zip_file_t *file) {
    char block[1 << 15];
    zip_int64_t got;
    while ((got = zip_fread(file, block, sizeof block)) > 0 && gnaw_process_go_on(NULL)) {
    }
    return got == 0;
}

/* libzip does not expose an entry's offset, so read one byte and ask for the position of the source. */
static GBytes *slice(GnawArchive *archive, zip_file_t *file, const zip_stat_t *entry) {
    char first;
    if (zip_fread(file, &first, 1) != 1)
        return NULL;
    uint64_t start = zip_source_tell(archive->source) - 1, size = g_bytes_get_size(archive->file);
    /* torch.save can be told to leave checksums at zero. */
    if (start > size || entry->size > size - start || (entry->crc != 0 && !reaches_end(file)))
        return NULL;
    return g_bytes_new_from_bytes(archive->file, start, entry->size);
}

static GBytes *inflate(zip_file_t *file, const zip_stat_t *entry) {
    enum { PIECE = 1 << 24 };
    g_autofree char *data = g_try_malloc(entry->size);
    for (uint64_t done = 0; data && done < entry->size; done += PIECE) {
        zip_int64_t size = (zip_int64_t)MIN(PIECE, entry->size - done);
        if (zip_fread(file, data + done, size) != size || !gnaw_process_go_on(NULL))
            return NULL;
    }
    char extra;
    return data && zip_fread(file, &extra, 1) == 0 ? g_bytes_new_take(g_steal_pointer(&data), entry->size)
                                                   : NULL;
}

static bool read_entry(GnawArchive *archive, const char *name, Entry *entry, GError **error) {
    zip_stat_t status;
    g_autoptr(zip_file_t) file = zip_fopen_index(archive->zip, entry->index, 0);
    if (!file || zip_stat_index(archive->zip, entry->index, 0, &status) != 0)
        return gnaw_bad_input(error, "cannot read %s: %s", name, zip_strerror(archive->zip));
    if (status.size > archive->allowance)
        return gnaw_bad_input(error, "%s takes the zip over the limit of %d times its size", name,
                              GNAW_ARCHIVE_MAX_INFLATION);
    archive->allowance -= status.size;
    if (status.size == 0)
        entry->bytes = g_bytes_new_static("", 0);
    else
        entry->bytes =
            status.comp_method == ZIP_CM_STORE ? slice(archive, file, &status) : inflate(file, &status);
    return entry->bytes || (gnaw_process_go_on(error) &&
                            gnaw_bad_input(error, "%s is corrupt: its size or checksum is wrong", name));
}

GBytes *gnaw_archive_read(GnawArchive *archive, const char *name, GError **error) {
    Entry *entry = g_hash_table_lookup(archive->entries, name);
    bool read = entry ? entry->bytes || read_entry(archive, name, entry, error)
                      : gnaw_bad_input(error, "the zip lacks %s", name);
    return read ? g_bytes_ref(entry->bytes) : NULL;
}
