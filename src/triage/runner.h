/* Where the reductions of a triage run. Each is a `gnaw run` or a `gnaw reduce` of its own. */
#pragma once

#include "base/python.h"
#include "triage/inputs.h"

typedef struct {
    const GnawInput *input;
    GStrv words;  /* the command and its options, but for those that name files */
    GStrv known;  /* folders for --known */
    char *folder; /* takes its output folder as "out", and what it prints as "log" */
    double limit, started;

    int status;    /* once it has ended: its exit status, or -1 */
    char *problem; /* if it was not let finish, why */
} GnawTask;

typedef struct GnawRunner GnawRunner;
struct GnawRunner {
    bool (*has_room)(const GnawRunner *runner, const GnawInput *input);
    /* The task must outlive its run. */
    bool (*start)(GnawRunner *runner, GnawTask *task, GError **error);
    /* Waits a moment, and adds the tasks that have ended. */
    bool (*poll)(GnawRunner *runner, GPtrArray *ended, GError **error);
    /* Ends what still runs. */
    void (*free)(GnawRunner *runner);
};

/* On this machine, `jobs` at once, which share `memory_limit`, and a zygote whose output goes to `log`. */
GnawRunner *gnaw_runner_local(const GnawPython *python, guint jobs, uint64_t memory_limit, const char *log,
                              GError **error);

/* As tasks of the Ray cluster at `address`: `jobs` at once, or with 0 as many as it has cores. Ray's own
 * messages go to `log`. */
GnawRunner *gnaw_runner_ray(const GnawPython *python, const char *address, guint jobs, const char *log,
                            GError **error);

static inline char *gnaw_task_out_of_time(const GnawTask *task) {
    return g_strdup_printf("it was not done within %.0f s: --max-time gives it more", task->limit);
}

/* The seconds that a task gets to end after an interrupt. */
enum { GNAW_TASK_GRACE = 20 };
