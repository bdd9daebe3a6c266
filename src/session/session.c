#include "base/file.h"
#include "base/process.h"
#include "graph/draft.h"
#include "oracle/capture.h"
#include "report/result.h"
#include "session/state.h"

/* How often an input may pass before it counts as not failing. */
enum { ATTEMPTS = 12 };

static bool save_step(G_GNUC_UNUSED const GnawSearch *search, void *session, GError **error) {
    g_autoptr(json_t) result = gnaw_session_save(session, "stopped", error);
    return result;
}

/* The input may have been in the folder that was moved aside. */
static GnawCase *find_input(const GnawSession *session) {
    const GnawCase *input = session->options->input;
    const GnawOutput *output = session->output;
    g_autofree char *place = output->aside ? gnaw_output_place(output->folder, input->store) : NULL;
    if (!place || g_file_test(input->store, G_FILE_TEST_EXISTS))
        return gnaw_case_ref(input);
    g_autofree char *store = g_build_filename(output->aside, place, NULL);
    return gnaw_case_with_store(input, store);
}

static bool start_from_input(GnawSession *session, GError **error) {
    GnawJournal *checked = session->options->checked;
    if (checked && !gnaw_journal_copy_verdicts(checked, session->journal, error))
        return false;
    g_autoptr(GnawCase) input = find_input(session);
    bool examined = gnaw_session_examine(session, input, ATTEMPTS, error);
    GnawSearch *search = session->search;
    if (!examined || !gnaw_verdict_is_failure(search->best.verdict)) {
        session->phase = "checking";
        g_clear_pointer(&session->search, gnaw_search_free);
        return examined;
    }
    gnaw_session_limit_queries(session, search->best.verdict->seconds);
    return gnaw_output_save_case(session->output, "original", search->best.subject, error);
}

static bool is_stop(const GError *error) {
    return g_error_matches(error, GNAW_ERROR, GNAW_ERROR_INTERRUPTED) ||
           g_error_matches(error, GNAW_ERROR, GNAW_ERROR_OUT_OF_TIME);
}

static json_t *end_without_failure(GnawSession *session, const char *status, GError **error) {
    g_autoptr(json_t) result = gnaw_result_new(status, NULL);
    return gnaw_session_amend(session, result, NULL, error) && gnaw_output_finish(session->output, error)
               ? g_steal_pointer(&result)
               : NULL;
}

static json_t *end_as_duplicate(GnawSession *session, const char *known, GError **error) {
    g_autoptr(json_t) result = gnaw_result_new("duplicate", session->search);
    return gnaw_session_amend(session, result, json_pack("{so}", "duplicate_of", gnaw_json_string(known)),
                              error) &&
                   gnaw_session_end_without_repro(session, error)
               ? g_steal_pointer(&result)
               : NULL;
}

static json_t *search_and_finish(GnawSession *session, GError **error);

/* For a case that gives no repro. `why` is the error if no other does, or NULL. */
static json_t *turn_to_source(GnawSession *session, GError *why, GError **error) {
    g_autoptr(GError) cause = why;
    if (!gnaw_session_start_from_source(session, error))
        return NULL;
    if (session->search)
        return search_and_finish(session, error);
    if (cause)
        g_propagate_error(error, g_steal_pointer(&cause));
    else
        gnaw_session_refuse_unconfirmed(session, error);
    return NULL;
}

static json_t *search_and_finish(GnawSession *session, GError **error) {
    GnawSearch *search = session->search;
    g_autoptr(GError) cause = NULL;
    const char *known = gnaw_session_find_known(session, &cause);
    if (known)
        return end_as_duplicate(session, known, error);
    gnaw_session_prepare_confirmation(session, &search->best);
    search->options.improved = save_step;
    search->options.data = session;
    session->phase = NULL;
    session->is_behind = gnaw_output_holds(session->output, "result.json");
    if (!session->is_behind && !save_step(search, session, error))
        return NULL;
    if (!cause && gnaw_session_find_gpu(session, &cause) && gnaw_search_run(search, &cause) &&
        !search->confirmed)
        return turn_to_source(session, NULL, error);
    /* Asked now, while the workers are warm: with one job they make way for the confirmation. */
    if (!cause && session->workers && !session->options->test && !gnaw_best_case(search)->source) {
        gnaw_search_find_first_backend(search);
        gnaw_search_is_sound(search, &cause);
    }
    json_t *result = cause ? NULL : gnaw_session_finish(session, false, &cause);
    bool is_invalid = g_error_matches(cause, GNAW_ERROR, GNAW_ERROR_INPUT) && !search->confirmed;
    if ((session->is_refuted || is_invalid) && session->sources && session->sources->len)
        return turn_to_source(session, g_steal_pointer(&cause), error);
    if (is_invalid && !session->output->resumed)
        gnaw_output_abandon(session->output);
    if (is_stop(cause) && !(result = gnaw_session_finish(session, true, error)))
        return NULL;
    if (cause && !g_error_matches(cause, GNAW_ERROR, GNAW_ERROR_OUT_OF_TIME))
        g_propagate_error(error, g_steal_pointer(&cause));
    return result;
}

static bool find_versions(GnawSession *session, GError **error) {
    const GnawSessionOptions *options = session->options;
    const char *function = options->input && options->input->module ? "gnaw.modules.reading:versions"
                                                                    : "gnaw.worker.versions:versions";
    return (session->versions = gnaw_python_call(options->python, function, json_null(), error));
}

static bool open_session(GnawSession *session, GError **error) {
    const GnawSessionOptions *options = session->options;
    /* The time that the user gave is for the search, not for the program. */
    session->deadline = options->max_time && !options->program ? session->started + options->max_time : 0;
    if (!options->oracle && !session->versions && !find_versions(session, error))
        return false;
    g_autoptr(json_t) fingerprint = gnaw_session_fingerprint(session, error);
    if (!fingerprint || !(session->output = gnaw_output_claim(options->folder, fingerprint, error)))
        return false;
    session->journal = session->output->journal;
    session->history = gnaw_journal_get(session->journal, GNAW_FACTS, "history");
    session->history = session->history ? session->history : json_array();
    session->started -= json_number_value(
        json_array_get(json_array_get(session->history, json_array_size(session->history) - 1), 0));
    if (session->output->aside)
        gnaw_session_note(session, "moved the earlier result to %s, and starting afresh",
                          session->output->aside +
                              (strrchr(session->output->folder, '/') - session->output->folder) + 1);
    if (session->output->resumed)
        gnaw_session_note(session, "resuming after %u queries",
                          gnaw_journal_count_verdicts(session->journal));
    return true;
}

static json_t *reduce(GnawSession *session, GError **error) {
    const GnawSessionOptions *options = session->options;
    g_autoptr(GError) cause = NULL;
    if (!open_session(session, error))
        return NULL;
    bool started = gnaw_session_set_up(session, session->output->work, &cause) &&
                   (options->program ? gnaw_session_start_from_program(session, &cause)
                                     : start_from_input(session, &cause));
    if (started && !session->search && json_object_get(session->capture, "verdict"))
        return turn_to_source(session, NULL, error);
    if (started)
        return session->search ? search_and_finish(session, error)
                               : end_without_failure(session, "no-failure", error);
    if (g_error_matches(cause, GNAW_ERROR, GNAW_ERROR_OUT_OF_TIME) && !session->output->resumed)
        return end_without_failure(session, "stopped", error);
    if (session->workers)
        gnaw_workers_rest(session->workers);
    if (!session->output->resumed &&
        (cause->code == GNAW_ERROR_INPUT || !gnaw_journal_count_verdicts(session->journal)))
        gnaw_output_abandon(session->output);
    g_propagate_error(error, g_steal_pointer(&cause));
    return NULL;
}

json_t *gnaw_session_reduce(const GnawSessionOptions *options, GError **error) {
    g_auto(GnawSession) session = {.options = options, .phase = "starting", .started = gnaw_now()};
    g_autoptr(GError) cause = NULL;
    json_t *result = reduce(&session, &cause);
    if (options->keep_going && session.capture && session.output->journal && !is_stop(cause))
        gnaw_session_reduce_later_failures(&session, result, cause ? NULL : &cause);
    const json_t *coverage =
        session.program ? session.program->coverage : json_object_get(session.capture, "coverage");
    if (coverage)
        gnaw_session_tell_coverage(&session, coverage);
    if (session.program)
        gnaw_capture_clear(session.program);
    g_free(session.program);
    if (cause)
        g_propagate_error(error, g_steal_pointer(&cause));
    return result;
}

json_t *gnaw_session_reduce_other(const GnawSession *outer, guint failure, const char *folder,
                                  bool (*is_known)(GnawSession *other, void *data), void *data,
                                  GError **error) {
    GnawSessionOptions options = *outer->options;
    options.folder = folder;
    options.fix = false;
    options.known = NULL;
    g_auto(GnawSession) session = {.options = &options,
                                   .phase = "starting",
                                   .started = gnaw_now(),
                                   .versions = json_incref(outer->versions),
                                   .program = outer->program,
                                   .failure = failure,
                                   .is_other = true};
    json_t *result = reduce(&session, error);
    if (result && session.search && is_known(&session, data)) {
        gnaw_workers_rest(session.workers);
        gnaw_output_abandon(session.output);
    }
    return result;
}

GnawVerdict *gnaw_session_check(const GnawSessionOptions *options, bool thorough, GError **error) {
    g_autoptr(GnawJournal) own = options->checked ? NULL : gnaw_journal_open(NULL, error);
    g_auto(GnawSession) session = {.options = options,
                                   .journal = options->checked ? options->checked : own,
                                   .phase = "starting",
                                   .started = gnaw_now()};
    bool examined = session.journal && find_versions(&session, error) &&
                    gnaw_session_set_up(&session, options->folder, error) &&
                    gnaw_session_examine(&session, options->input, thorough ? ATTEMPTS : 1, error);
    return examined ? gnaw_verdict_copy(session.search->best.verdict) : NULL;
}
