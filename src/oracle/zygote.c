#include "oracle/zygote.h"

#include "base/file.h"
#include "base/process.h"
#include "oracle/machine.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

struct GnawZygote {
    GnawProcess *process; /* NULL for a fork of the shared one */
    GPid pid;             /* the root of its processes; 0 until such a fork has told it */
    int channel;
    char *folder, *log;
    GString *unread;
    GHashTable *children; /* job_dir -> GnawChild */
    GHashTable *released; /* the set of released children that may still be running */
    guint n_forks;
    GString *warm; /* the backends that it has warmed up, each between spaces */
    bool hides_gpus, headers[2], probes;
};

static void free_child(gpointer data) {
    GnawChild *child = data;
    gnaw_file_remove_tree(child->job_dir);
    g_free(child->job_dir);
    g_free(child);
}

/* `channel` gets gnaw's end of a new socket of this type. */
static GnawProcess *start_python(const GnawPython *python, const char *function, const char *log, int type,
                                 int *channel, GError **error) {
    int ends[2];
    if (socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends) != 0) {
        (void)gnaw_cannot_do(error, "connect to", python->executable);
        return NULL;
    }
    /* Garbage collection takes a fifth of the time of importing torch. Each child enables it again. */
    g_autofree char *code =
        g_strdup_printf(GNAW_PYTHON_PRELUDE "import gc; gc.disable(); gnaw.call.start('%s')", function);
    const char *argv[] = {python->executable, "-c", code, NULL};
    g_auto(GStrv) environment =
        g_environ_setenv(g_strdupv(python->environment), "PYTHONHASHSEED", "0", FALSE);
    GnawSpawn spawn = {.argv = argv, .environment = environment, .log = log, .fds = &ends[1], .n_fds = 1};
    GnawProcess *process = gnaw_process_start(&spawn, error);
    close(ends[1]);
    if (process)
        *channel = ends[0];
    else
        close(ends[0]);
    return process;
}

static GnawZygote *new_zygote(GnawProcess *process, int channel, const char *folder, const char *log) {
    GnawZygote zygote = {.process = process,
                         .pid = process ? gnaw_process_pid(process) : 0,
                         .channel = channel,
                         .folder = g_strdup(folder),
                         .log = g_strdup(log),
                         .unread = g_string_new(NULL),
                         .warm = g_string_new(process ? "" : " inductor "),
                         .hides_gpus = !process,
                         .children = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_child),
                         .released = g_hash_table_new(NULL, NULL)};
    return g_memdup2(&zygote, sizeof zygote);
}

GnawZygote *gnaw_zygote_start(const GnawPython *python, const char *function, const char *folder,
                              GError **error) {
    g_autofree char *log = g_build_filename(folder, "workers.log", NULL);
    int channel = -1;
    GnawProcess *process = start_python(python, function, log, SOCK_STREAM, &channel, error);
    return process ? new_zygote(process, channel, folder, log) : NULL;
}

GnawProcess *gnaw_zygote_share(const GnawPython *python, const char *log, int *socket, GError **error) {
    return start_python(python, "gnaw.worker.start:share", log, SOCK_SEQPACKET, socket, error);
}

static int shared = -1;

void gnaw_zygote_find_shared(void) {
    const char *number = g_getenv(GNAW_SHARED_ZYGOTE);
    if (number && fcntl(atoi(number), F_SETFD, FD_CLOEXEC) == 0)
        shared = atoi(number);
    g_unsetenv(GNAW_SHARED_ZYGOTE);
}

/* The request is the path of the log, and the fork's end of its channel. */
GnawZygote *gnaw_zygote_from_shared(const char *folder) {
    int ends[2];
    if (shared < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return NULL;
    g_autofree char *log = g_build_filename(folder, "workers.log", NULL);
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {0};
    struct msghdr request = {.msg_iov = &(struct iovec){log, strlen(log)},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    struct cmsghdr header = {
        .cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(control, &header, sizeof header);
    memcpy(control + CMSG_LEN(0), &ends[1], sizeof(int));
    bool is_sent = sendmsg(shared, &request, MSG_NOSIGNAL) > 0;
    close(ends[1]);
    if (!is_sent)
        close(ends[0]);
    return is_sent ? new_zygote(NULL, ends[0], folder, log) : NULL;
}

/* It kills its children when its channel ends, and then ends itself. */
static void end_fork(const GnawZygote *zygote) {
    char bytes[4096];
    shutdown(zygote->channel, SHUT_WR);
    while (poll(&(struct pollfd){zygote->channel, POLLIN, 0}, 1, 2000) > 0 &&
           read(zygote->channel, bytes, sizeof bytes) > 0)
        ;
}

void gnaw_zygote_free(GnawZygote *zygote) {
    if (zygote->process)
        gnaw_process_free(zygote->process);
    else
        end_fork(zygote);
    close(zygote->channel);
    g_hash_table_unref(zygote->children);
    g_hash_table_unref(zygote->released);
    g_string_free(zygote->unread, TRUE);
    g_string_free(zygote->warm, TRUE);
    g_free(zygote->folder);
    g_free(zygote->log);
    g_free(zygote);
}

/* A failed send means that the zygote has died, which gnaw_zygote_listen will report. */
static void send_request(GnawZygote *zygote, const char *key, const char *value) {
    g_autoptr(json_t) message = json_pack("{ss}", key, value);
    g_autofree char *text = gnaw_json_text(message);
    g_autofree char *line = g_strconcat(text, "\n", NULL);
    send(zygote->channel, line, strlen(line), MSG_NOSIGNAL);
}

void gnaw_zygote_warm(GnawZygote *zygote, const char *backend, bool for_gpus) {
    g_autofree char *word = g_strdup_printf(" %s ", backend);
    /* Inductor's warm-up covers the stages before it. */
    if (strstr(zygote->warm->str, word) ||
        (g_str_equal(backend, "aot_eager") && strstr(zygote->warm->str, " inductor ")))
        return;
    zygote->hides_gpus = zygote->warm->len ? zygote->hides_gpus : !for_gpus;
    send_request(zygote, zygote->hides_gpus ? "warm" : "warm_for_gpus", backend);
    g_string_append(zygote->warm, word);
}

bool gnaw_zygote_hides_gpus(const GnawZygote *zygote) {
    return zygote->hides_gpus;
}

bool gnaw_zygote_has_dying_child(const GnawZygote *zygote) {
    return g_hash_table_size(zygote->released) > 0;
}

void gnaw_zygote_build_headers(GnawZygote *zygote, bool in_background) {
    if (!zygote->headers[in_background])
        send_request(zygote, "headers", in_background ? "meanwhile" : "now");
    zygote->headers[in_background] = true;
}

void gnaw_zygote_build_probes(GnawZygote *zygote) {
    if (!zygote->probes)
        send_request(zygote, "probes", "meanwhile");
    zygote->probes = true;
}

GnawChild *gnaw_zygote_fork(GnawZygote *zygote, const json_t *request, GError **error) {
    g_autofree char *job_dir = g_strdup_printf("%s/job-%u", zygote->folder, zygote->n_forks++);
    g_autofree char *path = g_build_filename(job_dir, "request.json", NULL);
    g_autofree char *text = gnaw_json_text(request);
    if (!gnaw_file_make_folder(job_dir, error) || !gnaw_file_write_private(path, text, error))
        return NULL;
    GnawChild *child = g_new0(GnawChild, 1);
    child->job_dir = g_steal_pointer(&job_dir);
    g_hash_table_insert(zygote->children, child->job_dir, child);
    send_request(zygote, "job_dir", child->job_dir);
    return child;
}

void gnaw_zygote_release(GnawZygote *zygote, GnawChild *child) {
    if (child->pid)
        kill(-child->pid, SIGKILL);
    if (child->ended) {
        g_hash_table_remove(zygote->released, child);
        g_hash_table_remove(zygote->children, child->job_dir);
    } else {
        g_hash_table_add(zygote->released, child);
    }
}

static void handle_event(GnawZygote *zygote, const json_t *event) {
    const char *job_dir = gnaw_json_get_string(event, "job_dir");
    GnawChild *child = job_dir ? g_hash_table_lookup(zygote->children, job_dir) : NULL;
    if (!job_dir)
        zygote->pid = (GPid)gnaw_json_get_int(event, "pid");
    if (!child)
        return;
    child->ended = json_object_get(event, "status");
    child->status = (int)gnaw_json_get_int(event, "status");
    child->pid = child->ended ? child->pid : (GPid)gnaw_json_get_int(event, "pid");
    if (g_hash_table_contains(zygote->released, child))
        gnaw_zygote_release(zygote, child);
}

bool gnaw_zygote_listen(GnawZygote *zygote, GError **error) {
    char bytes[4096];
    if (poll(&(struct pollfd){zygote->channel, POLLIN, 0}, 1, 50) <= 0)
        return gnaw_process_go_on(error);
    ssize_t size = read(zygote->channel, bytes, sizeof bytes);
    if (size <= 0) {
        int status = 0;
        if (zygote->process ? !gnaw_process_wait(zygote->process, &status, error)
                            : !gnaw_process_go_on(error))
            return false;
        g_autofree char *how = zygote->process ? gnaw_process_describe(status) : g_strdup("an error");
        g_autofree char *tail = gnaw_python_log_tail(zygote->log);
        return gnaw_cannot(error, "the Python that runs gnaw's queries ended with %s:\n%s", how, tail);
    }
    g_string_append_len(zygote->unread, bytes, size);
    for (const char *end; (end = strchr(zygote->unread->str, '\n'));) {
        g_autoptr(json_t) event = gnaw_json_parse(zygote->unread->str, end - zygote->unread->str, NULL);
        g_string_erase(zygote->unread, 0, end + 1 - zygote->unread->str);
        handle_event(zygote, event);
    }
    return gnaw_process_go_on(error);
}

uint64_t gnaw_zygote_memory(const GnawZygote *zygote) {
    return zygote->pid ? gnaw_machine_memory_in_use(zygote->pid) : 0;
}
