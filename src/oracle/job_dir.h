/* A job's folder: where a worker, or a process of the user's program, leaves what gnaw needs to know of it
 * however it ends. python/gnaw/run/job_dir.py writes it.
 *
 *   state          for each thread: the phase, the number of the graph, and when the phase began
 *   answer.json    {"result": ...} or {"error": ...}
 *   stack          Python's stack at a fatal signal, or when asked
 *   suspects.json  the ops that it was working on when asked
 *   names.json     the case's name for each op of Dynamo's graph, where they differ
 *   draws.json     whether the graph draws random numbers in eager mode
 *   lowered.json   what the backend's `lower` gave
 *
 * and in a process of the program:
 *
 *   N.json, N.status  the last case of the graph N, and its GnawCheckStatus
 *   finding-N.json    like answer.json; the process waits until gnaw has removed it
 *   code.json         of the last checked call: the "site" that compiled it, and the "functions" that it ran
 *   counts            how many calls were seen, calls checked and graphs seen
 *   coverage.json     the lists of result.json's "coverage"
 *   uncaught.json     the exception that has ended the program */
#pragma once

#include "oracle/finding.h"

typedef struct {
    char phase[16]; /* "" before the first; "call", "compile", "run", "unchecked" and "backward" are the code
                       under test */
    int graph;
    double since; /* on the clock of gnaw_now */
} GnawJobState;

/* Of several threads, the one that is likeliest to be why the process hangs or has died. */
GnawJobState gnaw_job_state(const char *job_dir);
bool gnaw_job_is_under_test(const GnawJobState *state);
/* Whether gnaw's own code is running. */
bool gnaw_job_is_in_check(const GnawJobState *state);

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
