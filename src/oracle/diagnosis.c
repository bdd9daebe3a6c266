/* Why a program has ended as it did, although none of its checks has failed. */
#include "base/file.h"
#include "oracle/program.h"

#include <sys/wait.h>

/* A program that has run for longer is not run again to see why it has failed. */
enum { LONGEST_REPEAT = 1800 };

/* Has a worker check the last saved call of a graph. */
static GnawVerdict *retry_graph(GnawProgram *program, const char *job_dir, int number, GError **error) {
    g_autoptr(json_t) graph = gnaw_program_read_graph(job_dir, number);
    g_autoptr(GnawCase) kase = gnaw_program_case_of(job_dir, graph, NULL);
    GnawQuery query = {.subject = kase, .limit = program->options->limit, .key = "post-mortem"};
    if (!kase)
        return gnaw_verdict_invalid("it could not be saved");
    bool answered = program->workers->ask(program->workers, &query, 1, error);
    g_autoptr(GnawVerdict) verdict = query.verdict;
    if (!answered || (gnaw_verdict_is_failure(verdict) &&
                      !gnaw_program_found(program, job_dir, number, gnaw_verdict_copy(verdict), NULL, error)))
        return NULL;
    return g_steal_pointer(&verdict);
}

/* The newest first. Unless it is to be `all`, those whose check was postponed. */
static bool retry_graphs(GnawProgram *program, const char *job_dir, int n_graphs, bool all, GError **error) {
    for (int number = n_graphs; number-- > 0 && !program->is_over;) {
        bool postponed = gnaw_program_graph_status(job_dir, number) == GNAW_POSTPONED;
        if (!all && !postponed)
            continue;
        g_autoptr(GnawVerdict) verdict = retry_graph(program, job_dir, number, error);
        if (!verdict)
            return false;
        if (postponed && (verdict->kind == GNAW_INVALID || verdict->unjudged)) {
            gnaw_program_skip(program, "graph",
                              verdict->message ? verdict->message : "it draws random numbers");
            program->n_postponed_in_vain++;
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
static bool examine(GnawProgram *program, const char *job_dir, int status, bool alone, GError **error) {
    GnawJobState state = gnaw_job_state(job_dir);
    g_autofree char *how = gnaw_process_describe(status);
    bool killed = WIFSIGNALED(status) && (WTERMSIG(status) == SIGKILL || WTERMSIG(status) == SIGTERM);
    bool signalled = has_died_of_signal(job_dir) || (WIFSIGNALED(status) && !killed);
    int count = gnaw_program_count_graphs(job_dir);
    if (killed)
        return true;
    if (gnaw_job_is_under_test(&state) && !gnaw_job_is_in(&state, "call") &&
        (signalled || (status != 0 && alone)))
        return gnaw_program_found(program, job_dir, state.graph, gnaw_job_crash(job_dir, how), NULL, error);
    g_autoptr(json_t) gpu = gnaw_job_read(job_dir, "gpu.json");
    bool faulted = json_object_get(gpu, "fault") || (signalled && gpu);
    if (faulted && gnaw_json_get_bool(gpu, "unchecked"))
        program->has_untraced_fault = true;
    bool suspect = signalled || faulted ||
                   (status && !program->capture->failures->len &&
                    (gnaw_job_is_under_test(&state) || gnaw_job_is_in(&state, "backward")));
    return retry_graphs(program, job_dir, count, suspect, error);
}

/* The first uncaught exception of any process, with its "job_dir"; or NULL. */
static json_t *read_uncaught(const GnawProgram *program) {
    g_auto(GStrv) job_dirs = gnaw_program_list_job_dirs(program);
    for (char **job_dir = job_dirs; *job_dir; job_dir++) {
        json_t *uncaught = gnaw_job_read(*job_dir, "uncaught.json");
        if (uncaught && json_object_set_new(uncaught, "job_dir", json_string(*job_dir)) == 0)
            return uncaught;
    }
    return NULL;
}

static const char *type_of(const json_t *written) {
    return gnaw_json_get_string(json_object_get(json_object_get(written, "finding"), "exception"), "type");
}

/* `status` is left as it is if the time runs out. */
static bool run_without_compiler(const GnawProgram *program, double limit, int *status, json_t **uncaught,
                                 GError **error) {
    GnawProgram again = *program;
    g_autofree char *folder = again.folder = g_build_filename(program->folder, "without-compiler", NULL);
    g_autofree char *log = g_build_filename(program->folder, "log", NULL);
    program->options->note("the program has failed, so it is run once more, without the compiler");
    g_autoptr(GnawProcess) process = gnaw_program_start(&again, log, error);
    const GnawWorkerOptions *setup = program->setup;
    for (double end = gnaw_now() + limit; process && gnaw_now() < end && !gnaw_process_ended(process, status);
         g_usleep(20000))
        if (!gnaw_process_go_on(error) || (setup->tick && !setup->tick(setup->data, error)))
            return false;
    *uncaught = read_uncaught(&again);
    return process;
}

/* Whether a difference that a check has let pass can be what the program has failed on. */
static bool explains(const json_t *doubt, const json_t *uncaught, const char *message) {
    if (g_strcmp0(gnaw_json_get_string(doubt, "check"), "strides") == 0)
        return g_regex_match_simple("stride|contiguous", message, G_REGEX_CASELESS, 0);
    return g_strcmp0(type_of(doubt), type_of(uncaught)) == 0;
}

static bool blame_compiler(GnawProgram *program, const json_t *uncaught, const char *how, GError **error) {
    const char *job_dir = gnaw_json_get_string(uncaught, "job_dir");
    const json_t *finding = json_object_get(uncaught, "finding");
    g_autofree char *message = g_strconcat("the program ends with ", how, NULL);
    GnawVerdict *verdict =
        finding
            ? gnaw_verdict_from_finding(finding, error)
            : gnaw_verdict_new(g_str_has_prefix(how, "SIG") ? GNAW_CRASH : GNAW_RUNTIME_ERROR, how, message);
    if (!gnaw_program_found(program, job_dir, -1, verdict, NULL, error))
        return false;
    GnawFailure *failure = program->capture->failures->pdata[0];
    failure->line = json_incref(json_object_get(finding, "line"));
    failure->is_after_calls = true;
    size_t index;
    json_t *doubt;
    json_array_foreach (json_object_get(uncaught, "doubts"), index, doubt)
        if (explains(doubt, uncaught, failure->verdict->message) &&
            !gnaw_program_take_sources(program, failure, job_dir, doubt, error))
            return false;
    return true;
}

static int64_t count(const GnawProgram *program, const char *key) {
    return gnaw_json_get_int(program->capture->coverage, key);
}

static bool find_whose_fault(GnawProgram *program, int status, GError **error) {
    g_autofree char *how = gnaw_process_describe(status);
    g_autoptr(json_t) uncaught = read_uncaught(program);
    g_autoptr(json_t) eager_uncaught = NULL;
    double seconds = gnaw_now() - program->started;
    int eager_status = -1;
    if (!count(program, "graphs_seen") && !count(program, "calls_seen"))
        return gnaw_bad_input(error, "the program fails by itself, with %s: it had not compiled anything",
                              how);
    if (gnaw_json_get_bool(uncaught, "fails_eagerly"))
        return gnaw_bad_input(
            error,
            "the program fails by itself, with %s: the call that raised fails without the compiler too", how);
    if (seconds <= LONGEST_REPEAT &&
        !run_without_compiler(program, 60 + 5 * seconds, &eager_status, &eager_uncaught, error))
        return false;
    if (eager_status == 0)
        return blame_compiler(program, uncaught, how, error);
    if (eager_status == status && g_strcmp0(type_of(uncaught), type_of(eager_uncaught)) == 0)
        return gnaw_bad_input(
            error, "the program fails by itself, with %s: it does so without the compiler too", how);
    return gnaw_cannot(
        error,
        "the program fails with %s, and no check has shown why. gnaw cannot tell whether the compiler is at "
        "fault, since %s%s",
        how, eager_status == -1 ? "a run without it takes too long" : "it fails in another way without it",
        program->options->every_call ? "" : ": --every-call checks more");
}

/* Whether it may have died in a call, or in the backward pass of one, that got only a quick look. */
static bool has_died_unsaved(const char *job_dir) {
    GnawJobState state = gnaw_job_state(job_dir);
    g_autoptr(json_t) gpu = gnaw_job_read(job_dir, "gpu.json");
    return has_died_of_signal(job_dir) && gnaw_program_count_graphs(job_dir) && !gpu &&
           (!gnaw_job_is_under_test(&state) || gnaw_job_is_in(&state, "unchecked"));
}

bool gnaw_program_diagnose_exit(GnawProgram *program, int status, GError **error) {
    g_auto(GStrv) job_dirs = gnaw_program_list_job_dirs(program);
    bool may_repeat = program->quick_looks && !program->capture->failures->len &&
                      gnaw_now() - program->started <= LONGEST_REPEAT;
    for (char **job_dir = job_dirs; may_repeat && *job_dir; job_dir++)
        program->needs_full_run |= has_died_unsaved(*job_dir);
    if (program->needs_full_run)
        return true;
    /* A launcher kills the other processes when one dies, so those that died by themselves come first. */
    for (int turn = 0; turn < 2; turn++)
        for (char **job_dir = job_dirs; *job_dir && !program->is_over; job_dir++)
            if (has_died_of_signal(*job_dir) == (turn == 0) &&
                !examine(program, *job_dir, status, !job_dirs[1], error))
                return false;
    if (program->capture->failures->len)
        return true;
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL)
        return gnaw_cannot(error, "the program was killed, perhaps for want of memory");
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM)
        return gnaw_cannot(error, "the program was ended from outside, with SIGTERM");
    if (program->has_untraced_fault)
        return gnaw_cannot(error,
                           "a kernel faulted on the GPU after compiled code that was not checked, so gnaw "
                           "cannot tell whose it was%s",
                           program->options->every_call ? ""
                                                        : ": --every-call checks each call as it is made");
    if (status != 0)
        return find_whose_fault(program, status, error);
    if (!count(program, "graphs_seen") && !count(program, "calls_seen"))
        return program->options->may_compile_nothing ||
               gnaw_bad_input(
                   error, "the program never compiled anything: it has to call a function or a "
                          "module that went through torch.compile, torch.export or aoti_compile_and_package");
    return count(program, "graphs_checked") > program->n_postponed_in_vain ||
           count(program, "calls_checked") ||
           gnaw_cannot(error, "none of the program's calls and graphs could be checked");
}
