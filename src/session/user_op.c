/* Whether the failure is that of a custom op which does not do what it declares. */
#include "graph/draft.h"
#include "oracle/outcome.h"
#include "session/state.h"

static const struct {
    const char *test, *pattern; /* of torch.library.opcheck, and for its message */
    const char *fault, *explanation;
} faults[] = {
    {"test_schema", "mutat", "undeclared-mutation", "changes an argument without declaring that mutation"},
    {"test_schema", "alias", "undeclared-alias", "returns an alias of a tensor without declaring that"},
    {"test_faketensor", "mismatch|not equal|!=", "wrong-fake",
     "has a fake implementation that does not describe its real result"},
    {"test_autograd_registration", "autograd kernel", "no-autograd",
     "gives a result that needs a gradient, but has no autograd kernel"},
};

bool gnaw_session_has_custom_op(const GnawCase *kase) {
    if (kase->source)
        return kase->settings.path.count ||
               g_regex_match_simple("torch\\.(ops|library)\\b", kase->source, 0, 0);
    /* Subgraphs and their ops are all in the text. */
    g_autofree char *text = gnaw_case_text(kase);
    for (const char *at = text; (at = strstr(at, "\"torch.ops.")); at++)
        if (gnaw_is_custom_op(at + 1))
            return true;
    return false;
}

static json_t *describe(const json_t *found) {
    const char *message = gnaw_json_get_string(found, "message");
    for (size_t i = 0; i < G_N_ELEMENTS(faults); i++)
        if (g_strcmp0(gnaw_json_get_string(found, "test"), faults[i].test) == 0 &&
            g_regex_match_simple(faults[i].pattern, message, G_REGEX_CASELESS, 0))
            return json_pack("{sOssssss}", "op", json_object_get(found, "op"), "fault", faults[i].fault,
                             "explanation", faults[i].explanation, "message", message);
    return NULL;
}

bool gnaw_session_check_user_ops(GnawSession *session, json_t *result, GError **error) {
    const GnawCase *kase = gnaw_best_case(session->search);
    if (session->options->test || !gnaw_session_has_custom_op(kase))
        return true;
    session->phase = "checking the custom ops";
    /* The search may have cut into an op's code, and what is wrong with the rest is not the user's doing. */
    const GnawCase *original = session->search->original.subject;
    GnawSettings settings = kase->settings;
    settings.definitions = original->settings.definitions;
    g_autoptr(GnawCase) as_written =
        kase->source ? gnaw_case_ref(original) : gnaw_case_with_settings(kase, &settings);
    g_autoptr(json_t) answer = gnaw_workers_call(session->workers, "gnaw.worker.opcheck:check", as_written,
                                                 NULL, GNAW_PATIENCE, error);
    if (gnaw_json_get_string(answer, "invalid"))
        gnaw_session_note(session, "the custom ops could not be checked: %.300s",
                          gnaw_json_get_string(answer, "invalid"));
    size_t index;
    json_t *found, *fault;
    json_array_foreach (json_object_get(answer, "faults"), index, found)
        if ((!kase->source || strstr(kase->source, strrchr(gnaw_json_get_string(found, "op"), ':') + 1)) &&
            (fault = describe(found)))
            return json_object_update_new(result,
                                          json_pack("{ssso}", "stage", "user-op", "user_op", fault)) == 0;
    return answer;
}
