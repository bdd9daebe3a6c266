/* What the result says about a case that runs on a GPU. */
#include "graph/devices.h"
#include "session/state.h"

bool gnaw_session_find_gpu(GnawSession *session, GError **error) {
    uint64_t used = session->workers ? gnaw_case_gpus(session->search->best.subject) : 0;
    const json_t *report = used ? gnaw_workers_describe_gpus(session->workers, error) : NULL;
    const json_t *gpu = json_array_get(json_object_get(report, "gpus"), g_bit_nth_lsf(used, -1));
    if (gpu)
        session->gpu_versions = gnaw_json_with(json_object_get(report, "versions"), "gpu",
                                               json_incref(json_object_get(gpu, "name")));
    return !used || report;
}

bool gnaw_session_try_on_cpu(GnawSession *session, json_t *result, GError **error) {
    GnawSearch *search = session->search;
    if (!gnaw_case_gpus(search->best.subject) || session->options->test)
        return true;
    session->phase = "trying it on the CPU";
    g_autoptr(GError) refusal = NULL;
    g_autoptr(GnawCase) moved = gnaw_case_to_device(search->best.subject, "cpu", &refusal);
    g_autoptr(GnawVerdict) verdict = moved ? gnaw_search_try_instead(search, (void *[]){moved}, 1) : NULL;
    gnaw_search_is_sound(search, &refusal);
    /* A GPU host need not have a C++ compiler. */
    if (g_error_matches(refusal, GNAW_ERROR, GNAW_ERROR_INTERRUPTED)) {
        g_propagate_error(error, g_steal_pointer(&refusal));
        return false;
    }
    bool ran = verdict && !gnaw_verdict_is(verdict, GNAW_INVALID);
    const char *message = verdict ? verdict->message : refusal->message;
    json_object_set_new(
        result, "on_cpu",
        json_pack("{so?so*}", "fails",
                  ran ? json_boolean(gnaw_verdict_same_bug(verdict, search->best.verdict)) : NULL, "message",
                  message ? gnaw_json_string(message) : NULL));
    return true;
}
