/* What capture.c and diagnosis.c share: one run of the user's program. */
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
    bool workers_warm;
    bool has_untraced_fault; /* a GPU faulted while unchecked compiled code may have been running */
} GnawProgram;

GStrv gnaw_program_list_job_dirs(const GnawProgram *program);

/* {"case", "lost"}, or {"unsaved": why}; NULL if there is no such graph. */
json_t *gnaw_program_read_graph(const char *job_dir, int number);
GnawCase *gnaw_program_case_of(const char *job_dir, const json_t *graph, GError **error);
bool gnaw_program_is_under_test(const GnawJobState *state);

/* Notes the failure of the graph `number`, or with -1 of no one graph. Steals the verdict, which is NULL
 * after an error. */
bool gnaw_program_found(GnawProgram *program, const char *job_dir, int number, GnawVerdict *verdict,
                        GError **error);

/* Takes the "call" and the "sources" that a process has written for a finding. */
bool gnaw_program_take_sources(GnawProgram *program, const char *job_dir, const json_t *written,
                               GError **error);

/* With a `log`, which takes its output, it runs without the compiler. */
GnawProcess *gnaw_program_start(const GnawProgram *program, const char *log, GError **error);

/* diagnosis.c: for a program that has ended before any check failed. */
bool gnaw_program_diagnose_exit(GnawProgram *program, int status, GError **error);

/* Adds to `n_unchecked`, unless that is NULL. */
int gnaw_program_count_graphs(const char *job_dir, guint *n_unchecked);
