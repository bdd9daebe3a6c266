/* Running the user's program until one of its graphs fails. */
#pragma once

#include "oracle/workers.h"

typedef struct {
    char **program;               /* Python's arguments */
    const char *folder;           /* for temporary files, the inputs of each graph among them */
    const char *store;            /* takes the tensors of the failing case */
    const GnawSettings *settings; /* those that the command line gives */
    bool every_call;
    bool quiet_stdout; /* the program's stdout goes to stderr */
    double limit;      /* in seconds, for one compile or one call */
    void (*note)(const char *text);
} GnawCaptureOptions;

typedef struct {
    GnawCase *kase; /* NULL if nothing failed */
    GnawVerdict *verdict;
    json_t *lost;   /* an array of what the graph used, but the case cannot hold */
    double seconds; /* from the start of the program to the failure */
    guint n_graphs, n_unchecked;
} GnawCapture;

/* A program that fails by itself, or compiles nothing, is GNAW_ERROR_INPUT. `workers`, made from `setup`,
 * look into a program that died outside its compiled code. */
bool gnaw_capture(const GnawCaptureOptions *options, const GnawWorkerOptions *setup, GnawOracle *workers,
                  GnawCapture *capture, GError **error);

void gnaw_capture_clear(GnawCapture *capture);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(GnawCapture, gnaw_capture_clear)
