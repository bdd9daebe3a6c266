/* From the user's program to the case that a search starts on. */
#include "base/file.h"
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
static GnawCase *copy_script(const GnawSession *session, const GnawCapture *found, const char *store) {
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
                  gnaw_json_string(folder), "device", found->has_used_gpu ? "cuda:0" : NULL, "source",
                  "check", "program", "lines", source->str, "graph", "inputs", "ops", "outputs");
    return gnaw_case_from_json(json, store, NULL);
}

static json_t *describe_coverage(const GnawSession *session, const GnawCapture *found) {
    guint n_graphs = found->n_graphs - found->n_unchecked;
    if (!found->verdict)
        gnaw_session_note(session, "checked %s of %u graph%s, and %jd of %jd whole calls%s",
                          session->options->every_call ? "every call" : "the first calls", n_graphs,
                          n_graphs == 1 ? "" : "s", (intmax_t)found->n_checked_calls,
                          (intmax_t)found->n_calls,
                          found->n_checked_calls < found->n_calls && !session->options->every_call
                              ? "; --every-call checks more"
                              : "");
    return json_pack("{sIsIsisisO}", "calls_seen", (json_int_t)found->n_calls, "calls_checked",
                     (json_int_t)found->n_checked_calls, "graphs_seen", found->n_graphs, "graphs_checked",
                     n_graphs, "skipped", found->skipped);
}

static bool save_original(GnawSession *session, const GnawCase *kase, GError **error) {
    g_autofree char *original = gnaw_output_path(session->output, "original");
    return gnaw_case_save(kase, original, true, error) &&
           gnaw_journal_put(session->journal, GNAW_FACTS, "capture", session->capture, error);
}

/* Sets `capture`: {"coverage"}, and if something failed "verdict", "seconds", and maybe "lost", "call" and
 * "line". */
static bool capture(GnawSession *session, bool *has_graph, GError **error) {
    const GnawSessionOptions *options = session->options;
    g_autofree char *source_store = g_build_filename(session->output->work, "source-tensors", NULL);
    GnawCaptureOptions plan = {options->program,
                               session->output->work,
                               session->store,
                               source_store,
                               &session->settings,
                               options->every_call,
                               options->quiet_stdout,
                               gnaw_session_timeout(session),
                               options->note ? options->note : ignore_note};
    g_auto(GnawCapture) found = {0};
    session->phase = "running the program";
    if (!verify_backend(session, error) ||
        !gnaw_capture(&plan, &session->setup, session->workers, &found, error))
        return false;
    session->capture = json_pack("{so}", "coverage", describe_coverage(session, &found));
    if (!found.verdict)
        return true;
    gnaw_verdict_require(found.verdict, options->check_str);
    if (!gnaw_verdict_is_failure(found.verdict))
        return gnaw_bad_input(error, "the program's first failure lacks the text of --check-str: %.300s",
                              found.verdict->message);
    json_object_update_new(session->capture,
                           json_pack("{sosO?sfsO*sO*sb}", "verdict", gnaw_verdict_json(found.verdict), "lost",
                                     found.lost, "seconds", found.seconds, "call", found.call, "line",
                                     found.line, "is_after_calls", found.is_after_calls));
    GnawCase *script = copy_script(session, &found, source_store);
    session->sources = g_steal_pointer(&found.sources);
    if (script)
        g_ptr_array_add(session->sources, script);
    *has_graph = found.kase;
    return !found.kase || save_original(session, found.kase, error);
}

bool gnaw_session_start_from_program(GnawSession *session, GError **error) {
    session->capture =
        session->output->resumed ? gnaw_journal_get(session->journal, GNAW_FACTS, "capture") : NULL;
    bool has_case = session->capture;
    if (!session->capture && !capture(session, &has_case, error))
        return false;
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
        g_autofree char *original = gnaw_output_path(session->output, "original");
        if (!g_file_test(original, G_FILE_TEST_EXISTS) && !gnaw_case_save(source, original, true, error))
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
