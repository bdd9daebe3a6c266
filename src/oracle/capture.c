#include "oracle/capture.h"

#include "base/file.h"
#include "base/process.h"
#include "oracle/scene.h"

#include <signal.h>
#include <sys/wait.h>

enum {
    CHECKED_CALLS = 3,
    WAITING_CALLS =
        256, /* for a backward pass, to have their gradients checked; each holds its inputs on disk */
};

typedef struct {
    const GnawCaptureOptions *options;
    const GnawWorkerOptions *setup;
    GnawOracle *workers;
    GnawCapture *capture;
    char *folder;      /* holds a scene for each process, named by its pid */
    GHashTable *noted; /* what the user has been told */
    bool workers_warm;
    bool has_untraced_fault; /* a GPU faulted while unchecked compiled code may have been running */
} Watch;

static GStrv list_scenes(const Watch *watch) {
    g_autoptr(GStrvBuilder) scenes = g_strv_builder_new();
    g_autoptr(GDir) folder = g_dir_open(watch->folder, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        g_autofree char *scene = g_build_filename(watch->folder, name, NULL);
        if (g_ascii_isdigit(*name))
            g_strv_builder_add(scenes, scene);
    }
    return g_strv_builder_end(scenes);
}

/* {"case", "lost"}, or {"unsaved": why}; NULL if there is no such graph. */
static json_t *read_graph(const char *scene, int number) {
    g_autofree char *name = g_strdup_printf("%d.json", number);
    return gnaw_scene_read(scene, name);
}

static GnawCase *case_of(const char *scene, const json_t *graph, GError **error) {
    g_autofree char *store = g_build_filename(scene, "tensors", NULL);
    return gnaw_case_new(json_object_get(graph, "case"), store, error);
}

/* Steals the verdict, which is NULL after an error. */
static bool found(Watch *watch, const char *scene, int number, json_t *verdict, GError **error) {
    if (!(watch->capture->verdict = verdict))
        return false;
    const char *message = gnaw_json_get_string(verdict, "message");
    g_autoptr(json_t) graph = read_graph(scene, number);
    if (!gnaw_verdict_is_failure(verdict))
        return gnaw_cannot(error, "a graph of the program cannot be checked: %s", message);
    if (!json_object_get(graph, "case"))
        return gnaw_cannot(error, "a graph fails (%.300s), but it cannot be saved: %s", message,
                           graph ? gnaw_json_get_string(graph, "unsaved") : "its file is gone");
    g_autoptr(GnawCase) kase = case_of(scene, graph, error);
    watch->capture->lost = json_incref(json_object_get(graph, "lost"));
    return kase && (watch->capture->kase = gnaw_case_move(kase, watch->options->store, error));
}

static void pass_on_notes(Watch *watch, const char *scene) {
    g_autoptr(json_t) notes = gnaw_scene_read(scene, "notes.json");
    size_t index;
    json_t *note;
    json_array_foreach (notes, index, note)
        if (g_hash_table_add(watch->noted, g_strdup(json_string_value(note))))
            watch->options->note(json_string_value(note));
}

static bool is_under_test(const GnawSceneState *state) {
    return gnaw_scene_in(state, "compile") || gnaw_scene_in(state, "run") ||
           gnaw_scene_in(state, "unchecked");
}

/* Starting early needs a core and memory to spare. */
static bool may_start_workers(const Watch *watch) {
    return watch->setup->jobs > 1 && watch->setup->memory_limit > UINT64_C(4) << 30;
}

static bool warm_workers(Watch *watch, const char *scene, GError **error) {
    g_autoptr(json_t) graph = watch->workers_warm || !may_start_workers(watch) ? NULL : read_graph(scene, 0);
    g_autoptr(GnawCase) kase = graph ? case_of(scene, graph, NULL) : NULL;
    watch->workers_warm |= graph != NULL;
    return !kase || gnaw_workers_prepare(watch->workers, kase, error);
}

static bool look_at(Watch *watch, const char *scene, bool running, GError **error) {
    g_autoptr(json_t) answer = gnaw_scene_read(scene, "answer.json");
    GnawSceneState state = gnaw_scene_state(scene);
    pass_on_notes(watch, scene);
    if (answer)
        return gnaw_python_answered(answer, error) &&
               found(watch, scene, state.graph,
                     gnaw_scene_verdict(scene, json_object_get(answer, "result"), error), error);
    GPid pid = (GPid)g_ascii_strtoll(strrchr(scene, '/') + 1, NULL, 10);
    double limit = watch->options->limit;
    if (running && is_under_test(&state) && gnaw_now() - state.since > limit && kill(pid, 0) == 0)
        return found(watch, scene, state.graph, gnaw_scene_hang(scene, pid, limit), error);
    return !running || warm_workers(watch, scene, error);
}

static bool look_around(Watch *watch, bool running, GError **error) {
    g_auto(GStrv) scenes = list_scenes(watch);
    for (char **scene = scenes; *scene && !watch->capture->kase; scene++)
        if (!look_at(watch, *scene, running, error))
            return false;
    return true;
}

/* Has a worker check the last saved call of a graph. */
static json_t *retry_graph(Watch *watch, const char *scene, int number, GError **error) {
    g_autoptr(json_t) graph = read_graph(scene, number);
    g_autoptr(GnawCase) kase = case_of(scene, graph, NULL);
    GnawQuery query = {.kase = kase, .limit = watch->options->limit, .key = "post-mortem"};
    if (!kase)
        return gnaw_verdict_invalid("it could not be saved");
    bool answered = watch->workers->ask(watch->workers, &query, 1, error);
    g_autoptr(json_t) verdict = query.verdict;
    if (!answered ||
        (gnaw_verdict_is_failure(verdict) && !found(watch, scene, number, json_incref(verdict), error)))
        return NULL;
    return g_steal_pointer(&verdict);
}

/* "checked", "skipped", or "postponed" for want of memory beside the program's own. */
static bool has_status(const char *scene, int number, const char *status) {
    g_autofree char *name = g_strdup_printf("%d.status", number);
    g_autoptr(json_t) written = gnaw_scene_read(scene, name);
    return g_strcmp0(json_string_value(written), status) == 0;
}

/* The newest first. Unless it is to be `all`, those whose check was postponed. */
static bool retry_graphs(Watch *watch, const char *scene, int n_graphs, bool all, GError **error) {
    for (int number = n_graphs; number-- > 0 && !watch->capture->kase;) {
        bool postponed = has_status(scene, number, "postponed");
        g_autoptr(json_t) verdict = all || postponed ? retry_graph(watch, scene, number, error) : json_null();
        if (!verdict)
            return false;
        if (postponed && (gnaw_verdict_is(verdict, "invalid") || json_object_get(verdict, "unjudged"))) {
            const char *why = gnaw_json_get_string(verdict, "message");
            g_autofree char *note =
                g_strdup_printf("a graph is not checked: %.200s", why ? why : "it draws random numbers");
            watch->options->note(note);
            watch->capture->n_unchecked++;
        }
    }
    return true;
}

static bool has_died_of_signal(const char *scene) {
    g_autofree char *path = g_build_filename(scene, "stack", NULL);
    g_autofree char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) && strstr(text, "Fatal Python error");
}

/* Unless the process was `alone`, the program's status may be that of another. */
static bool examine(Watch *watch, const char *scene, int status, bool alone, GError **error) {
    GnawSceneState state = gnaw_scene_state(scene);
    g_autofree char *how = gnaw_process_describe(status);
    bool killed = WIFSIGNALED(status) && (WTERMSIG(status) == SIGKILL || WTERMSIG(status) == SIGTERM);
    bool signalled = has_died_of_signal(scene) || (WIFSIGNALED(status) && !killed);
    int count = 0;
    for (json_t *graph; (graph = read_graph(scene, count)); json_decref(graph), count++)
        watch->capture->n_unchecked += !json_object_get(graph, "case") || has_status(scene, count, "skipped");
    watch->capture->n_graphs += count;
    if (killed)
        return true;
    if (is_under_test(&state) && (signalled || (status != 0 && alone)))
        return found(watch, scene, state.graph, gnaw_scene_crash(scene, how), error);
    g_autoptr(json_t) gpu = gnaw_scene_read(scene, "gpu.json");
    bool faulted = json_object_get(gpu, "fault") || (signalled && gpu);
    if (faulted && gnaw_json_get_bool(gpu, "unchecked"))
        watch->has_untraced_fault = true;
    bool suspect =
        signalled || faulted || (status && (is_under_test(&state) || gnaw_scene_in(&state, "backward")));
    return retry_graphs(watch, scene, count, suspect, error);
}

static bool hold_inquest(Watch *watch, int status, GError **error) {
    g_auto(GStrv) scenes = list_scenes(watch);
    /* A launcher kills the other processes when one dies, so those that died by themselves come first. */
    for (int turn = 0; turn < 2; turn++)
        for (char **scene = scenes; *scene && !watch->capture->kase; scene++)
            if (has_died_of_signal(*scene) == (turn == 0) &&
                !examine(watch, *scene, status, !scenes[1], error))
                return false;
    if (watch->capture->kase)
        return true;
    g_autofree char *how = gnaw_process_describe(status);
    guint n_graphs = watch->capture->n_graphs;
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL)
        return gnaw_cannot(error, "the program was killed, perhaps for want of memory");
    if (watch->has_untraced_fault)
        return gnaw_cannot(error,
                           "a kernel faulted on the GPU after compiled code that was not checked, so gnaw "
                           "cannot tell whose it was%s",
                           watch->options->every_call ? "" : ": --every-call checks each call as it is made");
    if (status != 0)
        return gnaw_bad_input(error, "the program fails by itself, with %s: %s", how,
                              !n_graphs ? "it had not compiled anything"
                              : watch->options->every_call
                                  ? "no compiled graph is at fault"
                                  : "no compiled graph is at fault in its first calls "
                                    "(--every-call checks them all)");
    if (n_graphs == 0)
        return gnaw_bad_input(error, "the program never compiled anything: it has to call a function or a "
                                     "module that went through torch.compile, or aoti_compile_and_package");
    return n_graphs > watch->capture->n_unchecked ||
           gnaw_cannot(error, "none of the program's graphs could be checked");
}

static GnawProcess *start_program(const Watch *watch, GError **error) {
    const GnawCaptureOptions *options = watch->options;
    g_autofree char *path = g_build_filename(watch->folder, "plan.json", NULL);
    g_autoptr(json_t) plan = json_pack("{sssOsOsisi}", "folder", watch->folder, "settings", options->settings,
                                       "rules", watch->setup->rules, "calls",
                                       options->every_call ? -1 : CHECKED_CALLS, "waiting", WAITING_CALLS);
    if (!gnaw_file_make_folder(watch->folder, error) || !gnaw_json_write(path, plan, error))
        return NULL;
    g_auto(GStrv) environment = g_strdupv(watch->setup->python->environment);
    environment = g_environ_setenv(environment, "GNAW_HOOK", "gnaw.capture.hook:install", TRUE);
    environment = g_environ_setenv(environment, "GNAW_PLAN", path, TRUE);
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_add(words, watch->setup->python->executable);
    g_strv_builder_addv(words, (const char **)options->program);
    g_auto(GStrv) argv = g_strv_builder_end(words);
    return gnaw_process_start(&(GnawSpawn){.argv = (const char *const *)argv,
                                           .environment = environment,
                                           .quiet_stdout = options->quiet_stdout},
                              error);
}

static bool watch_program(Watch *watch, GError **error) {
    const GnawWorkerOptions *setup = watch->setup;
    g_autoptr(GnawProcess) program = start_program(watch, error);
    if (!program ||
        (may_start_workers(watch) && !gnaw_workers_expect(watch->workers, watch->options->settings, error)))
        return false;
    int status = 0;
    for (bool running = true; running && !watch->capture->kase;) {
        g_usleep(20000);
        running = !gnaw_process_ended(program, &status);
        if (!gnaw_process_go_on(error) || !look_around(watch, running, error) ||
            (setup->tick && !setup->tick(setup->data, error)))
            return false;
    }
    return watch->capture->kase || hold_inquest(watch, status, error);
}

bool gnaw_capture(const GnawCaptureOptions *options, const GnawWorkerOptions *setup, GnawOracle *workers,
                  GnawCapture *capture, GError **error) {
    g_autofree char *folder = g_build_filename(options->folder, "capture", NULL);
    g_autoptr(GHashTable) noted = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Watch watch = {options, setup, workers, capture, folder, noted, false, false};
    double started = gnaw_now();
    bool watched = watch_program(&watch, error);
    capture->seconds = gnaw_now() - started;
    gnaw_file_remove_tree(folder);
    return watched;
}

void gnaw_capture_clear(GnawCapture *capture) {
    g_clear_pointer(&capture->kase, gnaw_case_unref);
    g_clear_pointer(&capture->verdict, json_decref);
    g_clear_pointer(&capture->lost, json_decref);
}
