#include "triage/triage.h"

#include "base/file.h"
#include "base/process.h"
#include "oracle/machine.h"
#include "report/report.h"
#include "search/journal.h"
#include "session/ledger.h"
#include "session/lock.h"
#include "triage/groups.h"
#include "triage/runner.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SECONDS_FOR_AN_INPUT = 3600, SECONDS_BETWEEN_SAVES = 10 };

typedef struct {
    const GnawSessionOptions *options;
    const char *device;
    char *folder, *work, *staged;
    GnawLock *lock;
    GnawLedger *ledger;
    GnawJournal *journal; /* its facts "0", "1" and so on are the outcomes, as they came */
    guint n_outcomes;
    GnawGroups *groups;
    json_t *versions;
    GnawRunner *runner;
    GPtrArray *tasks; /* those that are running */
    guint n_pending;  /* with those */
    guint cores;      /* for each task */
} Triage;

static void free_task(gpointer data) {
    GnawTask *task = data;
    g_strfreev(task->words);
    g_strfreev(task->known);
    g_free(task->folder);
    g_free(task->problem);
    g_free(task);
}

static void clear_triage(Triage *triage) {
    if (triage->runner)
        triage->runner->free(triage->runner);
    g_clear_pointer(&triage->tasks, g_ptr_array_unref);
    g_clear_pointer(&triage->groups, gnaw_groups_free);
    g_clear_pointer(&triage->journal, gnaw_journal_free);
    g_clear_pointer(&triage->ledger, gnaw_ledger_free);
    if (triage->work) {
        gnaw_file_remove_tree(triage->staged);
        rmdir(triage->work); /* unless it holds reductions that can resume */
    }
    g_clear_pointer(&triage->lock, gnaw_lock_free);
    json_decref(triage->versions);
    g_free(triage->folder);
    g_free(triage->work);
    g_free(triage->staged);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Triage, clear_triage)

G_GNUC_PRINTF(2, 3) static void note(const Triage *triage, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    triage->options->note(text);
}

static void note_kept(const char *name, const char *to, void *triage) {
    note(triage, "moved %s to %s in the output folder, since gnaw needs its name and it may hold your work",
         name, to);
}

static bool claim_folder(Triage *triage, GError **error) {
    const char *typed = triage->options->folder;
    triage->folder = g_canonicalize_filename(typed, NULL);
    if (!g_utf8_validate(triage->folder, -1, NULL))
        return gnaw_bad_input(error, "the path of %s is not UTF-8: name another folder with -o", typed);
    if (g_file_test(typed, G_FILE_TEST_IS_REGULAR))
        return gnaw_bad_input(error, "%s is a file: name a folder with -o", typed);
    if (!gnaw_file_make_folder(triage->folder, error) ||
        !(triage->lock = gnaw_lock_take(triage->folder, typed, error)))
        return false;
    g_autofree char *path = g_build_filename(triage->folder, GNAW_TRIAGE_JOURNAL, NULL);
    g_autoptr(GDir) entries = g_dir_open(triage->folder, 0, error);
    for (const char *name;
         entries && !g_file_test(path, G_FILE_TEST_EXISTS) && (name = g_dir_read_name(entries));)
        if (!g_str_equal(name, GNAW_LOCK_FILE))
            return gnaw_bad_input(
                error, "%s holds files that are not a triage's: name another folder with -o", typed);
    if (!entries || !(triage->journal = gnaw_journal_open(path, error)))
        return false;
    (void)chmod(path, 0600);
    triage->ledger =
        gnaw_ledger_open(triage->folder, (GnawLedgerOptions){GNAW_LEDGER_FILE, true, note_kept, triage});
    triage->work = g_build_filename(triage->folder, ".gnaw-work", NULL);
    triage->staged = g_build_filename(triage->work, "staged", NULL);
    gnaw_file_remove_tree(triage->staged);
    return g_mkdir_with_parents(triage->staged, 0700) == 0 ||
           gnaw_cannot_do(error, "make the folder", triage->staged);
}

/* The input of an outcome whose reduction has been removed is done again. */
static void read_outcomes(Triage *triage) {
    triage->groups = gnaw_groups_new(triage->folder);
    for (;; triage->n_outcomes++) {
        g_autofree char *key = g_strdup_printf("%u", triage->n_outcomes);
        g_autoptr(json_t) outcome = gnaw_journal_get(triage->journal, GNAW_FACTS, key);
        if (!outcome)
            return;
        gnaw_groups_add(triage->groups, outcome, NULL);
    }
}

static void add_number(GStrvBuilder *words, const char *option, double number) {
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    g_strv_builder_add_many(words, option, g_ascii_dtostr(text, sizeof text, number), NULL);
}

/* The command, and the options that can change a verdict. */
static GStrvBuilder *begin_words(const Triage *triage, const GnawInput *input) {
    const GnawSessionOptions *options = triage->options;
    GStrvBuilder *words = g_strv_builder_new();
    g_strv_builder_add_many(words, input->is_program ? "run" : "reduce", "--explain", NULL);
    if (options->backend)
        g_strv_builder_add_many(words, "--backend", options->backend, NULL);
    for (char **module = options->imports; module && *module; module++)
        g_strv_builder_add_many(words, "--import", *module, NULL);
    if (options->every_call && input->is_program)
        g_strv_builder_add(words, "--every-call");
    if (triage->device && !input->is_program)
        g_strv_builder_add_many(words, "--device", triage->device, NULL);
    if (options->timeout)
        add_number(words, "--timeout", options->timeout);
    if (options->rtol >= 0)
        add_number(words, "--rtol", options->rtol);
    if (options->atol >= 0)
        add_number(words, "--atol", options->atol);
    return words;
}

static void make_key(const Triage *triage, const GnawInput *input, char key[GNAW_HASH_SIZE]) {
    g_autoptr(GStrvBuilder) builder = begin_words(triage, input);
    g_autofree char *versions = gnaw_json_text(triage->versions);
    g_strv_builder_add_many(builder, input->path, input->hash, versions, NULL);
    g_auto(GStrv) words = g_strv_builder_end(builder);
    g_autofree char *text = g_strjoinv("\n", words);
    gnaw_store_hash(text, strlen(text), key);
}

static json_t *describe_limits(const Triage *triage) {
    const GnawSessionOptions *options = triage->options;
    return json_pack("[fiI]", options->max_time, options->jobs, (json_int_t)options->memory_limit);
}

/* An input that has had an error is tried again under other limits. */
static bool is_done(const Triage *triage, const GnawInput *input) {
    char key[GNAW_HASH_SIZE];
    make_key(triage, input, key);
    g_autoptr(json_t) path = gnaw_json_string(input->path);
    const json_t *outcome = gnaw_groups_outcome(triage->groups, json_string_value(path));
    g_autoptr(json_t) limits = describe_limits(triage);
    return g_strcmp0(gnaw_json_get_string(outcome, "key"), key) == 0 &&
           (!json_object_get(outcome, "limits") || json_equal(json_object_get(outcome, "limits"), limits));
}

/* Its folder is named for the input, and is the same in each triage, so that the reduction resumes. */
static bool start_task(Triage *triage, const GnawInput *input, GError **error) {
    const GnawSessionOptions *options = triage->options;
    char key[GNAW_HASH_SIZE];
    make_key(triage, input, key);
    g_autofree char *stem = g_path_get_basename(input->path);
    g_strcanon(stem, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-.", '_');
    stem[strcspn(stem, ".")] = '\0';
    g_autoptr(GStrvBuilder) words = begin_words(triage, input);
    g_strv_builder_add(words, "--quiet");
    add_number(words, "-j", triage->cores);
    if (options->memory_limit)
        add_number(words, "--memory-limit", (double)options->memory_limit);
    GnawTask *task = g_new(GnawTask, 1);
    *task = (GnawTask){input,
                       g_strv_builder_end(words),
                       gnaw_groups_list_known(triage->groups),
                       g_strdup_printf("%s/%.60s-%.12s", triage->work, stem, key),
                       options->max_time ? options->max_time : SECONDS_FOR_AN_INPUT,
                       .started = gnaw_now()};
    g_ptr_array_add(triage->tasks, task);
    return gnaw_file_make_folder(task->folder, error) && triage->runner->start(triage->runner, task, error);
}

/* Gives the name under which it now lies in reductions/. */
static char *keep_reduction(const Triage *triage, const GnawTask *task, const char *out, GError **error) {
    g_autofree char *parent = g_build_filename(triage->folder, GNAW_TRIAGE_REDUCTIONS, NULL);
    g_autofree char *first = g_build_filename(parent, strrchr(task->folder, '/'), NULL);
    if (!gnaw_file_make_folder(parent, error))
        return NULL;
    g_autofree char *path =
        g_file_test(first, G_FILE_TEST_EXISTS) ? gnaw_file_make_numbered_folder(first) : g_strdup(first);
    if (path && rename(out, path) == 0)
        return g_path_get_basename(path);
    (void)gnaw_cannot_do(error, "write", first);
    return NULL;
}

static json_t *describe_error(const Triage *triage, const GnawTask *task, GError **error) {
    g_autofree char *log = g_build_filename(task->folder, "log", NULL);
    g_autofree char *tail = gnaw_python_log_tail(log);
    const char *said = g_strrstr(tail, "gnaw: ");
    g_autofree char *name = g_strconcat("logs", strrchr(task->folder, '/'), ".txt", NULL);
    g_autofree char *staged = g_build_filename(triage->staged, name, NULL);
    g_autofree char *parent = g_path_get_dirname(staged);
    if (!gnaw_file_make_folder(parent, error))
        return NULL;
    bool has_log = chmod(log, 0600) == 0 && rename(log, staged) == 0;
    if (has_log && !gnaw_ledger_publish(triage->ledger, triage->staged, (const char *[]){name, NULL}, error))
        return NULL;
    const char *message = task->problem ? task->problem
                          : said        ? said + strlen("gnaw: ")
                                        : "its reduction was killed";
    json_t *outcome =
        json_pack("{sssosisoss*}", "status", "error", "message", gnaw_json_string(message), "exit",
                  task->status == 2 ? 2 : 3, "limits", describe_limits(triage), "log", has_log ? name : NULL);
    g_autoptr(json_t) result = json_pack("{sO}", "failure", outcome);
    gnaw_report_hide_secrets(result, NULL);
    return outcome;
}

static json_t *describe_outcome(const Triage *triage, const GnawTask *task, GError **error) {
    g_autofree char *out = g_build_filename(task->folder, "out", NULL);
    g_autofree char *path = g_build_filename(out, "result.json", NULL);
    g_autoptr(json_t) result = task->status == 0 || task->status == 1 ? gnaw_json_read(path, NULL) : NULL;
    json_t *skipped = json_object_get(json_object_get(result, "coverage"), "skipped");
    if (!result)
        return describe_error(triage, task, error);
    if (task->status == 1)
        return json_pack("{sssO*}", "status", "passed", "skipped", json_array_size(skipped) ? skipped : NULL);
    const char *known = gnaw_json_get_string(result, "duplicate_of");
    g_autofree char *name = known ? g_path_get_basename(known) : keep_reduction(triage, task, out, error);
    return name ? json_pack("{ssss}", "status", known ? "duplicate" : "reduced", "reduction", name) : NULL;
}

static bool end_task(Triage *triage, GnawTask *task, GError **error) {
    g_autoptr(json_t) outcome = describe_outcome(triage, task, error);
    if (!outcome)
        return false;
    char key[GNAW_HASH_SIZE];
    make_key(triage, task->input, key);
    json_object_update_new(outcome, json_pack("{sososssf}", "input", gnaw_json_string(task->input->name),
                                              "path", gnaw_json_string(task->input->path), "key", key,
                                              "seconds", round((gnaw_now() - task->started) * 8) / 8));
    g_autofree char *number = g_strdup_printf("%u", triage->n_outcomes++);
    if (!gnaw_journal_put(triage->journal, GNAW_FACTS, number, outcome, error) ||
        !gnaw_groups_add(triage->groups, outcome, error))
        return false;
    const char *message = gnaw_json_get_string(outcome, "message"),
               *status = gnaw_json_get_string(outcome, "status");
    note(triage, "%s: %.200s; %u to go", task->input->name, message ? message : status, --triage->n_pending);
    gnaw_file_remove_tree(task->folder);
    g_ptr_array_remove_fast(triage->tasks, task);
    return true;
}

static json_t *save(const Triage *triage, GError **error) {
    g_autoptr(json_t) json = gnaw_groups_json(triage->groups);
    json_object_set_new(json, "pending", json_integer(triage->n_pending));
    g_autofree char *page = gnaw_triage_page(json, triage->folder);
    g_autofree char *json_path = g_build_filename(triage->staged, "triage.json", NULL);
    g_autofree char *page_path = g_build_filename(triage->staged, "triage.html", NULL);
    return gnaw_json_write(json_path, json, error) && gnaw_file_write_text(page_path, page, error) &&
                   gnaw_ledger_publish(triage->ledger, triage->staged,
                                       (const char *[]){"triage.html", "triage.json", NULL}, error)
               ? g_steal_pointer(&json)
               : NULL;
}

static bool run_tasks(Triage *triage, const GPtrArray *pending, GError **error) {
    GnawRunner *runner = triage->runner;
    double next_save = 0;
    for (guint next = 0; triage->n_pending;) {
        for (; next < pending->len && runner->has_room(runner, pending->pdata[next]); next++)
            if (!start_task(triage, pending->pdata[next], error))
                return false;
        g_autoptr(GPtrArray) ended = g_ptr_array_new();
        if (!runner->poll(runner, ended, error))
            return false;
        for (guint i = 0; i < ended->len; i++)
            if (!end_task(triage, ended->pdata[i], error))
                return false;
        if (ended->len && gnaw_now() > next_save) {
            g_autoptr(json_t) saved = save(triage, error);
            if (!saved)
                return false;
            next_save = gnaw_now() + SECONDS_BETWEEN_SAVES;
        }
    }
    return true;
}

static bool run_pending(Triage *triage, const GPtrArray *pending, const char *ray, GError **error) {
    const GnawSessionOptions *options = triage->options;
    guint jobs = options->jobs ? options->jobs : gnaw_machine_cores();
    g_autofree char *log = g_build_filename(triage->staged, "runner.log", NULL);
    triage->cores = ray ? 1 : CLAMP(jobs / pending->len, 1, 8);
    triage->runner =
        ray ? gnaw_runner_ray(options->python, ray, options->jobs, log, error)
            : gnaw_runner_local(options->python, MIN(jobs, pending->len),
                                options->memory_limit ? options->memory_limit : gnaw_machine_memory(), log,
                                error);
    return triage->runner && run_tasks(triage, pending, error);
}

json_t *gnaw_triage(const GnawSessionOptions *options, char **paths, const char *ray, const char *device,
                    GError **error) {
    g_autoptr(GPtrArray) inputs = gnaw_triage_list_inputs(paths, error);
    g_auto(Triage) triage = {options, device, .tasks = g_ptr_array_new_with_free_func(free_task)};
    if (!inputs ||
        !(triage.versions =
              gnaw_python_call(options->python, "gnaw.modules.installed:versions", json_null(), error)) ||
        !claim_folder(&triage, error))
        return NULL;
    read_outcomes(&triage);
    g_autoptr(GPtrArray) pending = g_ptr_array_new();
    for (guint i = 0; i < inputs->len; i++)
        if (!is_done(&triage, inputs->pdata[i]))
            g_ptr_array_add(pending, inputs->pdata[i]);
    triage.n_pending = pending->len;
    note(&triage, "%u input%s to do, and %u done before", pending->len, pending->len == 1 ? "" : "s",
         inputs->len - pending->len);
    bool is_whole = !pending->len || run_pending(&triage, pending, ray, error);
    return save(&triage, is_whole ? error : NULL);
}
