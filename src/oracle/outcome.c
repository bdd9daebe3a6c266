#include "oracle/outcome.h"

#include "base/process.h"
#include "oracle/job_dir.h"

#include <signal.h>
#include <sys/wait.h>

GnawVerdict *gnaw_outcome_out_of_memory(uint64_t memory_limit) {
    g_autofree char *limit = g_format_size_full(memory_limit, G_FORMAT_SIZE_IEC_UNITS);
    g_autofree char *why = g_strdup_printf("it runs out of memory (--memory-limit is %s)", limit);
    GnawVerdict *outcome = gnaw_verdict_invalid(why);
    outcome->memory = true;
    return outcome;
}

GnawVerdict *gnaw_outcome_of_ended(const GnawChild *child, json_t **call_result, uint64_t memory_limit,
                                   GError **error) {
    GnawJobState state = gnaw_job_state(child->job_dir);
    g_autoptr(json_t) answer = gnaw_job_read(child->job_dir, "answer.json");
    json_t *result = json_object_get(answer, "result");
    const char *refusal = gnaw_json_get_string(result, "invalid");
    if (!gnaw_python_answered(answer, error))
        return NULL;
    if (WIFSIGNALED(child->status) && WTERMSIG(child->status) == SIGKILL)
        return gnaw_outcome_out_of_memory(memory_limit);
    if (answer && call_result) {
        *call_result = refusal ? NULL : json_incref(result);
        return refusal ? gnaw_verdict_invalid(refusal) : gnaw_verdict_new(GNAW_OK, NULL, NULL);
    }
    /* After an exception, the answer says more than whatever went wrong later. */
    if (answer && (child->status == 0 || refusal || json_object_get(result, "exception") ||
                   json_object_get(result, "gpu_fault")))
        return gnaw_job_verdict(child->job_dir, result, error);
    g_autofree char *how = gnaw_process_describe(child->status);
    g_autofree char *log = g_build_filename(child->job_dir, "log", NULL);
    g_autofree char *tail = gnaw_python_log_tail(log);
    bool tested = gnaw_job_is_in(&state, "compile") || gnaw_job_is_in(&state, "run") ||
                  (WIFSIGNALED(child->status) && (answer || gnaw_job_is_in(&state, "judge")));
    /* Out of memory in a destructor, or in a thread of a library's, ends the process. */
    if (!call_result && tested && !gnaw_is_out_of_memory(tail))
        return gnaw_job_crash(child->job_dir, how);
    if (strstr(tail, "No space left on device")) {
        g_autofree char *folder = g_path_get_dirname(child->job_dir);
        (void)gnaw_cannot(error, "cannot write in %s: No space left on device", folder);
        return NULL;
    }
    g_autofree char *why = g_strdup_printf("a worker ended with %s%s%s", how, *tail ? ":\n" : "", tail);
    return gnaw_verdict_invalid(why);
}

GnawVerdict *gnaw_outcome_if_overdue(const GnawChild *child, bool is_query, double limit) {
    GnawJobState state = gnaw_job_state(child->job_dir);
    bool tested = is_query && (gnaw_job_is_in(&state, "compile") || gnaw_job_is_in(&state, "run"));
    bool own = is_query && !tested && !gnaw_job_is_in(&state, "command");
    if (!state.phase[0] || gnaw_now() - state.since <= (own ? MAX(limit, GNAW_PATIENCE) : limit))
        return NULL;
    return tested ? gnaw_job_hang(child->job_dir, child->pid, limit)
                  : gnaw_verdict_invalid(own ? "eager mode does not end either" : "it ran out of time");
}
