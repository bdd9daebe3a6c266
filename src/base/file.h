/* File helpers. Writes are atomic: a file is never left half written. */
#pragma once

#include "base/error.h"

/* Maps a regular file read-only. Failing is GNAW_ERROR_INPUT, as is a file of more than `limit` bytes. */
GBytes *gnaw_file_map(const char *path, uint64_t limit, GError **error);

/* Writes beside `path`, then renames. With `durable`, the bytes survive a power cut once this returns. */
bool gnaw_file_write(const char *path, const void *data, size_t size, bool durable, GError **error);
bool gnaw_file_write_text(const char *path, const char *text, GError **error);
/* For what may hold a secret: only the user can read the file. It is not durable. */
bool gnaw_file_write_private(const char *path, const char *text, GError **error);

/* Adds to the end of a file, or makes it. This one is not atomic. */
bool gnaw_file_append(const char *path, const char *text, bool durable, GError **error);
/* Makes a file that exists durable. */
bool gnaw_file_sync(const char *path, GError **error);

typedef struct {
    const void *data;
    size_t size;
} GnawFilePart;

/* Like gnaw_file_write, for data that is in several buffers. */
bool gnaw_file_write_parts(const char *path, const GnawFilePart *parts, size_t n_parts, bool durable,
                           GError **error);

/* Makes the folder and its parents. */
bool gnaw_file_make_folder(const char *path, GError **error);
/* Makes the first free one of `stem`.1, `stem`.2 and so on. If it cannot, it gives NULL and sets errno. */
char *gnaw_file_make_numbered_folder(const char *stem);

/* Removes a file or a whole folder as far as it can, without following links. */
void gnaw_file_remove_tree(const char *path);
