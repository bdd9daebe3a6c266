/* The zips that PyTorch writes, in which all entries lie in one folder of any name, and those of NumPy. */
#pragma once

#include "base/error.h"

typedef struct GnawArchive GnawArchive;

/* Compressed entries may inflate to this many times the file's size, all together. Deflate itself reaches
 * 1,032, on zeros. */
enum { GNAW_ARCHIVE_MAX_INFLATION = 1100 };

/* Whether the bytes start as a zip does. */
bool gnaw_archive_is_zip(GBytes *bytes);

/* All errors but an interrupt are GNAW_ERROR_INPUT. */
GnawArchive *gnaw_archive_open(GBytes *bytes, GError **error);
/* For a zip without that one folder, whose entries keep their whole names. */
GnawArchive *gnaw_archive_open_flat(GBytes *bytes, GError **error);
void gnaw_archive_free(GnawArchive *archive);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GnawArchive, gnaw_archive_free)

/* The entries' names below that folder, in order and ended by NULL. The archive owns them. */
const char *const *gnaw_archive_names(const GnawArchive *archive);
bool gnaw_archive_has(const GnawArchive *archive, const char *name);

/* Reads an entry, and verifies its checksum if it has one. An uncompressed entry is not copied. */
GBytes *gnaw_archive_read(GnawArchive *archive, const char *name, GError **error);

typedef struct {
    const char *name;
    const void *data;
    size_t size;
} GnawArchiveEntry;

/* Writes a few entries without compression, whole or not at all. If the first is "data/0", its bytes lie at
 * offset 64, aligned for torch.load(mmap=True). */
bool gnaw_archive_write(const char *path, const GnawArchiveEntry *entries, size_t n_entries, GError **error);
