/* Running reductions as processes of this machine. */
#include "base/process.h"
#include "oracle/machine.h"
#include "oracle/workers.h"
#include "oracle/zygote.h"
#include "triage/runner.h"

#include <sys/wait.h>
#include <unistd.h>

typedef struct {
    GnawTask *task;
    GnawProcess *process;
    double kill_at; /* 0 until it has been told to end */
} Running;

typedef struct {
    GnawRunner base;
    char *command, *python;
    guint jobs;
    uint64_t memory_limit;
    double next_memory_check;
    GArray *running;
    GnawProcess *zygote; /* the shared one */
    int socket;
} Local;

/* Each reduction sizes itself by the GPUs' free memory, so only one uses them at a time. */
static bool has_room(const GnawRunner *runner, const GnawInput *input) {
    const Local *local = (const Local *)runner;
    for (guint i = 0; input->n_gpus && i < local->running->len; i++)
        if (g_array_index(local->running, Running, i).task->input->n_gpus)
            return false;
    return local->running->len < local->jobs;
}

static void ignore_note(G_GNUC_UNUSED const char *text) {
}

static bool start(GnawRunner *runner, GnawTask *task, GError **error) {
    Local *local = (Local *)runner;
    g_autofree char *out = g_build_filename(task->folder, "out", NULL);
    g_autofree char *log = g_build_filename(task->folder, "log", NULL);
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_add(words, local->command);
    g_strv_builder_addv(words, (const char **)task->words);
    for (char **folder = task->known; *folder; folder++)
        g_strv_builder_add_many(words, "--known", *folder, NULL);
    /* Its queries may be children of the shared zygote, which watch_memory does not see. */
    g_autofree char *share = g_strdup_printf("%ju", (uintmax_t)(local->memory_limit / local->jobs));
    g_strv_builder_add_many(words, "--memory-limit", share, "--python", local->python, "-o", out,
                            task->input->path, NULL);
    g_auto(GStrv) argv = g_strv_builder_end(words);
    g_auto(GStrv) environment = g_environ_setenv(g_get_environ(), GNAW_SHARED_ZYGOTE, "3", TRUE);
    GnawSpawn spawn = {(const char *const *)argv, environment, log, &local->socket, 1, .note = ignore_note};
    Running running = {task, .process = gnaw_process_start(&spawn, error)};
    if (running.process)
        g_array_append_val(local->running, running);
    return running.process;
}

/* If all together have passed the limit, the largest is killed, before the kernel picks another. */
static void watch_memory(Local *local) {
    double now = gnaw_now();
    if (now < local->next_memory_check)
        return;
    uint64_t total = 0, most = 0;
    Running *largest = NULL;
    for (guint i = 0; i < local->running->len; i++) {
        Running *running = &g_array_index(local->running, Running, i);
        uint64_t bytes = gnaw_machine_memory_in_use(gnaw_process_pid(running->process));
        total += bytes;
        largest = bytes > most ? running : largest;
        most = MAX(most, bytes);
    }
    local->next_memory_check = gnaw_now() + MAX(0.25, 50 * (gnaw_now() - now));
    if (!largest || total <= local->memory_limit)
        return;
    g_autofree char *size = g_format_size_full(most, G_FORMAT_SIZE_IEC_UNITS);
    g_free(largest->task->problem);
    largest->task->problem = g_strdup_printf(
        "it took %s when memory ran short: a lower -j or a higher --memory-limit gives it more", size);
    largest->kill_at = now;
}

static bool poll_tasks(GnawRunner *runner, GPtrArray *ended, GError **error) {
    Local *local = (Local *)runner;
    g_usleep(50000);
    watch_memory(local);
    /* A task that the same interrupt has ended is to resume, not to count as an error. */
    for (guint i = local->running->len; i-- > 0;) {
        Running *running = &g_array_index(local->running, Running, i);
        GnawTask *task = running->task;
        int status;
        bool has_ended = gnaw_process_ended(running->process, &status);
        if (!gnaw_process_go_on(error))
            return false;
        if (has_ended || (running->kill_at && gnaw_now() >= running->kill_at)) {
            task->status = has_ended && WIFEXITED(status) ? WEXITSTATUS(status) : -1;
            gnaw_process_free(running->process);
            g_array_remove_index(local->running, i);
            g_ptr_array_add(ended, task);
        } else if (!running->kill_at && gnaw_now() > task->started + task->limit) {
            task->problem = gnaw_task_out_of_time(task);
            running->kill_at = gnaw_now() + GNAW_TASK_GRACE;
            gnaw_process_interrupt(running->process);
        }
    }
    return gnaw_process_go_on(error);
}

static void free_local(GnawRunner *runner) {
    Local *local = (Local *)runner;
    for (guint i = 0; i < local->running->len; i++)
        gnaw_process_free(g_array_index(local->running, Running, i).process);
    g_array_unref(local->running);
    gnaw_process_free(local->zygote);
    close(local->socket);
    g_free(local->command);
    g_free(local->python);
    g_free(local);
}

GnawRunner *gnaw_runner_local(const GnawPython *python, guint jobs, uint64_t memory_limit, const char *log,
                              GError **error) {
    g_auto(GStrv) environment = gnaw_workers_environment(python->environment);
    int socket = -1;
    GnawProcess *zygote = gnaw_zygote_share(&(GnawPython){python->executable, python->package, environment},
                                            log, &socket, error);
    if (!zygote)
        return NULL;
    Local local = {{has_room, start, poll_tasks, free_local},
                   g_build_filename(python->package, "bin", "gnaw", NULL),
                   g_strdup(python->executable),
                   jobs,
                   memory_limit,
                   .running = g_array_new(FALSE, FALSE, sizeof(Running)),
                   .zygote = zygote,
                   .socket = socket};
    return g_memdup2(&local, sizeof local);
}
