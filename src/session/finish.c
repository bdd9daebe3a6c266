/* What is done with the reduced case. */
#include "base/process.h"
#include "harness/backend.h"
#include "harness/repro.h"
#include "report/report.h"
#include "report/result.h"
#include "session/state.h"

static bool export_to(GnawSession *session, const char *format, const char *path, const char *shown,
                      GError **error) {
    if (gnaw_best_case(session->search)->source)
        return json_object_set_new(session->unexported, format,
                                   json_string("the case is Python source, not a graph")) == 0;
    g_autofree char *folder = gnaw_output_path(session->output, "case");
    session->phase = "exporting";
    json_t *request = json_pack("{s{ssssss}}", "export", "case", folder, "to", format, "path", path);
    g_autoptr(json_t) answer =
        gnaw_workers_call(session->workers,
                          gnaw_best_case(session->search)->module ? "gnaw.modules.jobs:export_case"
                                                                  : "gnaw.worker.jobs:export_case",
                          session->search->best.subject, request, 1800, error);
    const char *why = gnaw_json_get_string(answer, "invalid");
    if (why)
        json_object_set_new(session->unexported, format, json_string(why));
    else if (answer)
        gnaw_session_note(session, "saved the reduced graph as %s in %s", format, shown);
    return answer;
}

static bool export_beside(GnawSession *session, const char *format, GError **error) {
    g_autofree char *name = g_strconcat("case.", format, NULL);
    g_autofree char *path = gnaw_output_path(session->output, name);
    gnaw_output_remove(session->output, name);
    g_autofree char *staged = gnaw_output_stage(session->output, name, error);
    return staged && export_to(session, format, staged, path, error) &&
           gnaw_output_publish(session->output, (const char *[]){name, NULL}, error);
}

/* The repro of a user's command hands it this. */
static bool export_candidate(GnawSession *session, GError **error) {
    const char *form = session->options->test_format;
    return !form || g_str_equal(form, "case") || export_beside(session, form, error);
}

static bool export_as_asked(GnawSession *session, G_GNUC_UNUSED json_t *result, GError **error) {
    for (char **format = session->options->exports; format && *format; format++)
        if (!export_beside(session, *format, error))
            return false;
    const char *debug = g_getenv("XLA_HLO_DEBUG");
    if (!debug || !*debug || g_str_equal(debug, "0"))
        return true;
    g_autofree char *path = g_canonicalize_filename("hlo_files", NULL);
    return export_to(session, "stablehlo", path, path, error);
}

static bool find_stage(GnawSession *session, json_t *result, GError **error) {
    GnawSearch *search = session->search;
    const GnawCase *kase = gnaw_best_case(search);
    if (session->options->test)
        return true;
    session->phase = "finding the stage that fails";
    /* Source is at its first stage already. */
    const char *backend =
        kase->source ? gnaw_settings_backend(&kase->settings) : gnaw_search_find_first_backend(search);
    bool only_exports = kase->source && kase->check == GNAW_CHECK_PROGRAM &&
                        !strstr(kase->source, "torch.compile") && strstr(kase->source, "export");
    json_object_set_new(result, "stage",
                        json_string(!only_exports                   ? gnaw_backend_stage(backend)
                                    : strstr(kase->source, "aoti_") ? "aoti"
                                                                    : "export"));
    return gnaw_search_is_sound(search, error);
}

static bool explain(GnawSession *session, json_t *result, GError **error) {
    if (!session->options->explain || session->options->test)
        return true;
    session->phase = NULL;
    json_t *explanation = gnaw_search_explain(session->search, 0, error);
    return explanation && json_object_set_new(result, "explanation", explanation) == 0;
}

/* Each may add to the result. They run once the repro is written, while the workers are still warm. */
static bool (*const afterwards[])(GnawSession *session, json_t *result, GError **error) = {
    export_as_asked,
    find_stage,
    gnaw_session_check_user_ops,
    gnaw_session_blame,
    gnaw_session_try_on_cpu,
    explain,
    gnaw_session_fix,
};

static json_t *save_and_confirm(GnawSession *session, GError **error) {
    g_autoptr(json_t) result =
        gnaw_session_print_module(session, error) ? gnaw_session_save(session, "stopped", error) : NULL;
    bool holds = false;
    if (!result || !session->workers)
        return g_steal_pointer(&result);
    if (!export_candidate(session, error))
        return NULL;
    if (session->setup.jobs == 1)
        gnaw_workers_rest(session->workers);
    if (!gnaw_session_confirm(session, &holds, error))
        return NULL;
    json_object_set_new(result, "confirmed", json_boolean(holds));
    return g_steal_pointer(&result);
}

static bool is_same_case(const GnawCase *a, const GnawCase *b) {
    char keys[2][GNAW_HASH_SIZE];
    gnaw_case_key(a, keys[0]);
    gnaw_case_key(b, keys[1]);
    return g_str_equal(keys[0], keys[1]);
}

static bool is_refuted(const json_t *result) {
    return json_is_false(json_object_get(result, "confirmed"));
}

/* A failure that depends on where things lie in memory may not survive the last steps in another process. So
 * while a repro does not hold, this goes back to a larger case. If none holds, the smallest is kept, with no
 * script. */
static json_t *save_a_repro_that_holds(GnawSession *session, GError **error) {
    GnawSearch *search = session->search;
    g_autoptr(GnawCase) smallest = gnaw_case_ref(search->best.subject);
    g_autoptr(GnawVerdict) verdict = gnaw_verdict_copy(search->best.verdict);
    const GnawFinding *larger[] = {&search->fallback, &search->original};
    json_t *result = save_and_confirm(session, error);
    for (size_t i = 0; i < G_N_ELEMENTS(larger) && is_refuted(result); i++)
        if (larger[i]->subject && !is_same_case(larger[i]->subject, search->best.subject)) {
            json_decref(result);
            gnaw_session_note(session,
                              "a repro did not hold in a fresh process, so gnaw goes back to a larger case");
            gnaw_search_adopt(search, larger[i]->subject, larger[i]->verdict);
            result = save_and_confirm(session, error);
        }
    if (!is_refuted(result))
        return result;
    json_decref(result);
    session->is_refuted = true;
    gnaw_search_adopt(search, smallest, verdict);
    g_autoptr(json_t) kept = gnaw_session_save(session, "stopped", error);
    if (kept && export_candidate(session, error) &&
        gnaw_session_amend(session, kept, json_pack("{sssb}", "status", "reduced", "confirmed", false),
                           error) &&
        gnaw_session_end_without_repro(session, error))
        (void)gnaw_cannot(
            error,
            "the case fails in gnaw's queries (%.300s), but gnaw has no repro to offer: no script of it both "
            "failed in a fresh process and passed with the compiler off. The case is kept in %s/case",
            verdict->message, session->options->folder);
    return NULL;
}

bool gnaw_session_end_without_repro(GnawSession *session, GError **error) {
    static const char *const claims[] = {"repro.py",       "inputs",   GNAW_TEST_FILE,
                                         GNAW_MODULE_FILE, "issue.md", "report.html"};
    for (size_t i = 0; i < G_N_ELEMENTS(claims); i++)
        gnaw_output_remove(session->output, claims[i]);
    return gnaw_output_finish(session->output, error);
}

/* What an earlier run has saved stays, if this one was stopped before it got that far. */
static json_t *save_unless_behind(GnawSession *session, GError **error) {
    if (!session->is_behind)
        return gnaw_session_print_module(session, error) ? gnaw_session_save(session, "stopped", error)
                                                         : NULL;
    g_autofree char *folder = gnaw_output_path(session->output, "case");
    g_autofree char *path = gnaw_output_path(session->output, "result.json");
    g_autoptr(GnawCase) saved = gnaw_case_load(folder, error);
    if (saved)
        gnaw_search_adopt(session->search, saved, session->search->best.verdict);
    return saved ? gnaw_json_read(path, error) : NULL;
}

static bool save_reports(const GnawSession *session, const json_t *result, GError **error) {
    g_autofree char *repro = gnaw_output_path(session->output, "repro.py");
    g_autofree char *folder = gnaw_output_stage(session->output, "", error);
    return folder && gnaw_report_write(session->search->best.subject, result, repro, folder, error) &&
           gnaw_output_publish(session->output, (const char *[]){"issue.md", "report.html", NULL}, error);
}

json_t *gnaw_session_finish(GnawSession *session, bool stopped, GError **error) {
    /* The time that the user gave is for the search. */
    session->deadline = 0;
    g_autoptr(json_t) result =
        stopped ? save_unless_behind(session, error) : save_a_repro_that_holds(session, error);
    json_t *others = result ? gnaw_session_save_others(session, error) : NULL;
    if (!others ||
        !gnaw_session_amend(
            session, result,
            json_pack("{ssso}", "status", stopped ? "stopped" : "reduced", "other_failures", others), error))
        return NULL;
    if (session->search->cuts_skipped_for_disk)
        gnaw_session_note(session,
                          "some cuts were not tried, since their values would not fit within --disk-limit");
    /* A run that is out of time still owes its exports; one that is interrupted ends at once. */
    if (stopped && session->workers && gnaw_process_go_on(NULL) &&
        !(export_candidate(session, error) && export_as_asked(session, result, error)))
        return NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(afterwards) && !stopped && session->workers; i++)
        if (!afterwards[i](session, result, error))
            return NULL;
    if (json_object_size(session->unexported))
        json_object_set(result, "unexported", session->unexported);
    return gnaw_session_amend(session, result, NULL, error) && save_reports(session, result, error) &&
                   (stopped || gnaw_output_finish(session->output, error))
               ? g_steal_pointer(&result)
               : NULL;
}
