/* Running reductions as Ray tasks. python/gnaw/cluster/driver.py is the other end, and describes the lines.
 */
#include "base/process.h"
#include "oracle/workers.h"
#include "triage/runner.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

/* Of one input's files, which pass through memory on their way to a node. */
#define MOST_BYTES (INT64_C(8) << 30)

typedef struct {
    GnawRunner base;
    GnawProcess *driver;
    int channel;
    char *log;
    GString *unread;
    GHashTable *running; /* folder -> GnawTask */
    guint jobs;
    int64_t cores, gpus; /* of the cluster; `gpus` is the most that one node has */
} Cluster;

/* No task waits in Ray's queue, so each starts with all the bugs that are known by then. */
static bool has_room(const GnawRunner *runner, G_GNUC_UNUSED const GnawInput *input) {
    const Cluster *cluster = (const Cluster *)runner;
    return cluster->cores &&
           g_hash_table_size(cluster->running) < (cluster->jobs ? cluster->jobs : cluster->cores);
}

/* A failed send means that the driver has died, which poll_tasks will report. */
static bool start(GnawRunner *runner, GnawTask *task, G_GNUC_UNUSED GError **error) {
    Cluster *cluster = (Cluster *)runner;
    /* A task that asks for more GPUs than any node has would wait for ever. Without them it says what it
     * lacks. */
    g_autoptr(json_t) order =
        json_pack("{sssssososososfsisIsI}", "not_for_queries", GNAW_NOT_FOR_QUERIES, "folder", task->folder,
                  "input", gnaw_json_string(task->input->path), "words", gnaw_json_words(task->words),
                  "known", gnaw_json_words(task->known), "is_program", json_boolean(task->input->is_program),
                  "limit", task->limit, "grace", GNAW_TASK_GRACE, "gpus",
                  (json_int_t)MIN(task->input->n_gpus, cluster->gpus), "most_bytes", (json_int_t)MOST_BYTES);
    g_autofree char *text = gnaw_json_text(order);
    g_autofree char *line = g_strconcat(text, "\n", NULL);
    send(cluster->channel, line, strlen(line), MSG_NOSIGNAL);
    g_hash_table_insert(cluster->running, task->folder, task);
    return true;
}

static bool take_line(Cluster *cluster, const json_t *line, GPtrArray *ended, GError **error) {
    const char *folder = gnaw_json_get_string(line, "folder");
    GnawTask *task = folder ? g_hash_table_lookup(cluster->running, folder) : NULL;
    if (task) {
        g_hash_table_remove(cluster->running, folder);
        task->status = (int)gnaw_json_get_int(line, "status");
        task->problem = gnaw_json_get_bool(line, "late") ? gnaw_task_out_of_time(task)
                                                         : g_strdup(gnaw_json_get_string(line, "problem"));
        g_ptr_array_add(ended, task);
    } else if (json_object_get(line, "cores")) {
        /* A cluster that is still to get its workers gets them by a task that waits. */
        cluster->cores = MAX(gnaw_json_get_int(line, "cores"), 1);
        cluster->gpus = gnaw_json_get_int(line, "gpus");
    }
    return gnaw_python_answered(line, error);
}

static bool poll_tasks(GnawRunner *runner, GPtrArray *ended, GError **error) {
    Cluster *cluster = (Cluster *)runner;
    char bytes[65536];
    if (poll(&(struct pollfd){cluster->channel, POLLIN, 0}, 1, 100) <= 0)
        return gnaw_process_go_on(error);
    ssize_t size = read(cluster->channel, bytes, sizeof bytes);
    if (!gnaw_process_go_on(error))
        return false;
    if (size <= 0) {
        g_autofree char *tail = gnaw_python_log_tail(cluster->log);
        return gnaw_cannot(error, "the connection to Ray is lost; the same command goes on from here. %s",
                           tail);
    }
    g_string_append_len(cluster->unread, bytes, size);
    for (char *end; (end = strchr(cluster->unread->str, '\n'));) {
        g_autoptr(json_t) line = gnaw_json_parse(cluster->unread->str, end - cluster->unread->str, error);
        g_string_erase(cluster->unread, 0, end + 1 - cluster->unread->str);
        if (!line || !take_line(cluster, line, ended, error))
            return false;
    }
    return true;
}

/* Ray ends the tasks of a driver that is gone. */
static void free_cluster(GnawRunner *runner) {
    Cluster *cluster = (Cluster *)runner;
    close(cluster->channel);
    for (double end = gnaw_now() + 3; gnaw_now() < end && !gnaw_process_ended(cluster->driver, NULL);)
        g_usleep(20000);
    gnaw_process_free(cluster->driver);
    g_hash_table_unref(cluster->running);
    g_string_free(cluster->unread, TRUE);
    g_free(cluster->log);
    g_free(cluster);
}

GnawRunner *gnaw_runner_ray(const GnawPython *python, const char *address, guint jobs, const char *log,
                            GError **error) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        (void)gnaw_cannot_do(error, "connect to", python->executable);
        return NULL;
    }
    const char *code = GNAW_PYTHON_PRELUDE "gnaw.call.start('gnaw.cluster.driver:main')";
    const char *argv[] = {python->executable, "-c", code, address, NULL};
    GnawSpawn spawn = {
        .argv = argv, .environment = python->environment, .log = log, .fds = &ends[1], .n_fds = 1};
    GnawProcess *driver = gnaw_process_start(&spawn, error);
    close(ends[1]);
    if (!driver) {
        close(ends[0]);
        return NULL;
    }
    Cluster cluster = {
        {has_room, start, poll_tasks, free_cluster}, driver,      ends[0], g_strdup(log), g_string_new(NULL),
        g_hash_table_new(g_str_hash, g_str_equal),   .jobs = jobs};
    return g_memdup2(&cluster, sizeof cluster);
}
