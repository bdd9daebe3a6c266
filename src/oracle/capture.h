/* Running the user's program, to find the graphs or calls of it that fail. */
#pragma once

#include "oracle/workers.h"

typedef struct GnawWatcher GnawWatcher;

/* Looks after the program once. False when it is no longer compiling. */
bool gnaw_watcher_go_on(GnawWatcher *watcher);

typedef struct {
    char **program;               /* as oracle/launch.h takes it */
    const char *folder;           /* for temporary files, the inputs of each graph among them */
    const char *store;            /* takes the tensors of the first failure's graph */
    const char *source_store;     /* takes those of all other cases */
    const GnawSettings *settings; /* those that the command line gives */
    int64_t call;                 /* is checked too; or 0 */
    bool every_call, keep_going;
    bool quiet_stdout; /* the program's stdout goes to stderr */
    const char *log;   /* NULL, or a file that takes all its output */
    bool may_compile_nothing;
    double limit; /* in seconds, for one compile or one call */
    void (*note)(const char *text);
    /* May be NULL. Gets each graph that is being compiled while there is a core to spare. It has to call
     * gnaw_watcher_go_on many times a second, and to return when that says so. */
    void (*meanwhile)(void *data, const GnawCase *kase, GnawWatcher *watcher);
    void *data;
} GnawCaptureOptions;

typedef struct {
    GnawVerdict *verdict;
    GnawCase *kase;      /* the graph that failed, or NULL */
    GPtrArray *sources;  /* cases that are the source of the failing call, the simplest first */
    bool is_after_calls; /* it is the program's own code that failed, on what a compiled call had given it */
    json_t *call, *line; /* those of result.json, or NULL */
    json_t *code;        /* code.json of oracle/job_dir.h, or NULL */
    json_t *lost;        /* an array of what the graph used, but the case cannot hold */
    json_t *duplicates;  /* an array with the `call` of each later failure that is the same error */
    double seconds;      /* from the start of the program to the failure */
} GnawFailure;

void gnaw_failure_free(GnawFailure *failure);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GnawFailure, gnaw_failure_free)

typedef struct {
    GPtrArray *failures; /* of GnawFailure, as they came; at most one without `keep_going` */
    json_t *coverage;    /* that of result.json; NULL if the program was not run to an end */
    bool has_used_gpu;
} GnawCapture;

/* A program that fails by itself, or compiles nothing, is GNAW_ERROR_INPUT. `workers`, made from `setup`,
 * look into a program that died outside its compiled code. */
bool gnaw_capture(const GnawCaptureOptions *options, const GnawWorkerOptions *setup, GnawOracle *workers,
                  GnawCapture *capture, GError **error);

void gnaw_capture_clear(GnawCapture *capture);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(GnawCapture, gnaw_capture_clear)
