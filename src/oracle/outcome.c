#include "oracle/outcome.h"

#include "base/process.h"
#include "oracle/scene.h"

#include <signal.h>
#include <sys/wait.h>

static json_t *failed(bool is_query, const char *why) {
    if (is_query)
        return gnaw_verdict_invalid(why);
    return json_pack("{sosb}", "invalid", gnaw_json_string(why), "memory",
                     gnaw_verdict_is_out_of_memory(why));
}

json_t *gnaw_outcome_out_of_memory(bool is_query, uint64_t memory_limit) {
    g_autofree char *limit = g_format_size_full(memory_limit, G_FORMAT_SIZE_IEC_UNITS);
    g_autofree char *why = g_strdup_printf("it runs out of memory (--memory-limit is %s)", limit);
    json_t *outcome = failed(is_query, why);
    json_object_set_new(outcome, "memory", json_true());
    return outcome;
}

json_t *gnaw_outcome_of_ended(const GnawChild *child, bool is_query, uint64_t memory_limit, GError **error) {
    GnawSceneState state = gnaw_scene_state(child->scene);
    g_autoptr(json_t) answer = gnaw_scene_read(child->scene, "answer.json");
    json_t *result = json_object_get(answer, "result");
    const char *refusal = gnaw_json_get_string(result, "invalid");
    if (!gnaw_python_answered(answer, error))
        return NULL;
    if (WIFSIGNALED(child->status) && WTERMSIG(child->status) == SIGKILL)
        return gnaw_outcome_out_of_memory(is_query, memory_limit);
    if (answer && !is_query)
        return refusal ? failed(false, refusal) : json_incref(result);
    /* After an exception, the answer says more than whatever went wrong in its wake. */
    if (answer && (child->status == 0 || refusal || json_object_get(result, "exception") ||
                   json_object_get(result, "gpu_fault")))
        return gnaw_scene_verdict(child->scene, result, error);
    g_autofree char *how = gnaw_process_describe(child->status);
    g_autofree char *log = g_build_filename(child->scene, "log", NULL);
    g_autofree char *tail = gnaw_python_log_tail(log);
    bool tested = gnaw_scene_in(&state, "compile") || gnaw_scene_in(&state, "run") ||
                  (WIFSIGNALED(child->status) && (answer || gnaw_scene_in(&state, "judge")));
    /* Out of memory in a destructor, or in a thread of a library's, ends the process. */
    if (is_query && tested && !gnaw_verdict_is_out_of_memory(tail))
        return gnaw_scene_crash(child->scene, how);
    if (strstr(tail, "No space left on device")) {
        g_autofree char *folder = g_path_get_dirname(child->scene);
        (void)gnaw_cannot(error, "cannot write in %s: No space left on device", folder);
        return NULL;
    }
    g_autofree char *why = g_strdup_printf("a worker ended with %s%s%s", how, *tail ? ":\n" : "", tail);
    return failed(is_query, why);
}

json_t *gnaw_outcome_if_overdue(const GnawChild *child, bool is_query, double limit) {
    GnawSceneState state = gnaw_scene_state(child->scene);
    bool tested = is_query && (gnaw_scene_in(&state, "compile") || gnaw_scene_in(&state, "run"));
    bool own = is_query && !tested && !gnaw_scene_in(&state, "command");
    if (!state.phase[0] || gnaw_now() - state.since <= (own ? MAX(limit, GNAW_PATIENCE) : limit))
        return NULL;
    return tested ? gnaw_scene_hang(child->scene, child->pid, limit)
                  : failed(is_query, own ? "eager mode does not end either" : "it ran out of time");
}
