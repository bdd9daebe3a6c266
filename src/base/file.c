#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

GBytes *gnaw_file_map(const char *path, uint64_t limit, GError **error) {
    struct stat status;
    const char *problem = NULL;
    if (stat(path, &status) != 0)
        problem = g_strerror(errno);
    else if (!S_ISREG(status.st_mode))
        problem = "not a regular file";
    if (problem) {
        g_set_error(error, GNAW_ERROR, GNAW_ERROR_INPUT, "cannot read %s: %s", path, problem);
        return NULL;
    }
    if ((uint64_t)status.st_size > limit) {
        g_set_error(error, GNAW_ERROR, GNAW_ERROR_INPUT, "%s has %jd bytes, over the limit of %ju", path,
                    (intmax_t)status.st_size, (uintmax_t)limit);
        return NULL;
    }
    g_autoptr(GError) cause = NULL;
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, &cause);
    if (!file) {
        g_set_error_literal(error, GNAW_ERROR, GNAW_ERROR_INPUT, cause->message);
        return NULL;
    }
    return g_mapped_file_get_bytes(file);
}

static bool write_all(int fd, const char *data, size_t size) {
    while (size > 0) {
        ssize_t written = write(fd, data, size);
        if (written < 0 && errno != EINTR)
            return false;
        data += MAX(written, 0);
        size -= MAX(written, 0);
    }
    return true;
}

static bool write_whole(const char *path, const GnawFilePart *parts, size_t n_parts, bool durable, int mode,
                        GError **error) {
    g_autofree char *partial = g_strconcat(path, ".partial-XXXXXX", NULL);
    int fd = g_mkstemp_full(partial, O_WRONLY | O_CLOEXEC, mode);
    if (fd < 0)
        return gnaw_cannot_do(error, "write", path);
    bool whole = true;
    for (size_t i = 0; whole && i < n_parts; i++)
        whole = write_all(fd, parts[i].data, parts[i].size);
    whole = whole && (!durable || fsync(fd) == 0);
    whole = close(fd) == 0 && whole && rename(partial, path) == 0;
    if (!whole) {
        (void)gnaw_cannot_do(error, "write", path);
        unlink(partial);
    }
    return whole;
}

bool gnaw_file_write_parts(const char *path, const GnawFilePart *parts, size_t n_parts, bool durable,
                           GError **error) {
    return write_whole(path, parts, n_parts, durable, 0666, error);
}

bool gnaw_file_write(const char *path, const void *data, size_t size, bool durable, GError **error) {
    return gnaw_file_write_parts(path, &(GnawFilePart){data, size}, 1, durable, error);
}

bool gnaw_file_write_private(const char *path, const char *text, GError **error) {
    return write_whole(path, &(GnawFilePart){text, strlen(text)}, 1, false, 0600, error);
}

static bool add_to(const char *path, int flags, const char *text, bool durable, GError **error) {
    int fd = open(path, flags | O_CLOEXEC, 0666);
    bool done = (fd >= 0 && write_all(fd, text, strlen(text)) && (!durable || fsync(fd) == 0)) ||
                gnaw_cannot_do(error, "write", path);
    if (fd >= 0)
        close(fd);
    return done;
}

bool gnaw_file_append(const char *path, const char *text, bool durable, GError **error) {
    return add_to(path, O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW, text, durable, error);
}

bool gnaw_file_sync(const char *path, GError **error) {
    return add_to(path, O_RDONLY, "", true, error);
}

bool gnaw_file_write_text(const char *path, const char *text, GError **error) {
    return gnaw_file_write(path, text, strlen(text), true, error);
}

bool gnaw_file_make_folder(const char *path, GError **error) {
    return g_mkdir_with_parents(path, 0777) == 0 || gnaw_cannot_do(error, "make the folder", path);
}

char *gnaw_file_make_numbered_folder(const char *stem) {
    for (int number = 1;; number++) {
        g_autofree char *path = g_strdup_printf("%s.%d", stem, number);
        if (mkdir(path, 0777) == 0)
            return g_steal_pointer(&path);
        if (errno != EEXIST)
            return NULL;
    }
}

static int remove_entry(const char *path, G_GNUC_UNUSED const struct stat *status, G_GNUC_UNUSED int type,
                        G_GNUC_UNUSED struct FTW *place) {
    remove(path);
    return 0;
}

void gnaw_file_remove_tree(const char *path) {
    nftw(path, remove_entry, 32, FTW_DEPTH | FTW_PHYS);
}
