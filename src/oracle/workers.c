#include "oracle/workers.h"

#include "base/process.h"
#include "graph/settings.h"
#include "oracle/scene.h"
#include "oracle/zygote.h"

#include <signal.h>
#include <sys/wait.h>

/* No job of gnaw's own is cut shorter than this. */
static const double patience = 1800;

typedef struct {
    char key[GNAW_HASH_SIZE];
    GnawChild *child;
    double limit, started;
    bool is_query, crowded; /* whether another job ran beside it */
} Job;

typedef struct {
    GnawOracle oracle;
    GnawWorkerOptions options;
    GnawZygote *zygote;
    GPtrArray *jobs;      /* oldest first */
    GHashTable *finished; /* key -> the verdict of a query, or the result of any other job */
    guint room;           /* how many jobs fit in memory */
    double next_weighing;
} Workers;

GStrv gnaw_workers_environment(char **environment) {
    g_autoptr(GStrvBuilder) kept = g_strv_builder_new();
    for (char **entry = environment; *entry; entry++)
        if (!g_regex_match_simple("^(TORCH(INDUCTOR|DYNAMO)_(?!CACHE_DIR=)|TORCH_COMPILE_|GNAW_HOOK=)",
                                  *entry, G_REGEX_RAW, 0))
            g_strv_builder_add(kept, *entry);
    return g_strv_builder_end(kept);
}

json_t *gnaw_workers_rules(double rtol, double atol, const char *test, const char *test_format) {
    json_t *rules = json_pack("{s{sfsf}}", "tolerance", "rtol", rtol, "atol", atol);
    if (!test)
        return rules;
    g_autofree char *cwd = g_get_current_dir();
    g_auto(GStrv) environment = g_get_environ();
    json_t *entries = json_array();
    for (char **entry = environment; *entry; entry++)
        if (strchr(*entry, '='))
            json_array_append_new(entries, gnaw_json_string(*entry));
    json_object_update_new(rules,
                           json_pack("{sosssoso}", "test", gnaw_json_string(test), "test_format", test_format,
                                     "cwd", gnaw_json_string(cwd), "environment", entries));
    return rules;
}

static bool start_zygote(Workers *workers, GError **error) {
    if (workers->zygote)
        return true;
    g_auto(GStrv) environment = gnaw_workers_environment(workers->options.python->environment);
    GnawPython python = *workers->options.python;
    python.environment = environment;
    return (workers->zygote = gnaw_zygote_start(&python, workers->options.folder, error));
}

static bool uses_inductor(const Workers *workers, const json_t *settings) {
    return !json_object_get(workers->options.rules, "test") && gnaw_settings_traits(settings)->has_kernels;
}

bool gnaw_workers_expect(GnawOracle *oracle, const json_t *settings, GError **error) {
    Workers *workers = (Workers *)oracle;
    if (!start_zygote(workers, error))
        return false;
    if (uses_inductor(workers, settings))
        gnaw_zygote_build_headers(workers->zygote, true);
    return true;
}

bool gnaw_workers_prepare(GnawOracle *oracle, const GnawCase *kase, GError **error) {
    Workers *workers = (Workers *)oracle;
    if (!start_zygote(workers, error))
        return false;
    const json_t *rules = workers->options.rules;
    if (!json_object_get(rules, "test"))
        gnaw_zygote_warm(workers->zygote, gnaw_settings_traits(kase->settings)->warm_up);
    else if (g_str_equal(gnaw_json_get_string(rules, "test_format"), "stablehlo"))
        gnaw_zygote_warm(workers->zygote, "stablehlo");
    return true;
}

bool gnaw_workers_must_offload(const GnawOracle *oracle, const GnawCase *kase) {
    /* The rest is for the values that the graph computes, and for the other runs of it. */
    return (uint64_t)gnaw_case_input_bytes(kase) > ((const Workers *)oracle)->options.memory_limit / 4;
}

static bool start_job(Workers *workers, const char *function, const GnawQuery *query, json_t *extras,
                      GError **error) {
    const GnawWorkerOptions *options = &workers->options;
    const GnawCase *kase = query->kase;
    bool offload = options->offload || gnaw_workers_must_offload(&workers->oracle, kase);
    g_autoptr(json_t) request =
        json_pack("{sssosssbsbsIsO}", "function", function ? function : "gnaw.worker.jobs:query", "case",
                  function ? json_incref(kase->json) : gnaw_json_with(kase->json, "origins", NULL), "store",
                  kase->store, "offload", offload, "shallow", query->shallow, "memory_limit",
                  (json_int_t)(options->memory_limit / workers->room), "rules", options->rules);
    json_object_update(request, extras);
    if (!function && !query->shallow && uses_inductor(workers, kase->settings))
        gnaw_zygote_build_headers(workers->zygote, false);
    GnawChild *child = gnaw_zygote_fork(workers->zygote, request, error);
    if (!child)
        return false;
    Job *job = g_new(Job, 1);
    *job = (Job){.child = child, .limit = query->limit, .is_query = !function};
    g_strlcpy(job->key, query->key, sizeof job->key);
    g_ptr_array_add(workers->jobs, job);
    for (guint i = 0; workers->jobs->len > 1 && i < workers->jobs->len; i++)
        ((Job *)workers->jobs->pdata[i])->crowded = true;
    return true;
}

static void drop_job(Workers *workers, guint index) {
    gnaw_zygote_release(workers->zygote, ((Job *)workers->jobs->pdata[index])->child);
    g_ptr_array_remove_index(workers->jobs, index);
}

static json_t *job_failed(const Job *job, const char *why) {
    return job->is_query ? gnaw_verdict_new("invalid", NULL, why)
                         : json_pack("{so}", "invalid", gnaw_json_string(why));
}

static json_t *out_of_memory(const Workers *workers, const Job *job) {
    g_autofree char *limit = g_format_size_full(workers->options.memory_limit, G_FORMAT_SIZE_IEC_UNITS);
    g_autofree char *why = g_strdup_printf("it runs out of memory (--memory-limit is %s)", limit);
    json_t *outcome = job_failed(job, why);
    json_object_set_new(outcome, "memory", json_true());
    return outcome;
}

static json_t *conclude(const Workers *workers, const Job *job, GError **error) {
    const char *scene = job->child->scene;
    int status = job->child->status;
    GnawSceneState state = gnaw_scene_state(scene);
    g_autoptr(json_t) answer = gnaw_scene_read(scene, "answer.json");
    json_t *result = json_object_get(answer, "result");
    if (!gnaw_python_answered(answer, error))
        return NULL;
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL)
        return out_of_memory(workers, job);
    /* After an exception, the answer says more than whatever went wrong in its wake. */
    if (answer && (status == 0 || !job->is_query || json_object_get(result, "exception") ||
                   json_object_get(result, "invalid")))
        return job->is_query ? gnaw_scene_verdict(scene, result, error) : json_incref(result);
    g_autofree char *how = gnaw_process_describe(status);
    if (job->is_query && (gnaw_scene_in(&state, "compile") || gnaw_scene_in(&state, "run") ||
                          (WIFSIGNALED(status) && (answer || gnaw_scene_in(&state, "judge")))))
        return gnaw_scene_crash(scene, how);
    g_autofree char *log = g_build_filename(scene, "log", NULL);
    g_autofree char *tail = gnaw_python_log_tail(log);
    g_autofree char *why = g_strdup_printf("a worker ended with %s%s%s", how, *tail ? ":\n" : "", tail);
    if (strstr(tail, "No space left on device")) {
        (void)gnaw_cannot(error, "cannot write in %s: No space left on device", workers->options.folder);
        return NULL;
    }
    return job_failed(job, why);
}

static json_t *overdue(const Job *job) {
    GnawSceneState state = gnaw_scene_state(job->child->scene);
    bool tested = job->is_query && (gnaw_scene_in(&state, "compile") || gnaw_scene_in(&state, "run"));
    bool own = job->is_query && !tested && !gnaw_scene_in(&state, "command");
    if (!state.phase[0] || gnaw_now() - state.since <= (own ? MAX(job->limit, patience) : job->limit))
        return NULL;
    return tested ? gnaw_scene_hang(job->child->scene, job->child->pid, job->limit)
                  : job_failed(job, own ? "eager mode does not end either" : "it ran out of time");
}

static bool is_overweight(Workers *workers) {
    double now = gnaw_now();
    if (now < workers->next_weighing)
        return false;
    bool over = gnaw_zygote_memory(workers->zygote) > workers->options.memory_limit;
    /* Weighing walks page tables, so it gets a small share of the time. A killed job takes a while to go. */
    workers->next_weighing = gnaw_now() + (over ? 0.5 : MAX(0.05, 30 * (gnaw_now() - now)));
    return over;
}

/* Waits a moment, and moves the jobs that are over to `finished`. One that lacked memory beside others is
 * dropped instead, to be started again in less company. */
static bool tend(Workers *workers, GError **error) {
    const GnawWorkerOptions *options = &workers->options;
    if (!gnaw_zygote_listen(workers->zygote, error) ||
        (options->tick && !options->tick(options->data, error)))
        return false;
    for (guint i = workers->jobs->len; i-- > 0;) {
        Job *job = workers->jobs->pdata[i];
        if (!job->child->pid)
            continue;
        job->started = job->started ? job->started : gnaw_now();
        json_t *outcome = job->child->ended ? conclude(workers, job, error)
                          : i + 1 == workers->jobs->len && is_overweight(workers)
                              ? out_of_memory(workers, job)
                              : overdue(job);
        if (!outcome && job->child->ended)
            return false;
        if (!outcome)
            continue;
        if (job->crowded && gnaw_json_get_bool(outcome, "memory")) {
            workers->room = MAX(MIN(workers->room, workers->jobs->len), 2) - 1;
            json_decref(outcome);
        } else {
            outcome = gnaw_verdict_require(outcome, job->is_query ? options->required : NULL);
            if (job->is_query)
                json_object_set_new(outcome, "seconds", json_real(gnaw_now() - job->started));
            g_hash_table_insert(workers->finished, g_strdup(job->key), outcome);
        }
        drop_job(workers, i);
    }
    return true;
}

static bool is_running(const Workers *workers, const char *key) {
    for (guint i = 0; i < workers->jobs->len; i++)
        if (g_str_equal(((Job *)workers->jobs->pdata[i])->key, key))
            return true;
    return false;
}

/* Makes the running jobs the first of `queries` that still lack a verdict. */
static bool schedule(Workers *workers, const GnawQuery *queries, guint count, GError **error) {
    g_autoptr(GHashTable) wanted = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint k = 0; k < count && g_hash_table_size(wanted) < workers->room; k++)
        if (!g_hash_table_contains(workers->finished, queries[k].key))
            g_hash_table_add(wanted, (char *)queries[k].key);
    for (guint i = workers->jobs->len; i-- > 0;)
        if (!g_hash_table_contains(wanted, ((Job *)workers->jobs->pdata[i])->key))
            drop_job(workers, i);
    for (guint k = 0; k < count; k++)
        if (g_hash_table_contains(wanted, queries[k].key) && !is_running(workers, queries[k].key) &&
            !start_job(workers, NULL, &queries[k], NULL, error))
            return false;
    return true;
}

static json_t *take_finished(Workers *workers, const char *key) {
    json_t *outcome = json_incref(g_hash_table_lookup(workers->finished, key));
    g_hash_table_remove(workers->finished, key);
    return outcome;
}

static bool ask(GnawOracle *oracle, GnawQuery *queries, guint count, GError **error) {
    Workers *workers = (Workers *)oracle;
    bool going = gnaw_workers_prepare(oracle, queries[0].kase, error);
    while (going && !g_hash_table_contains(workers->finished, queries[0].key))
        going = schedule(workers, queries, count, error) && tend(workers, error);
    for (guint k = 0; k < count; k++)
        queries[k].verdict = take_finished(workers, queries[k].key);
    return going;
}

json_t *gnaw_workers_call(GnawOracle *oracle, const char *function, const GnawCase *kase, json_t *request,
                          double limit, GError **error) {
    Workers *workers = (Workers *)oracle;
    g_autoptr(json_t) extras = request;
    GnawQuery call = {.kase = kase, .limit = limit, .key = "call"};
    bool going = start_zygote(workers, error);
    while (going && !g_hash_table_contains(workers->finished, call.key)) {
        if (!is_running(workers, call.key)) {
            while (workers->jobs->len >= workers->room)
                drop_job(workers, workers->jobs->len - 1);
            going = start_job(workers, function, &call, extras, error);
        }
        going = going && tend(workers, error);
    }
    for (guint i = workers->jobs->len; i-- > 0;)
        if (!((Job *)workers->jobs->pdata[i])->is_query)
            drop_job(workers, i);
    json_t *result = take_finished(workers, call.key);
    if (!going)
        g_clear_pointer(&result, json_decref);
    return result;
}

static json_t *record(GnawOracle *oracle, const GnawCase *kase, const json_t *wanted, GError **error) {
    uint64_t cheap = wanted ? 0 : MIN(256 << 20, ((Workers *)oracle)->options.disk_limit / 4);
    json_t *request = json_pack("{sO?sI}", "wanted", wanted, "budget", (json_int_t)cheap);
    return gnaw_workers_call(oracle, "gnaw.worker.jobs:record_values", kase, request, patience, error);
}

static json_t *decompose(GnawOracle *oracle, const GnawCase *kase, GError **error) {
    return gnaw_workers_call(oracle, "gnaw.worker.decompose:decompose", kase, NULL, 60, error);
}

static void free_json(gpointer json) {
    json_decref(json);
}

GnawOracle *gnaw_workers_new(const GnawWorkerOptions *options) {
    bool compiles = !json_object_get(options->rules, "test");
    Workers *workers = g_new(Workers, 1);
    *workers =
        (Workers){.oracle = {ask, record, compiles ? decompose : NULL, compiles ? 0.02 : 0, options->jobs},
                  .options = *options,
                  .jobs = g_ptr_array_new_with_free_func(g_free),
                  .finished = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_json),
                  .room = options->jobs};
    return &workers->oracle;
}

void gnaw_workers_rest(GnawOracle *oracle) {
    Workers *workers = (Workers *)oracle;
    g_ptr_array_set_size(workers->jobs, 0);
    g_clear_pointer(&workers->zygote, gnaw_zygote_free);
}

void gnaw_workers_free(GnawOracle *oracle) {
    Workers *workers = (Workers *)oracle;
    gnaw_workers_rest(oracle);
    g_ptr_array_unref(workers->jobs);
    g_hash_table_unref(workers->finished);
    g_free(workers);
}
