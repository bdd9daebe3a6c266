#include "oracle/workers.h"

#include "base/process.h"
#include "graph/draft.h"
#include "harness/backend.h"
#include "oracle/gpus.h"
#include "oracle/outcome.h"

typedef struct {
    char key[GNAW_HASH_SIZE];
    GnawChild *child;
    double limit, started;
    bool is_query;
    bool shared; /* another job ran beside it, or was left room */
    uint64_t gpus, input_bytes;
} Job;

typedef struct {
    GnawCaseOracle base;
    GnawWorkerOptions options;
    GnawZygote *zygote;
    GPtrArray *jobs;      /* oldest first */
    GHashTable *finished; /* key -> GnawVerdict */
    json_t *call_result;  /* of the last job that was no query */
    GHashTable *alone;    /* the keys of the jobs that ran out of memory beside others */
    guint room;           /* how many jobs fit in memory, as learnt from those */
    uint64_t room_bytes;  /* the inputs of the last of those */
    double next_memory_check;
    json_t *gpu_report; /* see gnaw_workers_describe_gpus; NULL until a case needs a GPU */
    GnawGpus gpus;
    bool needs_gpus; /* some job has, so the shared zygote will not do */
} Workers;

GStrv gnaw_workers_environment(char **environment) {
    g_autoptr(GStrvBuilder) kept = g_strv_builder_new();
    for (char **entry = environment; *entry; entry++)
        if (!g_regex_match_simple(GNAW_NOT_FOR_QUERIES, *entry, G_REGEX_RAW, 0))
            g_strv_builder_add(kept, *entry);
    return g_strv_builder_end(kept);
}

json_t *gnaw_rules_json(const GnawRules *rules) {
    json_t *json =
        json_pack("{s{sfsf}}", "tolerance", "rtol", rules->tolerance.rtol, "atol", rules->tolerance.atol);
    g_autofree char *cwd = g_get_current_dir();
    g_auto(GStrv) environment = g_get_environ();
    if (rules->test)
        json_object_update_new(json,
                               json_pack("{sosssoso}", "test", gnaw_json_string(rules->test), "test_format",
                                         rules->test_format, "cwd", gnaw_json_string(cwd), "environment",
                                         gnaw_json_words(environment)));
    return json;
}

bool gnaw_workers_may_start_early(const GnawWorkerOptions *options) {
    return options->jobs > 1 && options->memory_limit > UINT64_C(4) << 30;
}

static bool start_zygote(Workers *workers, GError **error) {
    if (!workers->zygote && !workers->needs_gpus && !workers->options.for_modules)
        workers->zygote = gnaw_zygote_from_shared(workers->options.folder);
    if (workers->zygote)
        return true;
    g_auto(GStrv) environment = gnaw_workers_environment(workers->options.python->environment);
    GnawPython python = *workers->options.python;
    python.environment = environment;
    return (workers->zygote = gnaw_zygote_start(
                &python, workers->options.for_modules ? "gnaw.modules.jobs:main" : "gnaw.worker.start:main",
                workers->options.folder, error));
}

static bool uses_inductor(const Workers *workers, const GnawSettings *settings) {
    return gnaw_backend_for(settings, workers->options.rules.test)->has_kernels;
}

bool gnaw_workers_expect(GnawOracle *oracle, const GnawSettings *settings, GError **error) {
    Workers *workers = (Workers *)oracle;
    if (!start_zygote(workers, error))
        return false;
    if (uses_inductor(workers, settings))
        gnaw_zygote_build_headers(workers->zygote, true);
    return true;
}

bool gnaw_workers_may_use_gpu(const GnawCase *kase) {
    return gnaw_case_gpus(kase) || kase->settings.imports.count ||
           strchr(gnaw_settings_backend(&kase->settings), ':');
}

/* What Inductor has cached while it saw no GPU does not hold for a job that sees one. */
static bool start_zygote_for(Workers *workers, const GnawCase *kase, GError **error) {
    workers->needs_gpus |= gnaw_workers_may_use_gpu(kase);
    if (workers->zygote && gnaw_zygote_hides_gpus(workers->zygote) && gnaw_workers_may_use_gpu(kase))
        gnaw_workers_rest(&workers->base.oracle);
    return start_zygote(workers, error);
}

bool gnaw_workers_prepare(GnawOracle *oracle, const GnawCase *kase, GError **error) {
    Workers *workers = (Workers *)oracle;
    if (!start_zygote_for(workers, kase, error))
        return false;
    const GnawRules *rules = &workers->options.rules;
    bool lowers = rules->test && g_str_equal(rules->test_format, "stablehlo");
    const char *warm_up = lowers ? "stablehlo" : gnaw_backend_for(&kase->settings, rules->test)->warm_up;
    if (warm_up)
        gnaw_zygote_warm(workers->zygote, warm_up, gnaw_workers_may_use_gpu(kase));
    return true;
}

void gnaw_workers_build_probes(GnawOracle *oracle, const GnawCase *kase) {
    Workers *workers = (Workers *)oracle;
    if (workers->zygote && !kase->module && uses_inductor(workers, &kase->settings) && !gnaw_case_gpus(kase))
        gnaw_zygote_build_probes(workers->zygote);
}

bool gnaw_workers_must_offload(const GnawOracle *oracle, const GnawCase *kase) {
    /* The rest is for the values that the graph computes, and for the other runs of it. */
    const GnawWorkerOptions *options = &((const Workers *)oracle)->options;
    return options->offload || (uint64_t)gnaw_case_input_bytes(kase) > options->memory_limit / 4;
}

/* Which GPUs the job sees, and how much of their memory it may use. */
static void place_job(Workers *workers, Job *job, const GnawCase *kase, guint n_jobs, json_t *request) {
    GnawGpuNeed need = {gnaw_case_gpus(kase), job->input_bytes};
    if (!need.used) {
        if (!gnaw_workers_may_use_gpu(kase) && !json_object_get(request, "gpus"))
            json_object_set_new(request, "gpus", json_pack("{s[]}", "order"));
        return;
    }
    GnawGpuPlace place = gnaw_gpus_take(&workers->gpus, need, n_jobs);
    json_t *order = json_array(), *used = json_array();
    for (guint gpu = 0; gpu < workers->gpus.count; gpu++) {
        json_array_append_new(order, json_integer(place.order[gpu]));
        if (need.used >> gpu & 1)
            json_array_append_new(used, json_integer(gpu));
    }
    uint64_t limit = workers->options.gpu_memory_limit;
    json_object_set_new(request, "gpus",
                        json_pack("{sososI}", "order", order, "used", used, "bytes",
                                  (json_int_t)MIN(place.share, limit ? limit / n_jobs : INT64_MAX)));
    job->gpus = place.taken;
    job->shared = n_jobs > 1;
}

/* `n_jobs` is how many are to run at once. */
static bool start_job(Workers *workers, const char *function, const GnawQuery *query, json_t *extras,
                      guint n_jobs, GError **error) {
    const GnawWorkerOptions *options = &workers->options;
    const GnawCase *kase = query->subject;
    bool offload = gnaw_workers_must_offload(&workers->base.oracle, kase);
    g_autoptr(json_t) request =
        json_pack("{sssosssbsbsbso}", "function",
                  function       ? function
                  : kase->module ? "gnaw.modules.jobs:query"
                  : kase->source ? "gnaw.worker.source:query"
                                 : "gnaw.worker.jobs:query",
                  "case", gnaw_case_json(kase, function ? GNAW_USED_ORIGINS : GNAW_NO_ORIGINS), "store",
                  kase->store, "offload", offload, "shallow", query->shallow, "may_batch", query->may_batch,
                  "rules", gnaw_rules_json(&options->rules));
    json_object_update(request, extras);
    if (!function && !query->shallow && uses_inductor(workers, &kase->settings) && !gnaw_case_gpus(kase))
        gnaw_zygote_build_headers(workers->zygote, false);
    g_autofree Job *job = g_new(Job, 1);
    *job = (Job){.limit = query->limit, .is_query = !function, .input_bytes = gnaw_case_input_bytes(kase)};
    place_job(workers, job, kase, n_jobs, request);
    if (!(job->child = gnaw_zygote_fork(workers->zygote, request, error))) {
        gnaw_gpus_give_back(&workers->gpus, job->gpus);
        return false;
    }
    g_strlcpy(job->key, query->key, sizeof job->key);
    job->shared |= gnaw_zygote_has_dying_child(workers->zygote);
    g_ptr_array_add(workers->jobs, g_steal_pointer(&job));
    for (guint i = 0; workers->jobs->len > 1 && i < workers->jobs->len; i++)
        ((Job *)workers->jobs->pdata[i])->shared = true;
    return true;
}

static void drop_job(Workers *workers, guint index) {
    const Job *job = workers->jobs->pdata[index];
    gnaw_gpus_give_back(&workers->gpus, job->gpus);
    gnaw_zygote_release(workers->zygote, job->child);
    g_ptr_array_remove_index(workers->jobs, index);
}

static bool exceeds_memory(Workers *workers) {
    double now = gnaw_now();
    if (now < workers->next_memory_check)
        return false;
    bool over = gnaw_zygote_memory(workers->zygote) > workers->options.memory_limit;
    /* Measuring walks page tables, so it gets a small share of the time. A killed job takes a while to go. */
    workers->next_memory_check = gnaw_now() + (over ? 0.5 : MAX(0.05, 30 * (gnaw_now() - now)));
    return over;
}

/* Waits a moment, and moves the jobs that are over to `finished`. One that lacked memory beside others is
 * dropped instead, to be started again alone. */
static bool poll_jobs(Workers *workers, GError **error) {
    const GnawWorkerOptions *options = &workers->options;
    if (!gnaw_zygote_listen(workers->zygote, error) ||
        (options->tick && !options->tick(options->data, error)))
        return false;
    for (guint i = workers->jobs->len; i-- > 0;) {
        Job *job = workers->jobs->pdata[i];
        if (!job->child->pid)
            continue;
        job->started = job->started ? job->started : gnaw_now();
        GnawVerdict *outcome =
            job->child->ended
                ? gnaw_outcome_of_ended(job->child, job->is_query ? NULL : &workers->call_result,
                                        options->memory_limit, error)
            : i + 1 == workers->jobs->len && exceeds_memory(workers)
                ? gnaw_outcome_out_of_memory(options->memory_limit)
                : gnaw_outcome_if_overdue(job->child, job->is_query, job->limit);
        if (!outcome && job->child->ended)
            return false;
        if (!outcome)
            continue;
        if (job->shared && outcome->memory) {
            workers->room = MAX(MIN(workers->room, workers->jobs->len), 2) - 1;
            workers->room_bytes = job->input_bytes;
            g_hash_table_add(workers->alone, g_strdup(job->key));
            gnaw_verdict_free(outcome);
        } else {
            gnaw_verdict_require(outcome, options->rules.required);
            outcome->seconds = gnaw_now() - job->started;
            g_hash_table_remove(workers->alone, job->key);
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

/* How many jobs like this one run at once. */
static guint count_room(Workers *workers, const GnawCase *kase) {
    GnawGpuNeed need = {gnaw_case_gpus(kase), gnaw_case_input_bytes(kase)};
    if (need.input_bytes < workers->room_bytes / 4)
        workers->room = workers->options.jobs;
    return need.used ? MIN(workers->room, gnaw_gpus_count_room(&workers->gpus, need)) : workers->room;
}

/* A job that is to run alone starts once the jobs that were killed for it have given their memory back. */
static bool must_wait(const Workers *workers, const char *key) {
    return g_hash_table_contains(workers->alone, key) && gnaw_zygote_has_dying_child(workers->zygote);
}

/* Makes the running jobs the first of `queries` that still lack a verdict. */
static bool schedule(Workers *workers, const GnawQuery *queries, guint count, guint room, GError **error) {
    g_autoptr(GHashTable) wanted = g_hash_table_new(g_str_hash, g_str_equal);
    room = g_hash_table_contains(workers->alone, queries[0].key) ? 1 : MIN(room, workers->room);
    for (guint k = 0; k < count && g_hash_table_size(wanted) < room; k++)
        if (!g_hash_table_contains(workers->finished, queries[k].key) &&
            (k == 0 || !g_hash_table_contains(workers->alone, queries[k].key)))
            g_hash_table_add(wanted, (char *)queries[k].key);
    for (guint i = workers->jobs->len; i-- > 0;)
        if (!g_hash_table_contains(wanted, ((Job *)workers->jobs->pdata[i])->key))
            drop_job(workers, i);
    for (guint k = 0; k < count; k++)
        if (g_hash_table_contains(wanted, queries[k].key) && !is_running(workers, queries[k].key) &&
            !must_wait(workers, queries[k].key) && !start_job(workers, NULL, &queries[k], NULL, room, error))
            return false;
    return true;
}

static GnawVerdict *take_finished(Workers *workers, const char *key) {
    GnawVerdict *outcome = gnaw_verdict_copy(g_hash_table_lookup(workers->finished, key));
    g_hash_table_remove(workers->finished, key);
    return outcome;
}

const json_t *gnaw_workers_describe_gpus(GnawOracle *oracle, GError **error) {
    Workers *workers = (Workers *)oracle;
    if (workers->gpu_report)
        return workers->gpu_report;
    workers->needs_gpus = true;
    if (workers->zygote && gnaw_zygote_hides_gpus(workers->zygote))
        gnaw_workers_rest(oracle);
    g_autoptr(GnawCase) empty = gnaw_case_new_empty(&(GnawSettings){0}, workers->options.folder);
    g_autoptr(json_t) report = gnaw_workers_call(oracle, "gnaw.worker.gpus:describe", empty,
                                                 json_pack("{s{}}", "gpus"), GNAW_PATIENCE, error);
    if (json_object_get(report, "invalid"))
        (void)gnaw_cannot(error, "the GPUs cannot be used: %s", gnaw_json_get_string(report, "invalid"));
    else if ((workers->gpu_report = json_incref(report)))
        gnaw_gpus_read(&workers->gpus, json_object_get(report, "gpus"));
    return workers->gpu_report;
}

static bool find_gpus(Workers *workers, const GnawCase *kase, GError **error) {
    uint64_t used = gnaw_case_gpus(kase);
    return !used || (gnaw_workers_describe_gpus(&workers->base.oracle, error) &&
                     gnaw_gpus_verify(&workers->gpus, used, error));
}

static bool ask(GnawOracle *oracle, GnawQuery *queries, guint count, GError **error) {
    Workers *workers = (Workers *)oracle;
    bool going = true;
    for (guint k = 0; going && k < count; k++)
        going = find_gpus(workers, queries[k].subject, error) &&
                start_zygote_for(workers, queries[k].subject, error);
    going = going && gnaw_workers_prepare(oracle, queries[0].subject, error);
    guint room = going ? count_room(workers, queries[0].subject) : 0;
    while (going && !g_hash_table_contains(workers->finished, queries[0].key))
        going = schedule(workers, queries, count, room, error) && poll_jobs(workers, error);
    for (guint k = 0; k < count; k++)
        queries[k].verdict = take_finished(workers, queries[k].key);
    return going;
}

json_t *gnaw_workers_call(GnawOracle *oracle, const char *function, const GnawCase *kase, json_t *request,
                          double limit, GError **error) {
    Workers *workers = (Workers *)oracle;
    g_autoptr(json_t) extras = request;
    GnawQuery call = {.subject = kase, .limit = limit, .key = "call"};
    bool going = find_gpus(workers, kase, error) && start_zygote_for(workers, kase, error);
    while (going && !g_hash_table_contains(workers->finished, call.key)) {
        if (!is_running(workers, call.key)) {
            while (workers->jobs->len >=
                   (g_hash_table_contains(workers->alone, call.key) ? 1 : count_room(workers, kase)))
                drop_job(workers, workers->jobs->len - 1);
            going = must_wait(workers, call.key) ||
                    start_job(workers, function, &call, extras, workers->jobs->len + 1, error);
        }
        going = going && poll_jobs(workers, error);
    }
    for (guint i = workers->jobs->len; i-- > 0;)
        if (!((Job *)workers->jobs->pdata[i])->is_query)
            drop_job(workers, i);
    g_autoptr(GnawVerdict) outcome = take_finished(workers, call.key);
    g_autoptr(json_t) result = g_steal_pointer(&workers->call_result);
    if (going && !result)
        return json_pack("{sssb}", "invalid", outcome->message, "memory", outcome->memory);
    return going ? g_steal_pointer(&result) : NULL;
}

static json_t *record(GnawOracle *oracle, const GnawCase *kase, const json_t *wanted, GError **error) {
    uint64_t cheap = wanted ? 0 : MIN(256 << 20, ((Workers *)oracle)->options.disk_limit / 4);
    json_t *request = json_pack("{sO?sI}", "wanted", wanted, "budget", (json_int_t)cheap);
    if (!kase->module)
        return gnaw_workers_call(oracle, "gnaw.worker.jobs:record_values", kase, request, GNAW_PATIENCE,
                                 error);
    /* A command that gets only the text has no use for values, and XLA may be unable to run the module. */
    const GnawRules *rules = &((Workers *)oracle)->options.rules;
    g_autoptr(json_t) own = request;
    g_autoptr(json_t) recorded = rules->test && g_str_equal(rules->test_format, "case")
                                     ? json_pack("{ss}", "invalid", "")
                                     : gnaw_workers_call(oracle, "gnaw.modules.jobs:record_values", kase,
                                                         json_incref(own), 600, error);
    return json_object_get(recorded, "invalid")
               ? gnaw_workers_call(oracle, "gnaw.modules.jobs:make_up_values", kase, NULL, GNAW_PATIENCE,
                                   error)
               : g_steal_pointer(&recorded);
}

static json_t *decompose(GnawOracle *oracle, const GnawCase *kase, GError **error) {
    return gnaw_workers_call(
        oracle, kase->module ? "gnaw.modules.jobs:open_calls" : "gnaw.worker.decompose:decompose", kase, NULL,
        60, error);
}

static json_t *describe_source(GnawOracle *oracle, const GnawCase *kase, GError **error) {
    /* Parsing needs no import and no GPU. */
    g_autoptr(GnawCase) bare = gnaw_case_with_settings(kase, &(GnawSettings){0});
    return gnaw_workers_call(oracle, "gnaw.worker.source:describe", bare, NULL, GNAW_PATIENCE, error);
}

static json_t *list_inner_calls(GnawOracle *oracle, const GnawCase *kase, GError **error) {
    return gnaw_workers_call(oracle, "gnaw.worker.source:list_inner_calls", kase, NULL, 600, error);
}

GnawOracle *gnaw_workers_new(const GnawWorkerOptions *options) {
    bool compiles = !options->rules.test;
    Workers *workers = g_new(Workers, 1);
    *workers = (Workers){
        .base = {{.ask = ask,
                  .part_cost = compiles ? 0.02 : 0,
                  .width = options->jobs,
                  .batches = compiles && !options->for_modules},
                 record,
                 compiles || options->for_modules ? decompose : NULL,
                 describe_source,
                 list_inner_calls},
        .options = *options,
        .jobs = g_ptr_array_new_with_free_func(g_free),
        .finished = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)gnaw_verdict_free),
        .alone = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .room = options->jobs};
    return &workers->base.oracle;
}

void gnaw_workers_drop_jobs(GnawOracle *oracle) {
    Workers *workers = (Workers *)oracle;
    while (workers->jobs->len)
        drop_job(workers, 0);
    g_hash_table_remove_all(workers->finished);
}

void gnaw_workers_rest(GnawOracle *oracle) {
    gnaw_workers_drop_jobs(oracle);
    g_clear_pointer(&((Workers *)oracle)->zygote, gnaw_zygote_free);
}

void gnaw_workers_free(GnawOracle *oracle) {
    Workers *workers = (Workers *)oracle;
    gnaw_workers_rest(oracle);
    g_ptr_array_unref(workers->jobs);
    g_hash_table_unref(workers->finished);
    g_hash_table_unref(workers->alone);
    json_decref(workers->gpu_report);
    g_free(workers);
}
