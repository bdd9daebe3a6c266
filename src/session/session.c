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

/* So that a mistyped name shows before the user's program runs, not after it. */
static bool verify_backend(GnawSession *session, GError **error) {
    const GnawSessionOptions *options = session->options;
    if (!options->imports && (!options->backend || g_str_equal(options->backend, "inductor")))
        return true;
    g_autoptr(GnawCase) empty = gnaw_case_new_empty(&session->settings, session->store);
    g_autoptr(json_t) answer =
        gnaw_workers_call(session->workers, "gnaw.worker.jobs:verify_backend", empty, NULL, 600, error);
    if (session->setup.jobs == 1)
        gnaw_workers_rest(session->workers);
    const char *why = gnaw_json_get_string(answer, "invalid");
    return answer && (!why || gnaw_bad_input(error, "--backend or --import cannot be loaded: %s", why));
}

static void ignore_note(G_GNUC_UNUSED const char *text) {
}

/* The journal's fact about what the program showed: {"verdict", "lost", "seconds"}, or {} if nothing. */
static json_t *capture(GnawSession *session, GError **error) {
    const GnawSessionOptions *options = session->options;
    GnawCaptureOptions plan = {options->program,
                               session->output->work,
                               session->store,
                               &session->settings,
                               options->every_call,
                               options->quiet_stdout,
                               gnaw_session_timeout(session),
                               options->note ? options->note : ignore_note};
    g_auto(GnawCapture) found = {0};
    session->phase = "running the program";
    if (!verify_backend(session, error) ||
        !gnaw_capture(&plan, &session->setup, session->workers, &found, error))
        return NULL;
    if (!found.kase) {
        gnaw_session_note(
            session, "checked %s of %u graph%s", options->every_call ? "every call" : "the first calls",
            found.n_graphs - found.n_unchecked, found.n_graphs - found.n_unchecked == 1 ? "" : "s");
        return json_object();
    }
    gnaw_verdict_require(found.verdict, options->check_str);
    if (!gnaw_verdict_is_failure(found.verdict)) {
        (void)gnaw_bad_input(error, "the program's first failure lacks the text of --check-str: %.300s",
                             found.verdict->message);
        return NULL;
    }
    g_autofree char *original = gnaw_output_path(session->output, "original");
    g_autoptr(json_t) fact = json_pack("{sosO?sf}", "verdict", gnaw_verdict_json(found.verdict), "lost",
                                       found.lost, "seconds", found.seconds);
    return gnaw_case_save(found.kase, original, true, error) &&
                   gnaw_journal_put(session->journal, GNAW_FACTS, "capture", fact, error)
               ? g_steal_pointer(&fact)
               : NULL;
}

/* A query is about a part of what took `seconds` as a whole. */
static double query_limit(const GnawSession *session, double seconds) {
    bool is_hang = gnaw_verdict_is(session->search->best.verdict, GNAW_HANG);
    double timeout = gnaw_session_timeout(session);
    return session->options->timeout || is_hang ? timeout : MIN(timeout, MAX(300, 10 * seconds));
}

static bool start_from_program(GnawSession *session, json_t **lost, GError **error) {
    g_autoptr(json_t) fact =
        session->output->resumed ? gnaw_journal_get(session->journal, GNAW_FACTS, "capture") : NULL;
    if (!fact && !(fact = capture(session, error)))
        return false;
    if (!json_object_get(fact, "verdict"))
        return true;
    g_autofree char *original = gnaw_output_path(session->output, "original");
    g_autoptr(GnawCase) saved = gnaw_case_load(original, error);
    g_autoptr(GnawCase) kase = saved ? gnaw_case_move(saved, session->store, error) : NULL;
    if (!kase)
        return false;
    GnawSearchOptions options = {.type = &gnaw_graph_subject,
                                 .oracle = session->oracle,
                                 .journal = session->journal,
                                 .disk_limit = session->setup.disk_limit};
    g_autoptr(GnawVerdict) verdict = gnaw_verdict_from_json(json_object_get(fact, "verdict"));
    session->search = gnaw_search_new(&options, kase, verdict);
    session->search->options.limit = query_limit(session, gnaw_json_get_number(fact, "seconds"));
    *lost = json_incref(json_object_get(fact, "lost"));
    return true;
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
    g_autoptr(GnawCase) input = find_input(session);
    bool examined = gnaw_session_examine(session, input, ATTEMPTS, error);
    GnawSearch *search = session->search;
    if (!examined || !gnaw_verdict_is_failure(search->best.verdict)) {
        session->phase = "checking";
        g_clear_pointer(&session->search, gnaw_search_free);
        return examined;
    }
    search->options.limit = query_limit(session, search->best.verdict->seconds);
    g_autofree char *original = gnaw_output_path(session->output, "original");
    return gnaw_case_save(search->best.subject, original, true, error);
}

static bool refuse_unconfirmed(GnawSession *session, const json_t *lost, GError **error) {
    g_autoptr(GString) names = g_string_new(NULL);
    size_t index;
    json_t *name;
    json_array_foreach (lost, index, name)
        g_string_append_printf(names, "%s%s", index ? ", " : "", json_string_value(name));
    return gnaw_session_end_without_repro(session, error) &&
           gnaw_cannot(
               error,
               "the program fails (%.300s), but its graph, saved in %s/original, does not in another "
               "process. "
               "The bug %s%s%s",
               session->search->best.verdict->message, session->options->folder,
               names->len ? "needs "
                          : "needs something else that the program does, such as a patch to the compiler",
               names->str,
               names->len ? ", which gnaw cannot rebuild there: define it in a module that the script imports"
                          : ": put that in a module, and name it with --import");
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

static json_t *search_and_finish(GnawSession *session, const json_t *lost, GError **error) {
    GnawSearch *search = session->search;
    g_autoptr(GError) cause = NULL;
    search->options.improved = save_step;
    search->options.data = session;
    session->phase = NULL;
    g_autofree char *saved = gnaw_output_path(session->output, "result.json");
    session->is_behind = g_file_test(saved, G_FILE_TEST_EXISTS);
    if (!session->is_behind && !save_step(search, session, error))
        return NULL;
    if (gnaw_session_find_gpu(session, &cause) && gnaw_search_run(search, &cause) && !search->confirmed) {
        refuse_unconfirmed(session, lost, error);
        return NULL;
    }
    json_t *result = cause ? NULL : gnaw_session_finish(session, false, &cause);
    if (g_error_matches(cause, GNAW_ERROR, GNAW_ERROR_INPUT) && !search->confirmed &&
        !session->output->resumed)
        gnaw_output_abandon(session->output);
    if (is_stop(cause) && !(result = gnaw_session_finish(session, true, error)))
        return NULL;
    if (cause && !g_error_matches(cause, GNAW_ERROR, GNAW_ERROR_OUT_OF_TIME))
        g_propagate_error(error, g_steal_pointer(&cause));
    return result;
}

static bool open_session(GnawSession *session, GError **error) {
    const GnawSessionOptions *options = session->options;
    session->deadline = options->max_time ? session->started + options->max_time : 0;
    if (!options->oracle && !(session->versions = gnaw_python_call(
                                  options->python, "gnaw.worker.versions:versions", json_null(), error)))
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

json_t *gnaw_session_reduce(const GnawSessionOptions *options, GError **error) {
    g_auto(GnawSession) session = {.options = options, .phase = "starting", .started = gnaw_now()};
    g_autoptr(json_t) lost = NULL;
    g_autoptr(GError) cause = NULL;
    if (!open_session(&session, error))
        return NULL;
    bool started =
        gnaw_session_set_up(&session, session.output->work, &cause) &&
        (options->program ? start_from_program(&session, &lost, &cause) : start_from_input(&session, &cause));
    if (started)
        return session.search ? search_and_finish(&session, lost, error)
                              : end_without_failure(&session, "no-failure", error);
    if (g_error_matches(cause, GNAW_ERROR, GNAW_ERROR_OUT_OF_TIME) && !session.output->resumed)
        return end_without_failure(&session, "stopped", error);
    if (session.workers)
        gnaw_workers_rest(session.workers);
    if (!session.output->resumed &&
        (cause->code == GNAW_ERROR_INPUT || !gnaw_journal_count_verdicts(session.journal)))
        gnaw_output_abandon(session.output);
    g_propagate_error(error, g_steal_pointer(&cause));
    return NULL;
}

GnawVerdict *gnaw_session_check(const GnawSessionOptions *options, bool thorough, GError **error) {
    g_autoptr(GnawJournal) journal = gnaw_journal_open(NULL, error);
    g_auto(GnawSession) session = {
        .options = options, .journal = journal, .phase = "starting", .started = gnaw_now()};
    bool examined = journal &&
                    (session.versions = gnaw_python_call(options->python, "gnaw.worker.versions:versions",
                                                         json_null(), error)) &&
                    gnaw_session_set_up(&session, options->folder, error) &&
                    gnaw_session_examine(&session, options->input, thorough ? ATTEMPTS : 1, error);
    return examined ? gnaw_verdict_copy(session.search->best.verdict) : NULL;
}
