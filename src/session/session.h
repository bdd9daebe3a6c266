/* One `gnaw run`, `gnaw reduce` or `gnaw check`, from its input to its output folder. */
#pragma once

#include "base/python.h"
#include "oracle/case_oracle.h"
#include "search/journal.h"

typedef struct {
    const char *phase;
    guint ops, queries; /* `ops` is 0 while the program is running */
    double seconds;
    bool is_source; /* so that `ops` counts lines */
} GnawProgress;

/* Zero and NULL stand for the defaults, but for `rtol` and `atol`, where any negative number does. */
typedef struct {
    const GnawPython *python;
    GnawOracle *oracle; /* a GnawCaseOracle, instead of workers and a Python, which may then be NULL */
    const char *folder;

    char **program; /* as oracle/launch.h takes it; or else */
    const GnawCase *input;
    GnawJournal *checked; /* a check of `input` keeps its verdicts there, for a reduction of it; or NULL */

    const char *backend;
    char **imports;
    const char *test, *test_format, *check_str;
    double rtol, atol, timeout, max_time;
    guint jobs;
    uint64_t memory_limit, disk_limit;
    int64_t call;
    bool every_call, keep_going, offload, explain, fix, quiet_stdout;
    char **known;   /* output folders of earlier runs, whose bugs need no second reduction */
    char **exports; /* formats */

    void (*note)(const char *text);
    void (*progress)(const GnawProgress *progress);
} GnawSessionOptions;

/* The contents of result.json. If the run was interrupted after a failure was found, it gives those and sets
 * `error` too. */
json_t *gnaw_session_reduce(const GnawSessionOptions *options, GError **error);

/* The verdict for the input: "ok", or a failure. `folder` is for temporary files. If `thorough`, it tries as
 * often as a reduction does. */
GnawVerdict *gnaw_session_check(const GnawSessionOptions *options, bool thorough, GError **error);
