#include "oracle/capture.h"

#include "base/file.h"
#include "base/process.h"
#include "oracle/job_dir.h"

#include <signal.h>
#include <sys/wait.h>

/* How many calls may wait for a backward pass, to have their gradients checked. Each holds its inputs on
 * disk. */
enum { WAITING_CALLS = 256 };

typedef struct {
    const GnawCaptureOptions *options;
    const GnawWorkerOptions *setup;
    GnawOracle *workers;
    GnawCapture *capture;
    char *folder;      /* holds a folder for each process, named by its pid */
    GHashTable *noted; /* what the user has been told */
    bool workers_warm;
    bool has_untraced_fault; /* a GPU faulted while unchecked compiled code may have been running */
} Program;

static GStrv list_job_dirs(const Program *program) {
    g_autoptr(GStrvBuilder) job_dirs = g_strv_builder_new();
    g_autoptr(GDir) folder = g_dir_open(program->folder, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        g_autofree char *job_dir = g_build_filename(program->folder, name, NULL);
        if (g_ascii_isdigit(*name))
            g_strv_builder_add(job_dirs, job_dir);
    }
    return g_strv_builder_end(job_dirs);
}

/* {"case", "lost"}, or {"unsaved": why}; NULL if there is no such graph. */
static json_t *read_graph(const char *job_dir, int number) {
    g_autofree char *name = g_strdup_printf("%d.json", number);
    return gnaw_job_read(job_dir, name);
}

static GnawCase *case_of(const char *job_dir, const json_t *graph, GError **error) {
    g_autofree char *store = g_build_filename(job_dir, "tensors", NULL);
    return gnaw_case_from_json(json_object_get(graph, "case"), store, error);
}

/* Steals the verdict, which is NULL after an error. */
static bool found(Program *program, const char *job_dir, int number, GnawVerdict *verdict, GError **error) {
    if (!(program->capture->verdict = verdict))
        return false;
    const char *message = verdict->message;
    g_autoptr(json_t) graph = read_graph(job_dir, number);
    if (!gnaw_verdict_is_failure(verdict))
        return gnaw_cannot(error, "a graph of the program cannot be checked: %s", message);
    if (!json_object_get(graph, "case"))
        return gnaw_cannot(error, "a graph fails (%.300s), but it cannot be saved: %s", message,
                           graph ? gnaw_json_get_string(graph, "unsaved") : "its file is gone");
    g_autoptr(GnawCase) kase = case_of(job_dir, graph, error);
    program->capture->lost = json_incref(json_object_get(graph, "lost"));
    return kase && (program->capture->kase = gnaw_case_move(kase, program->options->store, error));
}

static void pass_on_notes(Program *program, const char *job_dir) {
    g_autoptr(json_t) notes = gnaw_job_read(job_dir, "notes.json");
    size_t index;
    json_t *note;
    json_array_foreach (notes, index, note)
        if (g_hash_table_add(program->noted, g_strdup(json_string_value(note))))
            program->options->note(json_string_value(note));
}

static bool is_under_test(const GnawJobState *state) {
    return gnaw_job_is_in(state, "compile") || gnaw_job_is_in(state, "run") ||
           gnaw_job_is_in(state, "unchecked");
}

/* Starting early needs a core and memory to spare. */
static bool may_start_workers(const Program *program) {
    return program->setup->jobs > 1 && program->setup->memory_limit > UINT64_C(4) << 30;
}

static bool warm_workers(Program *program, const char *job_dir, GError **error) {
    g_autoptr(json_t) graph =
        program->workers_warm || !may_start_workers(program) ? NULL : read_graph(job_dir, 0);
    g_autoptr(GnawCase) kase = graph ? case_of(job_dir, graph, NULL) : NULL;
    program->workers_warm |= graph != NULL;
    return !kase || gnaw_workers_prepare(program->workers, kase, error);
}

static bool look_at(Program *program, const char *job_dir, bool running, GError **error) {
    g_autoptr(json_t) answer = gnaw_job_read(job_dir, "answer.json");
    GnawJobState state = gnaw_job_state(job_dir);
    pass_on_notes(program, job_dir);
    if (answer)
        return gnaw_python_answered(answer, error) &&
               found(program, job_dir, state.graph,
                     gnaw_job_verdict(job_dir, json_object_get(answer, "result"), error), error);
    GPid pid = (GPid)g_ascii_strtoll(strrchr(job_dir, '/') + 1, NULL, 10);
    double limit = program->options->limit;
    if (running && is_under_test(&state) && gnaw_now() - state.since > limit && kill(pid, 0) == 0)
        return found(program, job_dir, state.graph, gnaw_job_hang(job_dir, pid, limit), error);
    return !running || warm_workers(program, job_dir, error);
}

static bool look_at_all(Program *program, bool running, GError **error) {
    g_auto(GStrv) job_dirs = list_job_dirs(program);
    for (char **job_dir = job_dirs; *job_dir && !program->capture->kase; job_dir++)
        if (!look_at(program, *job_dir, running, error))
            return false;
    return true;
}

/* Has a worker check the last saved call of a graph. */
static GnawVerdict *retry_graph(Program *program, const char *job_dir, int number, GError **error) {
    g_autoptr(json_t) graph = read_graph(job_dir, number);
    g_autoptr(GnawCase) kase = case_of(job_dir, graph, NULL);
    GnawQuery query = {.subject = kase, .limit = program->options->limit, .key = "post-mortem"};
    if (!kase)
        return gnaw_verdict_invalid("it could not be saved");
    bool answered = program->workers->ask(program->workers, &query, 1, error);
    g_autoptr(GnawVerdict) verdict = query.verdict;
    if (!answered || (gnaw_verdict_is_failure(verdict) &&
                      !found(program, job_dir, number, gnaw_verdict_copy(verdict), error)))
        return NULL;
    return g_steal_pointer(&verdict);
}

static bool has_status(const char *job_dir, int number, GnawCheckStatus status) {
    g_autofree char *name = g_strdup_printf("%d.status", number);
    g_autoptr(json_t) written = gnaw_job_read(job_dir, name);
    return json_integer_value(written) == status;
}

/* The newest first. Unless it is to be `all`, those whose check was postponed. */
static bool retry_graphs(Program *program, const char *job_dir, int n_graphs, bool all, GError **error) {
    for (int number = n_graphs; number-- > 0 && !program->capture->kase;) {
        bool postponed = has_status(job_dir, number, GNAW_POSTPONED);
        if (!all && !postponed)
            continue;
        g_autoptr(GnawVerdict) verdict = retry_graph(program, job_dir, number, error);
        if (!verdict)
            return false;
        if (postponed && (verdict->kind == GNAW_INVALID || verdict->unjudged)) {
            const char *why = verdict->message;
            g_autofree char *note =
                g_strdup_printf("a graph is not checked: %.200s", why ? why : "it draws random numbers");
            program->options->note(note);
            program->capture->n_unchecked++;
        }
    }
    return true;
}

static bool has_died_of_signal(const char *job_dir) {
    g_autofree char *path = g_build_filename(job_dir, "stack", NULL);
    g_autofree char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) && strstr(text, "Fatal Python error");
}

/* Unless the process was `alone`, the program's status may be that of another. */
static bool examine(Program *program, const char *job_dir, int status, bool alone, GError **error) {
    GnawJobState state = gnaw_job_state(job_dir);
    g_autofree char *how = gnaw_process_describe(status);
    bool killed = WIFSIGNALED(status) && (WTERMSIG(status) == SIGKILL || WTERMSIG(status) == SIGTERM);
    bool signalled = has_died_of_signal(job_dir) || (WIFSIGNALED(status) && !killed);
    int count = 0;
    for (json_t *graph; (graph = read_graph(job_dir, count)); json_decref(graph), count++)
        program->capture->n_unchecked +=
            !json_object_get(graph, "case") || has_status(job_dir, count, GNAW_SKIPPED);
    program->capture->n_graphs += count;
    if (killed)
        return true;
    if (is_under_test(&state) && (signalled || (status != 0 && alone)))
        return found(program, job_dir, state.graph, gnaw_job_crash(job_dir, how), error);
    g_autoptr(json_t) gpu = gnaw_job_read(job_dir, "gpu.json");
    bool faulted = json_object_get(gpu, "fault") || (signalled && gpu);
    if (faulted && gnaw_json_get_bool(gpu, "unchecked"))
        program->has_untraced_fault = true;
    bool suspect =
        signalled || faulted || (status && (is_under_test(&state) || gnaw_job_is_in(&state, "backward")));
    return retry_graphs(program, job_dir, count, suspect, error);
}

static bool diagnose_exit(Program *program, int status, GError **error) {
    g_auto(GStrv) job_dirs = list_job_dirs(program);
    /* A launcher kills the other processes when one dies, so those that died by themselves come first. */
    for (int turn = 0; turn < 2; turn++)
        for (char **job_dir = job_dirs; *job_dir && !program->capture->kase; job_dir++)
            if (has_died_of_signal(*job_dir) == (turn == 0) &&
                !examine(program, *job_dir, status, !job_dirs[1], error))
                return false;
    if (program->capture->kase)
        return true;
    g_autofree char *how = gnaw_process_describe(status);
    guint n_graphs = program->capture->n_graphs;
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL)
        return gnaw_cannot(error, "the program was killed, perhaps for want of memory");
    if (program->has_untraced_fault)
        return gnaw_cannot(error,
                           "a kernel faulted on the GPU after compiled code that was not checked, so gnaw "
                           "cannot tell whose it was%s",
                           program->options->every_call ? ""
                                                        : ": --every-call checks each call as it is made");
    if (status != 0)
        return gnaw_bad_input(error, "the program fails by itself, with %s: %s", how,
                              !n_graphs ? "it had not compiled anything"
                              : program->options->every_call
                                  ? "no compiled graph is at fault"
                                  : "no compiled graph is at fault in its first calls "
                                    "(--every-call checks them all)");
    if (n_graphs == 0)
        return gnaw_bad_input(error, "the program never compiled anything: it has to call a function or a "
                                     "module that went through torch.compile, or aoti_compile_and_package");
    return n_graphs > program->capture->n_unchecked ||
           gnaw_cannot(error, "none of the program's graphs could be checked");
}

static GnawProcess *start_program(const Program *program, GError **error) {
    const GnawCaptureOptions *options = program->options;
    g_autofree char *path = g_build_filename(program->folder, "plan.json", NULL);
    g_autoptr(json_t) plan = json_pack(
        "{sssososbsi}", "folder", program->folder, "settings", gnaw_settings_json(options->settings), "rules",
        gnaw_rules_json(&program->setup->rules), "every_call", options->every_call, "waiting", WAITING_CALLS);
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
                                           .quiet_stdout = options->quiet_stdout},
                              error);
}

static bool watch_program(Program *program, GError **error) {
    const GnawWorkerOptions *setup = program->setup;
    g_autoptr(GnawProcess) process = start_program(program, error);
    if (!process || (may_start_workers(program) &&
                     !gnaw_workers_expect(program->workers, program->options->settings, error)))
        return false;
    int status = 0;
    for (bool running = true; running && !program->capture->kase;) {
        g_usleep(20000);
        running = !gnaw_process_ended(process, &status);
        if (!gnaw_process_go_on(error) || !look_at_all(program, running, error) ||
            (setup->tick && !setup->tick(setup->data, error)))
            return false;
    }
    return program->capture->kase || diagnose_exit(program, status, error);
}

bool gnaw_capture(const GnawCaptureOptions *options, const GnawWorkerOptions *setup, GnawOracle *workers,
                  GnawCapture *capture, GError **error) {
    g_autofree char *folder = g_build_filename(options->folder, "capture", NULL);
    g_autoptr(GHashTable) noted = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Program program = {options, setup, workers, capture, folder, noted, false, false};
    double started = gnaw_now();
    bool watched = watch_program(&program, error);
    capture->seconds = gnaw_now() - started;
    gnaw_file_remove_tree(folder);
    return watched;
}

void gnaw_capture_clear(GnawCapture *capture) {
    g_clear_pointer(&capture->kase, gnaw_case_unref);
    g_clear_pointer(&capture->verdict, gnaw_verdict_free);
    g_clear_pointer(&capture->lost, json_decref);
}
