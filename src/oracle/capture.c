#include "oracle/program.h"

#include "base/file.h"
#include "base/process.h"
#include "oracle/job_dir.h"
#include "oracle/launch.h"
#include "oracle/outcome.h"

#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* How many calls may wait for a backward pass, to have their gradients checked. Each holds its inputs on
 * disk. */
enum { WAITING_CALLS = 256 };
/* With --keep-going, how many failures are kept to be reduced. */
enum { MOST_FAILURES = 200 };
/* The seconds that a process which hangs gets to react to an interrupt. */
enum { GRACE = 3 };

GStrv gnaw_program_list_job_dirs(const GnawProgram *program) {
    g_autoptr(GStrvBuilder) job_dirs = g_strv_builder_new();
    g_autoptr(GDir) folder = g_dir_open(program->folder, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        g_autofree char *job_dir = g_build_filename(program->folder, name, NULL);
        if (g_ascii_isdigit(*name))
            g_strv_builder_add(job_dirs, job_dir);
    }
    return g_strv_builder_end(job_dirs);
}

json_t *gnaw_program_read_graph(const char *job_dir, int number) {
    g_autofree char *name = g_strdup_printf("%d.json", number);
    return gnaw_job_read(job_dir, name);
}

GnawCase *gnaw_program_case_of(const char *job_dir, const json_t *graph, GError **error) {
    g_autofree char *store = g_build_filename(job_dir, "tensors", NULL);
    return gnaw_case_from_json(json_object_get(graph, "case"), store, error);
}

void gnaw_failure_free(GnawFailure *failure) {
    g_clear_pointer(&failure->kase, gnaw_case_unref);
    g_clear_pointer(&failure->sources, g_ptr_array_unref);
    gnaw_verdict_free(failure->verdict);
    json_t *parts[] = {failure->lost, failure->code, failure->call, failure->line, failure->duplicates};
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        json_decref(parts[i]);
    g_free(failure);
}

/* All wrong results share a signature, so only an error can be told at once to be one that was met before. */
static bool is_counted(GnawProgram *program, const GnawVerdict *verdict, const json_t *written) {
    GPtrArray *failures = program->capture->failures;
    for (guint i = 0; verdict->kind < GNAW_WRONG_RESULT && i < failures->len; i++) {
        GnawFailure *earlier = failures->pdata[i];
        json_t *call = json_object_get(written, "call");
        if (gnaw_verdict_same_bug(earlier->verdict, verdict))
            return json_array_append_new(earlier->duplicates, call ? json_incref(call) : json_object()) == 0;
    }
    if (failures->len == MOST_FAILURES)
        gnaw_program_skip(program, "failure", "there were too many before it");
    return failures->len == MOST_FAILURES;
}

static bool take_graph(const GnawProgram *program, GnawFailure *failure, const char *job_dir, int number,
                       GError **error) {
    g_autoptr(json_t) graph = gnaw_program_read_graph(job_dir, number);
    if (!json_object_get(graph, "case"))
        return failure->sources->len || program->options->keep_going ||
               gnaw_cannot(error, "a graph fails (%.300s), but it cannot be saved: %s",
                           failure->verdict->message,
                           graph ? gnaw_json_get_string(graph, "unsaved") : "its file is gone");
    g_autoptr(GnawCase) kase = gnaw_program_case_of(job_dir, graph, error);
    const char *store =
        program->capture->failures->len ? program->options->source_store : program->options->store;
    failure->lost = json_incref(json_object_get(graph, "lost"));
    return kase && (failure->kase = gnaw_case_move(kase, store, error));
}

bool gnaw_program_found(GnawProgram *program, const char *job_dir, int number, GnawVerdict *verdict,
                        const json_t *written, GError **error) {
    if (!verdict)
        return false;
    g_autoptr(GnawFailure) failure = g_new(GnawFailure, 1);
    *failure = (GnawFailure){.verdict = verdict,
                             .sources = g_ptr_array_new_with_free_func((GDestroyNotify)gnaw_case_unref),
                             .line = json_incref(json_object_get(json_object_get(written, "result"), "line")),
                             .code = job_dir ? gnaw_job_read(job_dir, "code.json") : NULL,
                             .duplicates = json_array(),
                             .seconds = gnaw_now() - program->started};
    program->is_over |= !program->options->keep_going || !written;
    if (!gnaw_verdict_is_failure(verdict))
        return gnaw_cannot(error, "the program cannot be checked: %s", verdict->message);
    if (is_counted(program, verdict, written))
        return true;
    if (!gnaw_program_take_sources(program, failure, job_dir, written, error) ||
        (number >= 0 && !take_graph(program, failure, job_dir, number, error)))
        return false;
    g_ptr_array_add(program->capture->failures, g_steal_pointer(&failure));
    return true;
}

bool gnaw_program_take_sources(const GnawProgram *program, GnawFailure *failure, const char *job_dir,
                               const json_t *written, GError **error) {
    g_autofree char *store = g_build_filename(job_dir, "source-tensors", NULL);
    failure->call = failure->call ? failure->call : json_incref(json_object_get(written, "call"));
    if (gnaw_json_get_string(written, "unwritten")) {
        g_autofree char *note = g_strdup_printf("the call cannot be written as source: %.300s",
                                                gnaw_json_get_string(written, "unwritten"));
        program->options->note(note);
    }
    size_t index;
    json_t *source;
    json_array_foreach (json_object_get(written, "sources"), index, source) {
        g_autoptr(GnawCase) kase = gnaw_case_from_json(source, store, error);
        GnawCase *moved = kase ? gnaw_case_move(kase, program->options->source_store, error) : NULL;
        if (!moved)
            return false;
        g_ptr_array_add(failure->sources, moved);
    }
    return true;
}

static bool take_finding(GnawProgram *program, const char *job_dir, const json_t *written, GError **error) {
    const json_t *finding = json_object_get(written, "result");
    int graph = gnaw_json_get_bool(finding, "whole_call") ? -1 : (int)gnaw_json_get_int(written, "graph");
    return gnaw_python_answered(written, error) &&
           gnaw_program_found(program, job_dir, graph, gnaw_job_verdict(job_dir, finding, error), written,
                              error);
}

/* With `takes`, one that ends the program stays, so that its process waits until it has been interrupted. */
static bool remove_findings(GnawProgram *program, const char *job_dir, bool takes, GError **error) {
    g_autoptr(GDir) files = g_dir_open(job_dir, 0, NULL);
    for (const char *name; files && (name = g_dir_read_name(files));) {
        if (!g_str_has_prefix(name, "finding-") || !g_str_has_suffix(name, ".json"))
            continue;
        g_autofree char *path = g_build_filename(job_dir, name, NULL);
        g_autoptr(json_t) written = takes ? gnaw_json_read(path, error) : NULL;
        if (takes && !(written && take_finding(program, job_dir, written, error)))
            return false;
        if (takes && program->is_over)
            return true;
        unlink(path);
    }
    return true;
}

static void pass_on_notes(GnawProgram *program, const char *job_dir) {
    g_autoptr(json_t) notes = gnaw_job_read(job_dir, "notes.json");
    size_t index;
    json_t *note;
    json_array_foreach (notes, index, note)
        if (g_hash_table_add(program->noted, g_strdup(json_string_value(note))))
            program->options->note(json_string_value(note));
}

static bool warm_workers(GnawProgram *program, const char *job_dir, GError **error) {
    g_autoptr(json_t) graph = program->workers_warm || !gnaw_workers_may_start_early(program->setup)
                                  ? NULL
                                  : gnaw_program_read_graph(job_dir, 0);
    g_autoptr(GnawCase) kase =
        json_object_get(graph, "case") ? gnaw_program_case_of(job_dir, graph, NULL) : NULL;
    program->workers_warm |= kase || gnaw_program_count_graphs(job_dir) > 1;
    return !kase || gnaw_workers_prepare(program->workers, kase, error);
}

static GPid pid_of(const char *job_dir) {
    return (GPid)g_ascii_strtoll(strrchr(job_dir, '/') + 1, NULL, 10);
}

static bool look_at(GnawProgram *program, const char *job_dir, bool running, GError **error) {
    pass_on_notes(program, job_dir);
    if (!remove_findings(program, job_dir, true, error))
        return false;
    if (!running || program->is_over || kill(pid_of(job_dir), 0) != 0)
        return true;
    GnawJobState state = gnaw_job_state(job_dir);
    double limit = program->options->limit;
    if (gnaw_job_is_in_check(&state))
        program->last_check = gnaw_now();
    /* A rank may be waiting in a collective for another, which gnaw has held up. */
    bool may_wait = gnaw_job_is_in(&state, "unchecked") || gnaw_job_is_in(&state, "call");
    if (gnaw_job_is_under_test(&state) &&
        gnaw_now() - MAX(state.since, may_wait ? program->last_check : 0) > limit) {
        program->hung = g_strdup(job_dir);
        return gnaw_program_found(program, job_dir, gnaw_job_is_in(&state, "call") ? -1 : state.graph,
                                  gnaw_job_hang(job_dir, pid_of(job_dir), limit), NULL, error);
    }
    return warm_workers(program, job_dir, error);
}

static bool look_at_all(GnawProgram *program, bool running, GError **error) {
    g_auto(GStrv) job_dirs = gnaw_program_list_job_dirs(program);
    for (char **job_dir = job_dirs; *job_dir && !program->is_over; job_dir++)
        if (!look_at(program, *job_dir, running, error))
            return false;
    return true;
}

GnawProcess *gnaw_program_start(const GnawProgram *program, const char *log, GError **error) {
    const GnawCaptureOptions *options = program->options;
    g_autofree char *path = g_build_filename(program->folder, "plan.json", NULL);
    /* A test that runs gnaw is none of the program's. */
    const char *outer_test = g_getenv("PYTEST_CURRENT_TEST");
    g_autoptr(json_t) plan = json_pack(
        "{sssososbsbsIsbsisbso}", "folder", program->folder, "settings",
        gnaw_settings_json(options->settings), "rules", gnaw_rules_json(&program->setup->rules), "every_call",
        options->every_call, "quick_looks", program->quick_looks, "call", (json_int_t)options->call,
        "keep_going", options->keep_going, "waiting", WAITING_CALLS, "without_compiler", log != NULL,
        "outer_test", gnaw_json_string(outer_test ? outer_test : ""));
    g_autofree char *text = gnaw_json_text(plan);
    if (!gnaw_file_make_folder(program->folder, error) || !gnaw_file_write_private(path, text, error))
        return NULL;
    g_auto(GStrv) environment = g_strdupv(program->setup->python->environment);
    environment = g_environ_setenv(environment, "GNAW_HOOK", "gnaw.capture.hook:install", TRUE);
    environment = g_environ_setenv(environment, "GNAW_PLAN", path, TRUE);
    g_auto(GStrv) argv = gnaw_launch_command(program->setup->python, options->program, error);
    if (!argv)
        return NULL;
    return gnaw_process_start(&(GnawSpawn){.argv = (const char *const *)argv,
                                           .environment = environment,
                                           .log = log ? log : options->log,
                                           .quiet_stdout = options->quiet_stdout,
                                           .note = options->note},
                              error);
}

static bool is_stuck(const GnawProgram *program, double interrupted) {
    GnawJobState state = gnaw_job_state(program->hung);
    return gnaw_now() > interrupted + GRACE && state.since < interrupted &&
           kill(pid_of(program->hung), 0) == 0;
}

/* Ends it as Ctrl-C does, so that it can finish what it is writing. */
static void let_end(GnawProgram *program, GnawProcess *process) {
    g_autofree char *marker = g_build_filename(program->folder, "ended", NULL);
    double interrupted = gnaw_now();
    mkdir(marker, 0700);
    gnaw_process_interrupt(process);
    do {
        g_auto(GStrv) job_dirs = gnaw_program_list_job_dirs(program);
        for (char **job_dir = job_dirs; *job_dir; job_dir++)
            remove_findings(program, *job_dir, false, NULL);
    } while (gnaw_process_is_cleaning_up(process) && gnaw_process_go_on(NULL) &&
             gnaw_now() < interrupted + MAX(program->options->limit, GNAW_PATIENCE) &&
             !(program->hung && is_stuck(program, interrupted)));
}

struct GnawWatcher {
    GnawProgram *program;
    GnawProcess *process;
    int status;
    bool running, is_sound;
    GError **error;
    const char *job_dir; /* of the graph that `meanwhile` has */
    int n_offered;       /* the number of the last graph that it got, plus 1 */
};

static bool is_on(const GnawWatcher *watcher) {
    return watcher->running && watcher->is_sound && !watcher->program->is_over;
}

static void look(GnawWatcher *watcher) {
    watcher->running = !gnaw_process_ended(watcher->process, &watcher->status);
    watcher->is_sound =
        gnaw_process_go_on(watcher->error) && look_at_all(watcher->program, watcher->running, watcher->error);
    gnaw_program_show_progress(watcher->program);
}

bool gnaw_watcher_go_on(GnawWatcher *watcher) {
    if (is_on(watcher))
        look(watcher);
    /* The runs of a check use all cores, and wait long for one that is busy. */
    GnawJobState state = gnaw_job_state(watcher->job_dir);
    return is_on(watcher) && gnaw_job_is_in(&state, "compile");
}

/* A program of several processes leaves no core to spare. */
static void offer_graph(GnawWatcher *watcher) {
    const GnawProgram *program = watcher->program;
    g_auto(GStrv) job_dirs = gnaw_program_list_job_dirs(program);
    if (!program->options->meanwhile || !program->workers_warm || g_strv_length(job_dirs) != 1)
        return;
    GnawJobState state = gnaw_job_state(*job_dirs);
    if (!gnaw_job_is_in(&state, "compile") || state.graph < watcher->n_offered)
        return;
    watcher->job_dir = *job_dirs;
    watcher->n_offered = state.graph + 1;
    g_autoptr(json_t) graph = gnaw_program_read_graph(*job_dirs, state.graph);
    g_autoptr(GnawCase) kase =
        json_object_get(graph, "case") ? gnaw_program_case_of(*job_dirs, graph, NULL) : NULL;
    if (kase)
        program->options->meanwhile(program->options->data, kase, watcher);
    watcher->job_dir = NULL;
}

static bool watch_program(GnawProgram *program, GError **error) {
    const GnawWorkerOptions *setup = program->setup;
    g_autoptr(GnawProcess) process = gnaw_program_start(program, NULL, error);
    if (!process || (gnaw_workers_may_start_early(program->setup) &&
                     !gnaw_workers_expect(program->workers, program->options->settings, error)))
        return false;
    GnawWatcher watcher = {program, process, .running = true, .is_sound = true, .error = error};
    while (is_on(&watcher)) {
        g_usleep(20000);
        look(&watcher);
        watcher.is_sound = watcher.is_sound && (!setup->tick || setup->tick(setup->data, error));
        if (is_on(&watcher) && gnaw_workers_may_start_early(setup))
            offer_graph(&watcher);
    }
    if (watcher.running && gnaw_process_go_on(NULL))
        let_end(program, process);
    g_clear_pointer(&process, gnaw_process_free);
    if (!watcher.is_sound || !gnaw_process_go_on(error))
        return false;
    gnaw_program_count_coverage(program);
    bool is_explained = program->is_over || gnaw_program_diagnose_exit(program, watcher.status, error);
    gnaw_program_count_coverage(program);
    return is_explained;
}

bool gnaw_capture(const GnawCaptureOptions *options, const GnawWorkerOptions *setup, GnawOracle *workers,
                  GnawCapture *capture, GError **error) {
    g_autofree char *folder = g_build_filename(options->folder, "capture", NULL);
    g_autoptr(GHashTable) noted = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(json_t) skipped = json_array();
    GnawProgram program = {options,           setup, workers, capture, folder, noted, .started = gnaw_now(),
                           .skipped = skipped};
    capture->failures = g_ptr_array_new_with_free_func((GDestroyNotify)gnaw_failure_free);
    GnawProgram in_full = program;
    program.quick_looks = options->every_call;
    bool watched = watch_program(&program, error);
    if (watched && program.needs_full_run) {
        options->note(
            "the program has crashed, so it is run once more, and the inputs of each call are saved");
        gnaw_file_remove_tree(folder);
        in_full.workers_warm = program.workers_warm;
        program = in_full;
        watched = watch_program(&program, error);
    }
    g_free(program.hung);
    g_auto(GStrv) job_dirs = gnaw_program_list_job_dirs(&program);
    for (char **job_dir = job_dirs; *job_dir; job_dir++) {
        g_autoptr(json_t) gpu = gnaw_job_read(*job_dir, "gpu.json");
        capture->has_used_gpu |= gpu != NULL;
    }
    gnaw_file_remove_tree(folder);
    return watched;
}

void gnaw_capture_clear(GnawCapture *capture) {
    g_clear_pointer(&capture->failures, g_ptr_array_unref);
    g_clear_pointer(&capture->coverage, json_decref);
}
