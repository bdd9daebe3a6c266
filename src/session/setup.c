/* From the options to the workers, the settings and the limits. */
#include "base/file.h"
#include "base/process.h"
#include "graph/draft.h"
#include "harness/backend.h"
#include "oracle/machine.h"
#include "session/state.h"

#include <errno.h>
#include <unistd.h>

void gnaw_session_note(const GnawSession *session, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (session->options->note)
        session->options->note(text);
}

bool gnaw_session_tick(void *data, GError **error) {
    const GnawSession *session = data;
    const GnawSearch *search = session->search;
    if (session->watcher && !gnaw_watcher_go_on(session->watcher))
        return gnaw_cannot(error, "the program has ended its compile");
    GnawProgress progress = {session->phase ? session->phase : search->phase,
                             search ? gnaw_case_size(gnaw_best_case(search)) : 0,
                             gnaw_journal_count_verdicts(session->journal), gnaw_now() - session->started,
                             search && gnaw_best_case(search)->source};
    if (session->options->progress)
        session->options->progress(&progress);
    bool is_late = session->deadline && gnaw_now() > session->deadline;
    if (is_late)
        g_set_error_literal(error, GNAW_ERROR, GNAW_ERROR_OUT_OF_TIME, "--max-time is up");
    return !is_late;
}

double gnaw_session_timeout(const GnawSession *session) {
    return session->options->timeout ? session->options->timeout : 1800;
}

static void add_folder(json_t *path, const char *file) {
    g_autofree char *whole = g_canonicalize_filename(file, NULL);
    g_autofree char *folder = g_path_get_dirname(whole);
    g_autoptr(json_t) entry = gnaw_json_string(folder);
    if (!json_equal(entry, json_array_get(path, json_array_size(path) - 1)))
        json_array_append(path, entry);
}

/* Modules are looked for as Python would, and beside the script. */
static bool read_command_line(GnawSession *session, GError **error) {
    const GnawSessionOptions *options = session->options;
    g_autoptr(json_t) imports = json_array();
    g_autoptr(json_t) path = json_array();
    for (char **module = options->imports; module && *module; module++) {
        bool is_file = g_str_has_suffix(*module, ".py") && g_file_test(*module, G_FILE_TEST_EXISTS);
        g_autofree char *name = is_file ? g_path_get_basename(*module) : g_strdup(*module);
        name[strlen(name) - (is_file ? strlen(".py") : 0)] = '\0';
        json_array_append_new(imports, gnaw_json_string(name));
        add_folder(path, is_file ? *module : "here");
    }
    bool names_module = options->backend && strchr(options->backend, ':');
    if (names_module)
        add_folder(path, "here");
    if ((names_module || options->imports) && options->program && options->program[0][0] != '-')
        add_folder(path, options->program[0]);
    g_autoptr(json_t) settings = json_pack(
        "{so*sO*sO*}", "backend", options->backend ? gnaw_json_string(options->backend) : NULL, "imports",
        json_array_size(imports) ? imports : NULL, "path", json_array_size(path) ? path : NULL);
    return gnaw_settings_from_json(session->arena = gnaw_arena_new(NULL), settings, &session->settings,
                                   error);
}

/* Workers write many small files, build in them, and map files that they have removed. A network makes all
 * of that slow. The link lets the next gnaw remove the folder if this one is killed. */
static bool make_local_folder(GnawSession *session, const char *work, GError **error) {
    if (!gnaw_machine_is_remote(work))
        return true;
    g_autofree char *link = g_build_filename(work, GNAW_LOCAL_LINK, NULL);
    return (session->local = g_dir_make_tmp("gnaw-XXXXXX", error)) &&
           (symlink(session->local, link) == 0 || errno == EPERM || errno == EOPNOTSUPP ||
            gnaw_cannot_do(error, "write", link));
}

bool gnaw_session_set_up(GnawSession *session, const char *work, GError **error) {
    const GnawSessionOptions *options = session->options;
    session->unexported = json_object();
    if (session->output)
        session->output->note = options->note;
    session->store = g_build_filename(work, "tensors", NULL);
    if (!make_local_folder(session, work, error))
        return false;
    session->setup = (GnawWorkerOptions){
        .python = options->python,
        .folder = session->local ? session->local : work,
        .jobs = options->jobs ? options->jobs : MIN(gnaw_machine_cores(), 8),
        .memory_limit = options->memory_limit ? options->memory_limit : gnaw_machine_memory(),
        .gpu_memory_limit = options->memory_limit,
        .disk_limit = options->disk_limit ? options->disk_limit : gnaw_machine_disk(work),
        .for_modules = options->input && options->input->module,
        .offload = options->offload,
        .rules = {{options->rtol, options->atol},
                  options->test,
                  options->test_format ? options->test_format : "case",
                  options->check_str},
        .tick = gnaw_session_tick,
        .data = session,
    };
    session->workers = options->oracle ? NULL : gnaw_workers_new(&session->setup);
    session->oracle = options->oracle ? options->oracle : session->workers;
    return read_command_line(session, error) && gnaw_file_make_folder(session->store, error);
}

void gnaw_session_clear(GnawSession *session) {
    gnaw_session_end_waiting(session);
    g_clear_pointer(&session->workers, gnaw_workers_free);
    g_clear_pointer(&session->search, gnaw_search_free);
    g_clear_pointer(&session->ahead, gnaw_journal_free);
    g_clear_pointer(&session->output, gnaw_output_free);
    if (session->local)
        gnaw_file_remove_tree(session->local);
    g_free(session->local);
    g_free(session->store);
    g_free(session->module);
    json_decref(session->gpu_versions);
    json_decref(session->versions);
    g_clear_pointer(&session->arena, gnaw_arena_unref);
    json_decref(session->history);
    json_decref(session->capture);
    g_clear_pointer(&session->sources, g_ptr_array_unref);
    json_decref(session->unexported);
}

/* Queries do not get variables such as TORCHINDUCTOR_FREEZING, so that a case holds all that it depends on.
 */
static bool add_config_of_variables(const GnawSession *session, GnawCase *kase, GError **error) {
    g_auto(GStrv) all = g_get_environ();
    g_auto(GStrv) kept = gnaw_workers_environment(all);
    if (!session->workers || kase->module || g_strv_length(kept) == g_strv_length(all))
        return true;
    g_autoptr(json_t) json =
        gnaw_python_call(session->options->python, "gnaw.case.settings:of_variables", json_null(), error);
    GnawSettings asked;
    if (!json || !gnaw_settings_from_json(kase->arena, json, &asked, error))
        return false;
    gnaw_settings_override(kase->arena, &kase->settings, &asked);
    return true;
}

/* The case with the settings of the command line, and with its tensors in the session's store. */
static GnawCase *adapt(const GnawSession *session, const GnawCase *kase, GError **error) {
    GnawDraft draft = gnaw_draft_begin(kase);
    GnawSettings *settings = &draft.kase.settings;
    gnaw_settings_override(draft.kase.arena, settings, &session->settings);
    settings->backward &= gnaw_backend_for(settings, false)->has_gradients;
    if (session->versions)
        settings->torch = gnaw_json_get_string(session->versions, "torch");
    bool has_config = add_config_of_variables(session, &draft.kase, error);
    g_autoptr(GnawCase) adapted = gnaw_draft_finish(&draft);
    return has_config ? gnaw_case_move(adapted, session->store, error) : NULL;
}

bool gnaw_session_start_search(GnawSession *session, const GnawCase *input, GError **error) {
    if (input->source && session->options->test)
        return gnaw_bad_input(error, "the case is Python source, and --test takes only graphs");
    const char *backend = session->options->backend;
    if (input->module &&
        ((backend && !g_str_equal(backend, "xla")) || g_strcmp0(session->options->test_format, "pt2") == 0))
        return gnaw_bad_input(
            error, "a module of StableHLO takes --backend xla, or a --test that does not get a .pt2");
    GnawSearchOptions options = {.type = gnaw_subject_type_of(input),
                                 .oracle = session->oracle,
                                 .journal = session->journal,
                                 .limit = gnaw_session_timeout(session),
                                 .disk_limit = session->setup.disk_limit};
    g_autoptr(GnawCase) kase = adapt(session, input, error);
    if (!kase)
        return false;
    session->search = gnaw_search_new(&options, kase, NULL);
    session->phase = NULL;
    return true;
}

double gnaw_session_query_limit(const GnawSession *session, const GnawCase *kase, double seconds) {
    /* A query is about a part of what took `seconds` as a whole. */
    double timeout = gnaw_session_timeout(session);
    return session->options->timeout ? timeout : MIN(timeout, MAX(kase->source ? 60 : 300, 10 * seconds));
}

void gnaw_session_limit_queries(GnawSession *session, double seconds) {
    GnawSearch *search = session->search;
    search->options.limit = gnaw_verdict_is(search->best.verdict, GNAW_HANG)
                                ? gnaw_session_timeout(session)
                                : gnaw_session_query_limit(session, gnaw_best_case(search), seconds);
}

bool gnaw_session_examine(GnawSession *session, const GnawCase *input, guint attempts, GError **error) {
    if (!gnaw_session_start_search(session, input, error) ||
        !gnaw_search_find_failure(session->search, attempts, error))
        return false;
    const GnawVerdict *verdict = session->search->best.verdict;
    const char *message = verdict->message;
    if (verdict->unjudged)
        gnaw_session_note(session,
                          "values are not checked: the backend draws other random numbers than eager mode");
    if (gnaw_verdict_is(verdict, GNAW_OK) && message)
        gnaw_session_note(session, "there is a failure, but without the text of --check-str: %.300s",
                          message);
    if (!gnaw_verdict_is(verdict, GNAW_INVALID))
        return true;
    if (verdict->memory)
        return gnaw_cannot(error, "the case cannot be run: %s", message);
    return gnaw_bad_input(error, "%s%s", verdict->eager ? "the case fails without the compiler too: " : "",
                          message);
}
