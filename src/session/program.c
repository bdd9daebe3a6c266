/* From the user's program to the case that a search starts on. */
#include "base/file.h"
#include "base/process.h"
#include "graph/draft.h"
#include "oracle/capture.h"
#include "print/print.h"
#include "session/state.h"

/* A program that takes longer to fail is too slow to be reduced as a whole. */
enum { SLOWEST_PROGRAM = 300, LONGEST_SCRIPT = 1 << 20 };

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

/* The last resort: a copy of the script itself. It has no assertion, so it cannot show a wrong result. */
static GnawCase *copy_script(const GnawSession *session, const GnawFailure *found, const char *store) {
    char **words = session->options->program;
    g_autofree char *text = NULL;
    gsize size = 0;
    if (found->verdict->kind == GNAW_WRONG_RESULT || found->seconds > SLOWEST_PROGRAM ||
        session->options->test || session->options->backend || !g_str_has_suffix(*words, ".py") ||
        !g_file_get_contents(*words, &text, &size, NULL) || size > LONGEST_SCRIPT ||
        !g_utf8_validate_len(text, size, NULL))
        return NULL;
    g_autoptr(GString) source = g_string_new(NULL);
    if (words[1]) {
        g_autoptr(json_t) arguments = gnaw_json_words(words + 1);
        gnaw_print_json_constant(g_string_append(source, "import sys\nsys.argv[1:] = "), arguments);
        g_string_append_c(source, '\n');
    }
    g_string_append_printf(source, "%s\n", text + (g_str_has_prefix(text, "\xEF\xBB\xBF") ? 3 : 0));
    g_string_replace(source, "\r\n", "\n", 0);
    g_autofree char *path = g_canonicalize_filename(*words, NULL);
    g_autofree char *folder = g_path_get_dirname(path);
    g_autoptr(json_t) json =
        json_pack("{sis{s[o]ss*}s{sss[s]}s{s[]s[]s[]}}", "format", GNAW_SOURCE_FORMAT, "settings", "path",
                  gnaw_json_string(folder), "device", session->program->has_used_gpu ? "cuda:0" : NULL,
                  "source", "check", "program", "lines", source->str, "graph", "inputs", "ops", "outputs");
    return gnaw_case_from_json(json, store, NULL);
}

static bool save_original(GnawSession *session, const GnawCase *kase, GError **error) {
    return gnaw_output_save_case(session->output, "original", kase, error) &&
           gnaw_journal_put(session->journal, GNAW_FACTS, "capture", session->capture, error);
}

GnawCaptureOptions gnaw_session_plan(const GnawSession *session, const char *source_store) {
    const GnawSessionOptions *options = session->options;
    return (GnawCaptureOptions){.program = options->program,
                                .folder = session->output->work,
                                .store = session->store,
                                .source_store = source_store,
                                .settings = &session->settings,
                                .call = options->call,
                                .every_call = options->every_call,
                                .keep_going = options->keep_going,
                                .quiet_stdout = options->quiet_stdout,
                                .limit = gnaw_session_timeout(session),
                                .note = options->note ? options->note : ignore_note};
}

static bool run_program(GnawSession *session, const char *source_store, GError **error) {
    const GnawSessionOptions *options = session->options;
    GnawCaptureOptions plan = gnaw_session_plan(session, source_store);
    plan.meanwhile = gnaw_session_search_ahead;
    plan.data = session;
    session->phase = "running the program";
    session->program = g_new0(GnawCapture, 1);
    if (!verify_backend(session, error) ||
        !gnaw_capture(&plan, &session->setup, session->workers, session->program, error))
        return false;
    GPtrArray *failures = session->program->failures;
    for (guint i = failures->len; i-- > 0;) {
        GnawVerdict *verdict = ((GnawFailure *)failures->pdata[i])->verdict;
        gnaw_verdict_require(verdict, options->check_str);
        if (!gnaw_verdict_is_failure(verdict) && failures->len == 1)
            return gnaw_bad_input(error, "the program's first failure lacks the text of --check-str: %.300s",
                                  verdict->message);
        if (!gnaw_verdict_is_failure(verdict))
            g_ptr_array_remove_index(failures, i);
    }
    return true;
}

/* Sets `capture`: {"coverage"}, and if something failed "verdict", "seconds", and maybe "lost", "call",
 * "line" and "code". */
static bool capture(GnawSession *session, bool *has_graph, GError **error) {
    g_autofree char *source_store = g_build_filename(session->output->work, "source-tensors", NULL);
    if (!session->program && !run_program(session, source_store, error))
        return false;
    session->capture = json_pack("{sO}", "coverage", session->program->coverage);
    if (!session->program->failures->len)
        return true;
    GnawFailure *found = session->program->failures->pdata[session->failure];
    json_object_update_new(session->capture, json_pack("{sO*sosO?sfsO*sO*sb}", "code", found->code, "verdict",
                                                       gnaw_verdict_json(found->verdict), "lost", found->lost,
                                                       "seconds", found->seconds, "call", found->call, "line",
                                                       found->line, "is_after_calls", found->is_after_calls));
    /* A copy of the script would show its first failure, whichever that is. */
    GnawCase *script = session->is_other ? NULL : copy_script(session, found, source_store);
    session->sources = g_steal_pointer(&found->sources);
    if (script)
        g_ptr_array_add(session->sources, script);
    *has_graph = found->kase;
    return !found->kase || save_original(session, found->kase, error);
}

bool gnaw_session_start_from_program(GnawSession *session, GError **error) {
    /* The journal has only the first failure. */
    session->capture = session->output->resumed && !session->options->keep_going
                           ? gnaw_journal_get(session->journal, GNAW_FACTS, "capture")
                           : NULL;
    bool has_case = session->capture;
    if (!session->capture && !capture(session, &has_case, error))
        return false;
    double most = session->options->max_time;
    session->deadline = most && !session->deadline ? gnaw_now() + most : session->deadline;
    if (!has_case)
        return true;
    g_autofree char *original = gnaw_output_path(session->output, "original");
    g_autoptr(GnawCase) saved = gnaw_case_load(original, error);
    g_autoptr(GnawCase) kase = saved ? gnaw_case_move(saved, session->store, error) : NULL;
    if (!kase)
        return false;
    GnawSearchOptions options = {.type = gnaw_subject_type_of(kase),
                                 .oracle = session->oracle,
                                 .journal = session->journal,
                                 .ahead = session->ahead,
                                 .ahead_limit = gnaw_session_query_limit(session, kase, 0),
                                 .disk_limit = session->setup.disk_limit};
    g_autoptr(GnawVerdict) verdict = gnaw_verdict_from_json(json_object_get(session->capture, "verdict"));
    session->search = gnaw_search_new(&options, kase, verdict);
    gnaw_session_limit_queries(session, gnaw_json_get_number(session->capture, "seconds"));
    return true;
}

/* Source is another program than the user's, so its failure has to be of the same sort to stand for theirs.
 */
static bool stands_for(const GnawSession *session, const GnawVerdict *verdict) {
    g_autoptr(GnawVerdict) own = gnaw_verdict_from_json(json_object_get(session->capture, "verdict"));
    if (!gnaw_verdict_is_failure(verdict) ||
        (gnaw_json_get_bool(session->capture, "is_after_calls") &&
         (verdict->kind == GNAW_WRONG_RESULT || !strchr(own->message, ':'))))
        return gnaw_verdict_is_failure(verdict);
    if (own->kind > GNAW_RUNTIME_ERROR)
        return own->kind == verdict->kind ||
               (own->kind != GNAW_HANG && verdict->kind > GNAW_RUNTIME_ERROR && verdict->kind != GNAW_HANG);
    return strncmp(own->message, verdict->message, strcspn(own->message, ":") + 1) == 0;
}

bool gnaw_session_start_from_source(GnawSession *session, GError **error) {
    if (session->search && session->sources && session->sources->len)
        gnaw_session_note(session, "the %s gives no repro, so gnaw turns to the program's source",
                          gnaw_best_case(session->search)->source ? "call" : "graph by itself");
    g_clear_pointer(&session->search, gnaw_search_free);
    session->is_refuted = false;
    while (session->sources && session->sources->len) {
        g_autoptr(GnawCase) source = g_ptr_array_steal_index(session->sources, 0);
        g_autoptr(GError) cause = NULL;
        session->phase = "checking";
        bool ran = gnaw_session_start_search(session, source, &cause);
        if (ran)
            gnaw_session_limit_queries(session, gnaw_json_get_number(session->capture, "seconds"));
        if (!(ran && gnaw_search_find_failure(session->search, 1, &cause)) &&
            !g_error_matches(cause, GNAW_ERROR, GNAW_ERROR_INPUT)) {
            g_propagate_error(error, g_steal_pointer(&cause));
            return false;
        }
        const GnawFinding *found = cause ? NULL : &session->search->best;
        if (found && stands_for(session, found->verdict)) {
            json_object_set_new(session->capture, "verdict", gnaw_verdict_json(found->verdict));
            gnaw_output_remove(session->output, "result.json");
            json_array_clear(session->history);
            return save_original(session, found->subject, error);
        }
        const char *why = cause                              ? cause->message
                          : found && found->verdict->message ? found->verdict->message
                                                             : "it passes";
        json_object_set_new(session->capture, "source_outcome", gnaw_json_string(why));
        if (!gnaw_output_holds(session->output, "original/case.json") &&
            !gnaw_output_save_case(session->output, "original", source, error))
            return false;
        session->phase = "checking";
        g_clear_pointer(&session->search, gnaw_search_free);
    }
    return true;
}

bool gnaw_session_refuse_unconfirmed(GnawSession *session, GError **error) {
    g_autoptr(GnawVerdict) verdict = gnaw_verdict_from_json(json_object_get(session->capture, "verdict"));
    g_autofree char *original = gnaw_output_path(session->output, "original");
    g_autoptr(GString) advice = g_string_new(NULL);
    size_t index;
    json_t *name;
    json_array_foreach (json_object_get(session->capture, "lost"), index, name)
        g_string_append_printf(advice, "%s%s", index ? ", " : "The bug needs ", json_string_value(name));
    g_string_append(advice,
                    advice->len
                        ? ", which gnaw cannot rebuild there: define it in a module that the script imports"
                        : "The bug needs something else that the program does, such as a patch to the "
                          "compiler: put that in a module, and name it with --import");
    if (gnaw_json_get_string(session->capture, "source_outcome"))
        g_string_append_printf(advice, ". As source: %.300s",
                               gnaw_json_get_string(session->capture, "source_outcome"));
    if (!gnaw_session_end_without_repro(session, error))
        return false;
    if (!g_file_test(original, G_FILE_TEST_EXISTS))
        return gnaw_cannot(
            error, "the program fails only when it is compiled (%.300s), but gnaw cannot make a case of that",
            verdict->message);
    return gnaw_cannot(
        error,
        "the program fails (%.300s), but its case, saved in %s/original, does not in another process. %s",
        verdict->message, session->options->folder, advice->str);
}
