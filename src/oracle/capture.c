#include "oracle/program.h"

#include "base/file.h"
#include "base/process.h"
#include "oracle/job_dir.h"

#include <signal.h>
#include <sys/wait.h>

/* How many calls may wait for a backward pass, to have their gradients checked. Each holds its inputs on
 * disk. */
enum { WAITING_CALLS = 256 };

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

bool gnaw_program_found(GnawProgram *program, const char *job_dir, int number, GnawVerdict *verdict,
                        GError **error) {
    if (!(program->capture->verdict = verdict))
        return false;
    const char *message = verdict->message;
    g_autoptr(json_t) graph = number < 0 ? NULL : gnaw_program_read_graph(job_dir, number);
    if (!gnaw_verdict_is_failure(verdict))
        return gnaw_cannot(error, "the program cannot be checked: %s", message);
    if (number < 0 || (!json_object_get(graph, "case") && program->capture->sources->len))
        return true;
    if (!json_object_get(graph, "case"))
        return gnaw_cannot(error, "a graph fails (%.300s), but it cannot be saved: %s", message,
                           graph ? gnaw_json_get_string(graph, "unsaved") : "its file is gone");
    g_autoptr(GnawCase) kase = gnaw_program_case_of(job_dir, graph, error);
    program->capture->lost = json_incref(json_object_get(graph, "lost"));
    return kase && (program->capture->kase = gnaw_case_move(kase, program->options->store, error));
}

bool gnaw_program_take_sources(GnawProgram *program, const char *job_dir, const json_t *written,
                               GError **error) {
    GnawCapture *capture = program->capture;
    g_autofree char *store = g_build_filename(job_dir, "source-tensors", NULL);
    capture->call = capture->call ? capture->call : json_incref(json_object_get(written, "call"));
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
        g_ptr_array_add(capture->sources, moved);
    }
    return true;
}

static bool take_answer(GnawProgram *program, const char *job_dir, const json_t *answer, int graph,
                        GError **error) {
    const json_t *finding = json_object_get(answer, "result");
    program->capture->line = json_incref(json_object_get(finding, "line"));
    return gnaw_python_answered(answer, error) &&
           gnaw_program_take_sources(program, job_dir, answer, error) &&
           gnaw_program_found(program, job_dir, gnaw_json_get_bool(finding, "whole_call") ? -1 : graph,
                              gnaw_job_verdict(job_dir, finding, error), error);
}

static void pass_on_notes(GnawProgram *program, const char *job_dir) {
    g_autoptr(json_t) notes = gnaw_job_read(job_dir, "notes.json");
    size_t index;
    json_t *note;
    json_array_foreach (notes, index, note)
        if (g_hash_table_add(program->noted, g_strdup(json_string_value(note))))
            program->options->note(json_string_value(note));
}

bool gnaw_program_is_under_test(const GnawJobState *state) {
    return gnaw_job_is_in(state, "compile") || gnaw_job_is_in(state, "run") ||
           gnaw_job_is_in(state, "unchecked") || gnaw_job_is_in(state, "call");
}

/* Starting early needs a core and memory to spare. */
static bool may_start_workers(const GnawProgram *program) {
    return program->setup->jobs > 1 && program->setup->memory_limit > UINT64_C(4) << 30;
}

static bool warm_workers(GnawProgram *program, const char *job_dir, GError **error) {
    g_autoptr(json_t) graph =
        program->workers_warm || !may_start_workers(program) ? NULL : gnaw_program_read_graph(job_dir, 0);
    g_autoptr(GnawCase) kase = graph ? gnaw_program_case_of(job_dir, graph, NULL) : NULL;
    program->workers_warm |= graph != NULL;
    return !kase || gnaw_workers_prepare(program->workers, kase, error);
}

static bool look_at(GnawProgram *program, const char *job_dir, bool running, GError **error) {
    g_autoptr(json_t) answer = gnaw_job_read(job_dir, "answer.json");
    GnawJobState state = gnaw_job_state(job_dir);
    pass_on_notes(program, job_dir);
    if (answer)
        return take_answer(program, job_dir, answer, state.graph, error);
    GPid pid = (GPid)g_ascii_strtoll(strrchr(job_dir, '/') + 1, NULL, 10);
    double limit = program->options->limit;
    if (running && gnaw_program_is_under_test(&state) && gnaw_now() - state.since > limit &&
        kill(pid, 0) == 0)
        return gnaw_program_found(program, job_dir, gnaw_job_is_in(&state, "call") ? -1 : state.graph,
                                  gnaw_job_hang(job_dir, pid, limit), error);
    return !running || warm_workers(program, job_dir, error);
}

static bool look_at_all(GnawProgram *program, bool running, GError **error) {
    g_auto(GStrv) job_dirs = gnaw_program_list_job_dirs(program);
    for (char **job_dir = job_dirs; *job_dir && !program->capture->verdict; job_dir++)
        if (!look_at(program, *job_dir, running, error))
            return false;
    return true;
}

GnawProcess *gnaw_program_start(const GnawProgram *program, const char *log, GError **error) {
    const GnawCaptureOptions *options = program->options;
    g_autofree char *path = g_build_filename(program->folder, "plan.json", NULL);
    g_autoptr(json_t) plan = json_pack(
        "{sssososbsisb}", "folder", program->folder, "settings", gnaw_settings_json(options->settings),
        "rules", gnaw_rules_json(&program->setup->rules), "every_call", options->every_call, "waiting",
        WAITING_CALLS, "without_compiler", log != NULL);
    if (!gnaw_file_make_folder(program->folder, error) || !gnaw_json_write(path, plan, error))
        return NULL;
    g_auto(GStrv) environment = g_strdupv(program->setup->python->environment);
    environment = g_environ_setenv(environment, "GNAW_HOOK", "gnaw.capture.hook:install", TRUE);
    environment = g_environ_setenv(environment, "GNAW_PLAN", path, TRUE);
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_add(words, program->setup->python->executable);
    g_strv_builder_addv(words, (const char **)options->program);
    g_auto(GStrv) argv = g_strv_builder_end(words);
    return gnaw_process_start(&(GnawSpawn){.argv = (const char *const *)argv,
                                           .environment = environment,
                                           .log = log,
                                           .quiet_stdout = options->quiet_stdout},
                              error);
}

static void count_coverage(const GnawProgram *program) {
    GnawCapture *capture = program->capture;
    g_auto(GStrv) job_dirs = gnaw_program_list_job_dirs(program);
    for (char **job_dir = job_dirs; *job_dir; job_dir++) {
        g_autoptr(json_t) coverage = gnaw_job_read(*job_dir, "coverage.json");
        capture->n_graphs += gnaw_program_count_graphs(*job_dir, &capture->n_unchecked);
        capture->n_calls += gnaw_json_get_int(coverage, "calls_seen");
        capture->n_checked_calls += gnaw_json_get_int(coverage, "calls_checked");
        json_array_extend(capture->skipped, json_object_get(coverage, "skipped"));
    }
}

static bool watch_program(GnawProgram *program, GError **error) {
    const GnawWorkerOptions *setup = program->setup;
    g_autoptr(GnawProcess) process = gnaw_program_start(program, NULL, error);
    if (!process || (may_start_workers(program) &&
                     !gnaw_workers_expect(program->workers, program->options->settings, error)))
        return false;
    int status = 0;
    for (bool running = true; running && !program->capture->verdict;) {
        g_usleep(20000);
        running = !gnaw_process_ended(process, &status);
        if (!gnaw_process_go_on(error) || !look_at_all(program, running, error) ||
            (setup->tick && !setup->tick(setup->data, error)))
            return false;
    }
    count_coverage(program);
    return program->capture->verdict || gnaw_program_diagnose_exit(program, status, error);
}

bool gnaw_capture(const GnawCaptureOptions *options, const GnawWorkerOptions *setup, GnawOracle *workers,
                  GnawCapture *capture, GError **error) {
    g_autofree char *folder = g_build_filename(options->folder, "capture", NULL);
    g_autoptr(GHashTable) noted = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    GnawProgram program = {options, setup, workers, capture, folder, noted, .started = gnaw_now()};
    capture->sources = g_ptr_array_new_with_free_func((GDestroyNotify)gnaw_case_unref);
    capture->skipped = json_array();
    bool watched = watch_program(&program, error);
    capture->seconds = gnaw_now() - program.started;
    g_auto(GStrv) job_dirs = gnaw_program_list_job_dirs(&program);
    for (char **job_dir = job_dirs; *job_dir; job_dir++) {
        g_autoptr(json_t) gpu = gnaw_job_read(*job_dir, "gpu.json");
        capture->has_used_gpu |= gpu != NULL;
    }
    gnaw_file_remove_tree(folder);
    return watched;
}

void gnaw_capture_clear(GnawCapture *capture) {
    g_clear_pointer(&capture->kase, gnaw_case_unref);
    g_clear_pointer(&capture->verdict, gnaw_verdict_free);
    g_clear_pointer(&capture->sources, g_ptr_array_unref);
    json_t **parts[] = {&capture->lost, &capture->call, &capture->line, &capture->skipped};
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        g_clear_pointer(parts[i], json_decref);
}
