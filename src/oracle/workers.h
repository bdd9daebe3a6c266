/* The oracle that runs each query in a process of its own. */
#pragma once

#include "base/python.h"
#include "oracle/case_oracle.h"

/* How a query is judged. */
typedef struct {
    GnawTolerance tolerance;
    const char *test, *test_format; /* the user's command, or NULL; and the form in which it gets a case */
    const char *required;           /* see gnaw_verdict_require */
} GnawRules;

/* For Python. The command gets gnaw's own working directory and environment. */
json_t *gnaw_rules_json(const GnawRules *rules);

typedef struct {
    const GnawPython *python;
    const char *folder; /* for temporary files; an absolute path */
    guint jobs;
    uint64_t memory_limit;     /* for all workers together */
    uint64_t gpu_memory_limit; /* likewise, on each GPU; 0 for all that is free */
    uint64_t disk_limit;
    bool for_modules; /* the cases have StableHLO's ops, and torch is not needed */
    bool offload;     /* even if the inputs would fit */
    GnawRules rules;
    /* Called many times a second while waiting. Its error ends the wait. May be NULL. */
    bool (*tick)(void *data, GError **error);
    void *data;
} GnawWorkerOptions;

/* Whether there is a core and memory to spare for a Python that is started before it is needed. */
bool gnaw_workers_may_start_early(const GnawWorkerOptions *options);

/* A GnawCaseOracle. The options' pointers must outlive it. No process is started until one is needed. */
GnawOracle *gnaw_workers_new(const GnawWorkerOptions *options);
void gnaw_workers_free(GnawOracle *workers);

/* Each starts Python ahead of need: for cases that are likely to have these settings, or for this one. */
bool gnaw_workers_expect(GnawOracle *workers, const GnawSettings *settings, GError **error);
bool gnaw_workers_prepare(GnawOracle *workers, const GnawCase *kase, GError **error);

/* {"gpus", "versions"}: the "name" and the "free" bytes of each visible GPU, and the versions of the driver,
 * CUDA and Triton. They are looked at once, so the user's program should have ended. The workers own it. */
const json_t *gnaw_workers_describe_gpus(GnawOracle *workers, GError **error);

/* Ends all processes. The next job starts them again. */
void gnaw_workers_rest(GnawOracle *workers);

/* Whether the user has asked for that, or the case's inputs are too large to be in memory together. */
bool gnaw_workers_must_offload(const GnawOracle *workers, const GnawCase *kase);

/* Calls `function` ("module:name") on a Job of python/gnaw/worker/jobs.py, whose request has the keys of
 * `request` (stolen; may be NULL). A job that dies or overruns `limit` gives {"invalid": why}. */
json_t *gnaw_workers_call(GnawOracle *workers, const char *function, const GnawCase *kase, json_t *request,
                          double limit, GError **error);

/* The environment for a Python that is to know nothing of the user's compiler settings but what a case says.
 */
#define GNAW_NOT_FOR_QUERIES "^(TORCH(INDUCTOR|DYNAMO)_(?!CACHE_DIR=)|TORCH_COMPILE_|GNAW_HOOK=)"
GStrv gnaw_workers_environment(char **environment);

/* Ends the queries that are running ahead of need. */
void gnaw_workers_drop_jobs(GnawOracle *workers);

/* The user's own code may reach for a GPU that the case does not name. */
bool gnaw_workers_may_use_gpu(const GnawCase *kase);

/* Has Inductor's probes of all instruction sets cached in the background, for a new Python that is to compile
 * the case. Queries probe only the set that is picked. */
void gnaw_workers_build_probes(GnawOracle *workers, const GnawCase *kase);
