/* Running the user's program until one of its graphs or calls fails. */
#pragma once

#include "oracle/workers.h"

typedef struct {
    char **program;               /* Python's arguments */
    const char *folder;           /* for temporary files, the inputs of each graph among them */
    const char *store;            /* takes the tensors of the failing case */
    const char *source_store;     /* takes those of its `sources` */
    const GnawSettings *settings; /* those that the command line gives */
    bool every_call;
    bool quiet_stdout; /* the program's stdout goes to stderr */
    double limit;      /* in seconds, for one compile or one call */
    void (*note)(const char *text);
} GnawCaptureOptions;

typedef struct {
    GnawVerdict *verdict; /* NULL if nothing failed */
    GnawCase *kase;       /* the graph that failed, or NULL */
    GPtrArray *sources;   /* cases that are the source of the failing call, the simplest first */
    bool is_after_calls;  /* it is the program's own code that failed, on what a compiled call had given it */
    bool has_used_gpu;
    json_t *call, *line; /* those of result.json, or NULL */
    json_t *lost;        /* an array of what the graph used, but the case cannot hold */
    double seconds;      /* from the start of the program to the failure */
    guint n_graphs, n_unchecked;
    int64_t n_calls, n_checked_calls;
    json_t *skipped; /* of result.json's "coverage" */
} GnawCapture;

/* A program that fails by itself, or compiles nothing, is GNAW_ERROR_INPUT. `workers`, made from `setup`,
 * look into a program that died outside its compiled code. */
bool gnaw_capture(const GnawCaptureOptions *options, const GnawWorkerOptions *setup, GnawOracle *workers,
                  GnawCapture *capture, GError **error);

void gnaw_capture_clear(GnawCapture *capture);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(GnawCapture, gnaw_capture_clear)
