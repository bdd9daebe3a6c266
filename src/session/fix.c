/* --fix: running the program with one change after another, until it passes. docs/workarounds.md has the
 * rules. */
#include "fix/fix.h"
#include "base/file.h"
#include "base/process.h"
#include "reduce/op_names.h"
#include "session/state.h"

#include <math.h>

enum { MOST_BUGS = 4, MOST_RUNS = 24, MOST_REPEATS = 5, ENOUGH_SETTINGS = 2 };

typedef struct {
    GnawVerdict *verdict; /* as the program showed it */
    json_t *places;       /* the reduced case's ops, by gnaw_op_name_and_place */
    json_t *changes;
    guint repeats; /* how many runs in a row have to pass */
} Bug;

static void clear_bug(Bug *bug) {
    gnaw_verdict_free(bug->verdict);
    json_decref(bug->places);
    json_decref(bug->changes);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Bug, clear_bug)

typedef struct {
    GnawSession *session;
    json_t *result;
    json_t *tried;    /* result.json's */
    json_t *coverage; /* of the run that has passed */
    guint n_folders, n_runs;
    GError *error; /* ends all tries */
} Fixer;

static char *new_folder(Fixer *fixer) {
    return g_strdup_printf("%s/fix/%u", fixer->session->output->work, fixer->n_folders++);
}

/* Keeps the error if it is one that ends all tries. */
static void note_if_stop(Fixer *fixer, const GError *cause) {
    if (!fixer->error && (g_error_matches(cause, GNAW_ERROR, GNAW_ERROR_INTERRUPTED) ||
                          g_error_matches(cause, GNAW_ERROR, GNAW_ERROR_OUT_OF_TIME)))
        fixer->error = g_error_copy(cause);
}

static bool describe_bug(GnawSession *session, const json_t *result, Bug *bug, GError **error) {
    session->phase = NULL;
    g_autoptr(json_t) explanation = json_incref(json_object_get(result, "explanation"));
    if (!explanation && !(explanation = gnaw_search_explain(session->search, ENOUGH_SETTINGS, error)))
        return false;
    const char *first = session->options->program[0];
    GnawFixFacts facts = {gnaw_best_case(session->search), result,
                          json_object_get(explanation, "workarounds"),
                          json_object_get(session->capture, "code"),
                          g_str_has_suffix(first, ".py") && g_utf8_validate(first, -1, NULL) ? first : NULL};
    *bug = (Bug){gnaw_verdict_from_json(json_object_get(session->capture, "verdict")),
                 gnaw_case_op_names(facts.reduced, gnaw_op_name_and_place), gnaw_fix_list_changes(&facts),
                 MIN(session->search->tries, MOST_REPEATS)};
    return true;
}

static bool run_program(Fixer *fixer, const json_t *draft, GnawCapture *capture, GError **error) {
    GnawSession *session = fixer->session;
    g_autofree char *folder = new_folder(fixer);
    g_autofree char *log = g_build_filename(folder, "log", NULL);
    g_autofree char *store = g_build_filename(folder, "tensors", NULL);
    g_autoptr(GnawPython) python = gnaw_fix_python(session->options->python, draft);
    GnawWorkerOptions setup = session->setup;
    setup.python = python;
    GnawCaptureOptions plan = gnaw_session_plan(session, store);
    int64_t call = gnaw_json_get_int(json_object_get(session->capture, "call"), "number");
    plan.call = plan.call ? plan.call : call;
    plan.folder = folder;
    plan.store = store;
    plan.log = log;
    plan.keep_going = plan.quiet_stdout = false;
    plan.may_compile_nothing =
        json_is_number(json_object_get(draft, "share")) && !gnaw_json_get_number(draft, "share");
    session->phase = "trying a workaround";
    fixer->n_runs++;
    gnaw_capture_clear(capture);
    if (!gnaw_file_make_folder(store, error) ||
        !gnaw_capture(&plan, &setup, session->workers, capture, error))
        return false;
    /* A change that only keeps gnaw from checking the failing call is no cure. */
    const json_t *before = json_object_get(session->capture, "coverage");
    return capture->failures->len || plan.may_compile_nothing ||
           gnaw_json_get_int(capture->coverage, "calls_checked") >=
               gnaw_json_get_int(before, "calls_checked") ||
           gnaw_cannot(error, "fewer of its calls can be checked");
}

/* Whether it is plain, without a reduction, that the change has not cured the bug. */
static bool is_still_there(Fixer *fixer, const Bug *bug, const GnawFailure *failure) {
    if (!gnaw_verdict_may_be_same_bug(bug->verdict, failure->verdict))
        return false;
    if (!failure->kase)
        return true;
    g_autoptr(GnawJournal) journal = gnaw_journal_open(NULL, NULL);
    g_autoptr(GnawSearch) search =
        journal ? gnaw_session_search_aside(fixer->session, failure, journal) : NULL;
    g_autoptr(GnawVerdict) verdict =
        search ? gnaw_search_try_names(search, bug->places, gnaw_op_name_and_place, true) : NULL;
    return gnaw_verdict_may_be_same_bug(verdict, failure->verdict);
}

typedef struct {
    Fixer *fixer;
    const Bug *known;
    Bug *next;
    bool is_new;
} Comparison;

static bool is_known(GnawSession *other, void *data) {
    Comparison *comparison = data;
    g_autofree char *path = gnaw_output_path(other->output, "result.json");
    g_autoptr(GError) cause = NULL;
    g_autoptr(json_t) result = gnaw_json_read(path, &cause);
    comparison->is_new =
        result && describe_bug(other, result, comparison->next, &cause) &&
        !(gnaw_verdict_may_be_same_bug(comparison->known->verdict, comparison->next->verdict) &&
          json_equal(comparison->known->places, comparison->next->places));
    note_if_stop(comparison->fixer, cause);
    return !comparison->is_new;
}

/* Reduces the failure of a draft. True if it is another bug, which is then saved with the other failures. */
static bool find_next_bug(Fixer *fixer, const json_t *draft, GnawCapture *capture, const Bug *known,
                          Bug *next) {
    GnawSession *session = fixer->session, edited = *session;
    GnawSessionOptions options = *session->options;
    g_autoptr(GnawPython) python = gnaw_fix_python(options.python, draft);
    options.python = python;
    options.exports = NULL;
    edited.options = &options;
    edited.program = capture;
    g_autofree char *name = NULL;
    g_autofree char *folder = gnaw_session_next_other_folder(session, &name);
    gnaw_workers_rest(session->workers);
    gnaw_session_note(session, "there is a failure behind it, which is reduced in %s", folder);
    Comparison comparison = {fixer, known, next, false};
    g_autoptr(GError) cause = NULL;
    g_autoptr(json_t) result = gnaw_session_reduce_other(&edited, 0, folder, is_known, &comparison, &cause);
    note_if_stop(fixer, cause);
    if (comparison.is_new)
        json_array_append_new(json_object_get(fixer->result, "other_failures"),
                              gnaw_session_describe_other(name, result, capture->failures->pdata[0]));
    return comparison.is_new;
}

static json_t *find_cure(Fixer *fixer, const json_t *before, const Bug *bug, guint n_bugs);

/* The draft if the program passes with it, or one that also cures the bugs behind; or NULL. */
static json_t *try_draft(Fixer *fixer, json_t *draft, const Bug *bug, guint n_bugs) {
    g_auto(GnawCapture) capture = {0};
    g_autoptr(GError) cause = NULL;
    gnaw_session_note(fixer->session, "running the program with a change that %s",
                      gnaw_json_get_string(draft, "what"));
    for (guint passed = 0; run_program(fixer, draft, &capture, &cause) && !capture.failures->len;)
        if (++passed == bug->repeats) {
            fixer->coverage = json_incref(capture.coverage);
            return json_incref(draft);
        }
    note_if_stop(fixer, cause);
    const GnawFailure *failure = cause ? NULL : capture.failures->pdata[0];
    g_autofree char *outcome =
        g_strdup_printf("%.300s", failure ? failure->verdict->message : cause->message);
    json_array_append_new(fixer->tried, json_pack("{sOso}", "what", json_object_get(draft, "what"), "message",
                                                  gnaw_json_string(outcome)));
    g_auto(Bug) next = {0};
    bool goes_on = failure && n_bugs < MOST_BUGS && !is_still_there(fixer, bug, failure) &&
                   find_next_bug(fixer, draft, &capture, bug, &next);
    next.repeats = MAX(next.repeats, bug->repeats);
    return goes_on ? find_cure(fixer, draft, &next, n_bugs + 1) : NULL;
}

static json_t *find_cure(Fixer *fixer, const json_t *before, const Bug *bug, guint n_bugs) {
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    json_t *cured = NULL;
    for (size_t i = 0;
         i < json_array_size(bug->changes) && !cured && !fixer->error && fixer->n_runs < MOST_RUNS; i++) {
        g_autofree char *folder = new_folder(fixer);
        g_autoptr(json_t) draft = gnaw_fix_draft(fixer->session->options->python, before,
                                                 json_array_get(bug->changes, i), folder, &fixer->error);
        if (draft && g_hash_table_add(seen, g_strdup(gnaw_json_get_string(draft, "what"))))
            cured = try_draft(fixer, draft, bug, n_bugs);
    }
    return cured;
}

static bool time_step(Fixer *fixer, const json_t *draft, GnawStep *step, GError **error) {
    GnawSession *session = fixer->session;
    g_autoptr(GnawPython) python = gnaw_fix_python(session->options->python, draft);
    g_autofree char *folder = new_folder(fixer);
    GnawTimingOptions options = {session->options->program, folder,
                                 60 + 10 * gnaw_json_get_number(session->capture, "seconds"),
                                 gnaw_session_plan(session, NULL).note};
    return gnaw_fix_time_step(python, &options, step, error);
}

static json_t *if_known(double number) {
    return number < 0 ? NULL : json_real(round(number * 1e6) / 1e6);
}

/* Only a program with a wrong result has a compiled step to compare with. */
static json_t *offer(Fixer *fixer, const json_t *draft, bool runs_as_it_is, GError **error) {
    GnawSession *session = fixer->session;
    g_autofree char *path = gnaw_output_stage(session->output, GNAW_PATCH_FILE, error);
    g_autofree char *folder =
        path ? gnaw_fix_write_patch(session->options->python, draft, path, error) : NULL;
    if (!folder || !gnaw_output_publish(session->output, (const char *[]){GNAW_PATCH_FILE, NULL}, error))
        return NULL;
    gnaw_workers_rest(session->workers);
    session->phase = "timing a step";
    GnawStep before = {-1, -1, -1}, after;
    if (!gnaw_session_tick(session, error) || (runs_as_it_is && !time_step(fixer, NULL, &before, error)) ||
        !time_step(fixer, draft, &after, error))
        return NULL;
    json_t *share = after.share < 0 ? json_incref(json_object_get(draft, "share")) : if_known(after.share);
    return json_pack("{sOsbso?sos{so*so*so*}sO}", "what", json_object_get(draft, "what"), "verified", true,
                     "compiled_share", share, "folder", gnaw_json_string(folder), "step_seconds",
                     "workaround", if_known(after.compiled), "compiled", if_known(before.compiled), "eager",
                     if_known(after.eager < 0 ? before.eager : after.eager), "coverage", fixer->coverage);
}

static const char *why_none(const Fixer *fixer) {
    if (fixer->error)
        return fixer->error->message;
    if (fixer->n_runs >= MOST_RUNS)
        return "the program has been run as often as gnaw allows itself";
    return fixer->n_runs ? "the program passes with none of the changes that were tried"
                         : "no setting cures the reduced case, and no other change has a place in your files";
}

bool gnaw_session_fix(GnawSession *session, json_t *result, GError **error) {
    if (!session->options->fix)
        return true;
    g_auto(Bug) bug = {0};
    gnaw_output_remove(session->output, GNAW_PATCH_FILE);
    if (!gnaw_session_amend(session, result, NULL, error) || !describe_bug(session, result, &bug, error))
        return false;
    g_autoptr(json_t) tried = json_array();
    Fixer fixer = {session, result, .tried = tried};
    session->deadline = session->options->max_time ? gnaw_now() + session->options->max_time : 0;
    g_autoptr(json_t) draft = find_cure(&fixer, NULL, &bug, 1);
    session->deadline = 0;
    json_t *workaround = NULL;
    if (draft)
        workaround = offer(&fixer, draft, bug.verdict->kind == GNAW_WRONG_RESULT, error);
    else if (gnaw_process_go_on(error))
        workaround = json_pack("{snsbsnso}", "what", "verified", false, "compiled_share", "why",
                               gnaw_json_string(why_none(&fixer)));
    json_decref(fixer.coverage);
    g_clear_error(&fixer.error);
    json_object_set(workaround, "tried", tried);
    return workaround && json_object_set_new(result, "workaround", workaround) == 0;
}
