/* A job's folder: where a worker, or a process of the user's program, leaves what gnaw needs to know of it
 * however it ends. python/gnaw/run/job_dir.py writes it.
 *
 *   state          the phase, the number of the graph, and when the phase began
 *   answer.json    {"result": ...} or {"error": ...}
 *   stack          Python's stack at a fatal signal, or when asked
 *   suspects.json  the ops that it was working on when asked
 *   names.json     the case's name for each op of Dynamo's graph, where they differ
 *   draws.json     whether the graph draws random numbers in eager mode
 *   lowered.json   what the backend's `lower` gave
 *   coverage.json  how many of the program's calls were seen and checked
 *   uncaught.json  the exception that has ended the program */
#pragma once

#include "oracle/finding.h"

typedef struct {
    char phase[16]; /* "" before the first; "call", "compile", "run", "unchecked" and "backward" are the code
                       under test */
    int graph;
    double since; /* on the clock of gnaw_now */
} GnawJobState;

GnawJobState gnaw_job_state(const char *job_dir);

static inline bool gnaw_job_is_in(const GnawJobState *state, const char *phase) {
    return g_str_equal(state->phase, phase);
}

/* One of the JSON files, or NULL if it is not there. */
json_t *gnaw_job_read(const char *job_dir, const char *name);

/* The verdict for a finding, with its suspects. */
GnawVerdict *gnaw_job_verdict(const char *job_dir, const json_t *finding, GError **error);

/* The verdict for a process that died in the code under test; `how` is as from gnaw_process_describe. */
GnawVerdict *gnaw_job_crash(const char *job_dir, const char *how);

/* The verdict for a process that is still in the code under test. It is asked where it is, and left running.
 */
GnawVerdict *gnaw_job_hang(const char *job_dir, GPid pid, double limit);
