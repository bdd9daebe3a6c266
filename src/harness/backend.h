/* How a case is compiled and called. A backend is one file in backends/, and a row in backends/table.c. */
#pragma once

#include "print/print.h"

typedef struct GnawHarness GnawHarness;

typedef struct {
    const char *name;    /* as --backend takes it */
    bool has_kernels;    /* Inductor's, with its switches */
    bool has_gradients;  /* false if it compiles only the forward pass */
    bool can_offload;    /* its graph may hold load ops */
    const char *warm_up; /* what the workers' parent compiles with before it forks */
    /* For a case that is source: the function that `run` gets, if that is not torch.compile with this
     * backend. Such a function takes example arguments too, and what it gives keeps its own copy of the
     * model's state. */
    const char *exports;
    /* The backends that run only its first stages, in order. Ends with NULL. */
    const char *const *earlier;
    const char *quicker; /* a backend that has many of its bugs, and compiles sooner; or NULL */

    /* Python functions, as "module:function", for work that no repro holds; most backends have neither.
     * `lower(case)` gives JSON that `print` gets as `lowered`. `ask(case, rules, job_dir)` gives a finding,
     * in place of compiling the case and comparing its results. */
    const char *lower, *ask;
    /* Flags for printing the model. May be NULL. */
    GnawPrintFlags (*style)(const GnawCase *kase);
    /* Fills in the backend's part of harness/harness.h. */
    void (*print)(GnawHarness *harness);
} GnawBackend;

/* With `has_command`, the user's --test command stands in for the backend that the settings name. */
const GnawBackend *gnaw_backend_for(const GnawSettings *settings, bool has_command);

/* The `stage` of result.json for a failure that shows with this backend, and with none of its `earlier` ones.
 */
const char *gnaw_backend_stage(const char *name);
