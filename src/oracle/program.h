/* What capture.c, diagnosis.c and coverage.c share: one run of the user's program. */
#pragma once

#include "base/process.h"
#include "oracle/capture.h"
#include "oracle/job_dir.h"

typedef struct {
    const GnawCaptureOptions *options;
    const GnawWorkerOptions *setup;
    GnawOracle *workers;
    GnawCapture *capture;
    char *folder;      /* holds a folder for each process, named by its pid */
    GHashTable *noted; /* what the user has been told */
    double started;
    double last_check;    /* when a process was last seen in one */
    double next_progress; /* when to tell the user again how far it has got */
    int64_t shown[3];     /* the counts that the user was last told */
    bool is_over;         /* a failure has been found that the program is not to go on after */
    char *hung;           /* the job_dir of a process that does not end, or NULL */
    json_t *skipped;      /* entries of "coverage" that no process has written */
    guint n_postponed_in_vain;
    bool workers_warm;
    bool quick_looks;        /* most calls are compared with eager mode, and their inputs are not saved */
    bool needs_full_run;     /* it has crashed with `quick_looks`, and is to run again without */
    bool has_untraced_fault; /* a GPU faulted while unchecked compiled code may have been running */
} GnawProgram;

GStrv gnaw_program_list_job_dirs(const GnawProgram *program);

/* {"case", "lost"}, or {"unsaved": why}; NULL if there is no such graph. */
json_t *gnaw_program_read_graph(const char *job_dir, int number);
GnawCase *gnaw_program_case_of(const char *job_dir, const json_t *graph, GError **error);

/* Adds the failure of the graph `number`, or with -1 of no one graph. Steals the verdict, which is NULL
 * after an error. `written` is NULL, or what the process has written about it. */
bool gnaw_program_found(GnawProgram *program, const char *job_dir, int number, GnawVerdict *verdict,
                        const json_t *written, GError **error);

/* Takes the "call" and the "sources" that a process has written. */
bool gnaw_program_take_sources(const GnawProgram *program, GnawFailure *failure, const char *job_dir,
                               const json_t *written, GError **error);

/* With a `log`, which takes its output, it runs without the compiler. */
GnawProcess *gnaw_program_start(const GnawProgram *program, const char *log, GError **error);

/* diagnosis.c: for a program that has ended before any check failed. */
bool gnaw_program_diagnose_exit(GnawProgram *program, int status, GError **error);

/* coverage.c */

int gnaw_program_count_graphs(const char *job_dir);
GnawCheckStatus gnaw_program_graph_status(const char *job_dir, int number);
/* Now and then, tells the user how many graphs and calls there have been. */
void gnaw_program_show_progress(GnawProgram *program);
void gnaw_program_skip(GnawProgram *program, const char *what, const char *reason);
/* Sets the capture's `coverage`. */
void gnaw_program_count_coverage(const GnawProgram *program);
