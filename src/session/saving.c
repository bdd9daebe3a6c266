/* Keeping the output folder up to date with the search. */
#include "base/process.h"
#include "harness/repro.h"
#include "oracle/outcome.h"
#include "report/report.h"
#include "report/result.h"
#include "session/state.h"

#include <math.h>

bool gnaw_session_amend(const GnawSession *session, json_t *result, json_t *more, GError **error) {
    json_object_update_new(result, more);
    static const char *const captured[] = {"coverage", "call", "line"};
    for (size_t i = 0; i < G_N_ELEMENTS(captured); i++)
        if (json_object_size(json_object_get(session->capture, captured[i])))
            json_object_set(result, captured[i], json_object_get(session->capture, captured[i]));
    json_object_set_new(result, "seconds", json_real(round((gnaw_now() - session->started) * 8) / 8));
    json_object_set_new(result, "queries", json_integer(gnaw_journal_count_verdicts(session->journal)));
    json_object_set_new(result, "versions", json_copy(session->versions));
    json_object_update(json_object_get(result, "versions"), session->gpu_versions);
    gnaw_report_hide_secrets(result, session->options->test);
    return gnaw_output_save_result(session->output, NULL, result, error);
}

bool gnaw_session_print_module(GnawSession *session, GError **error) {
    const GnawCase *kase = gnaw_best_case(session->search);
    if (!kase->module || !gnaw_process_go_on(NULL))
        return true;
    g_autoptr(json_t) answer = gnaw_workers_call(session->workers, "gnaw.modules.jobs:print_module", kase,
                                                 NULL, GNAW_PATIENCE, error);
    g_free(session->module);
    session->module = g_strdup(gnaw_json_get_string(answer, "text"));
    return answer;
}

bool gnaw_session_write_repro(const GnawSession *session, const char *folder, bool without_compiler,
                              GError **error) {
    g_autofree char *cwd = g_get_current_dir();
    const GnawSearch *search = session->search;
    const char *form = session->options->test_format;
    g_autofree char *candidate = form && !g_str_equal(form, "case")
                                     ? g_strconcat("case.", form, NULL)
                                     : g_strdup(gnaw_best_case(search)->module ? GNAW_MODULE_FILE : "case");
    /* Long enough for any healthy compile of a small graph, and well within what this one is known to take.
     */
    double known = search->hang_limit ? search->hang_limit : search->options.limit;
    GnawRepro repro = {
        .kase = search->best.subject,
        .verdict = search->best.verdict,
        .folder = folder,
        .without_compiler = without_compiler,
        .runs = search->tries > 1 ? 2 * search->tries : 1,
        .hang_limit =
            gnaw_verdict_is(search->best.verdict, GNAW_HANG) ? ceil(MAX(known / 3, MIN(known, 30))) : 0,
        .offload = session->workers && gnaw_workers_must_offload(session->workers, search->best.subject),
        .test = session->options->test,
        .test_cwd = cwd,
        .candidate = candidate,
        .module = session->module,
    };
    return gnaw_repro_write(&repro, error);
}

static bool save_repro(const GnawSession *session, GError **error) {
    g_autofree char *folder = gnaw_output_stage(session->output, "", error);
    return folder && gnaw_session_write_repro(session, folder, false, error) &&
           gnaw_output_publish(session->output, GNAW_REPRO_FILES, error);
}

/* An interrupt is to be answered at once, and writing a large case again would take seconds. */
static bool save_case_and_repro(const GnawSession *session, GError **error) {
    GnawSearch *search = session->search;
    if (!gnaw_process_go_on(NULL) && search->is_saved && gnaw_output_holds(session->output, "repro.py"))
        return true;
    return search->is_saved = gnaw_output_save_case(session->output, "case", search->best.subject, error) &&
                              save_repro(session, error);
}

json_t *gnaw_session_save(GnawSession *session, const char *status, GError **error) {
    const GnawSearch *search = session->search;
    g_autoptr(json_t) result = gnaw_result_new(status, search);
    if (session->options->test)
        json_object_set_new(result, "backend", json_string("command"));
    session->is_behind = false;
    json_array_append_new(session->history, json_pack("[fi]", round((gnaw_now() - session->started) * 8) / 8,
                                                      gnaw_case_size(search->best.subject)));
    return save_case_and_repro(session, error) &&
                   gnaw_session_amend(session, result, json_pack("{sO}", "history", session->history),
                                      error) &&
                   gnaw_journal_put(session->journal, GNAW_FACTS, "history", session->history, error)
               ? g_steal_pointer(&result)
               : NULL;
}
