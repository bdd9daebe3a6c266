#include "session/lock.h"

#include "base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SILENT_SECONDS = 10 }; /* a holder that has not touched the file for this long counts as dead */

struct GnawLock {
    int folder, file;
    GThread *toucher;
    GAsyncQueue *stop;
};

static gpointer keep_touching(gpointer data) {
    GnawLock *lock = data;
    while (!g_async_queue_timeout_pop(lock->stop, G_USEC_PER_SEC))
        futimens(lock->file, NULL);
    return NULL;
}

typedef struct {
    char text[300]; /* "host pid" */
    struct timespec touched;
} Holder;

/* Opening the file makes NFS ask its server again. */
static Holder read_holder(int folder) {
    Holder holder = {0};
    struct stat status;
    int file = openat(folder, GNAW_LOCK_FILE, O_RDONLY | O_CLOEXEC);
    if (file >= 0 && read(file, holder.text, sizeof holder.text - 1) >= 0 && fstat(file, &status) == 0)
        holder.touched = status.st_mtim;
    if (file >= 0)
        close(file);
    return holder;
}

static bool holder_lives(int folder, bool has_flock) {
    Holder first = read_holder(folder);
    g_autofree char *here = g_strconcat(g_get_host_name(), " ", NULL);
    if (!strchr(first.text, '\n') && has_flock) /* it was killed while it wrote this */
        return false;
    if (g_str_has_prefix(first.text, here) &&
        (has_flock ||
         (kill((pid_t)g_ascii_strtoll(first.text + strlen(here), NULL, 10), 0) != 0 && errno == ESRCH)))
        return false;
    for (double end = gnaw_now() + SILENT_SECONDS; gnaw_now() < end; g_usleep(G_USEC_PER_SEC / 5)) {
        Holder now = read_holder(folder);
        if (memcmp(&now.touched, &first.touched, sizeof now.touched) != 0 || !gnaw_process_go_on(NULL))
            return *now.text;
    }
    return false;
}

static int create_file(int folder) {
    return openat(folder, GNAW_LOCK_FILE, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
}

static bool take(GnawLock *lock, const char *folder, const char *typed, GError **error) {
    if ((lock->folder = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return gnaw_cannot_do(error, "open", typed);
    bool has_flock = flock(lock->folder, LOCK_EX | LOCK_NB) == 0,
         is_held = !has_flock && errno == EWOULDBLOCK;
    if (!is_held && (lock->file = create_file(lock->folder)) < 0 && errno == EEXIST &&
        !(is_held = holder_lives(lock->folder, has_flock))) {
        unlinkat(lock->folder, GNAW_LOCK_FILE, 0);
        is_held = (lock->file = create_file(lock->folder)) < 0 && errno == EEXIST;
    }
    if (is_held)
        return gnaw_bad_input(
            error, "another gnaw is working in %s: wait for it, or name another folder with -o", typed);
    g_autofree char *text = g_strdup_printf("%s %d\n", g_get_host_name(), getpid());
    if (lock->file < 0 || write(lock->file, text, strlen(text)) < 0 || fsync(lock->file) != 0)
        return gnaw_cannot_do(error, "write in", folder);
    lock->toucher = g_thread_new("lock", keep_touching, lock);
    return true;
}

GnawLock *gnaw_lock_take(const char *folder, const char *typed, GError **error) {
    GnawLock *lock = g_new(GnawLock, 1);
    *lock = (GnawLock){.folder = -1, .file = -1, .stop = g_async_queue_new()};
    if (!take(lock, folder, typed, error))
        g_clear_pointer(&lock, gnaw_lock_free);
    return lock;
}

void gnaw_lock_free(GnawLock *lock) {
    g_async_queue_push(lock->stop, lock);
    g_clear_pointer(&lock->toucher, g_thread_join);
    g_async_queue_unref(lock->stop);
    /* Close first: NFS renames a file that is removed while it is open, instead of deleting it. */
    if (lock->file >= 0 && close(lock->file) == 0)
        unlinkat(lock->folder, GNAW_LOCK_FILE, 0);
    if (lock->folder >= 0)
        close(lock->folder);
    g_free(lock);
}

int gnaw_lock_folder(const GnawLock *lock) {
    return lock->folder;
}
