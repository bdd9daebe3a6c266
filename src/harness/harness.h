/* The harness: the Python that makes a case's inputs, sets its modes, compiles it and calls it. A query runs
 * this text, and repro.py is this text with an assertion. A query's text differs only in that it labels the
 * model's lines with the names of their ops, and that `run` returns all its variables. */
#pragma once

#include "harness/backend.h"
#include "harness/repro.h"

struct GnawHarness {
    const GnawCase *kase;
    const GnawBackend *backend;
    const GnawRepro *repro; /* NULL for a query */
    const json_t *lowered;
    GnawArena *arena; /* owns all the texts */
    GnawPrinted *printed;
    const char *parameters; /* those of the model: "x, y" */

    /* The top of the script, in order. */
    GHashTable *standard; /* the set of modules to import before torch */
    GString *imports, *setup, *definitions, *run;
    GHashTable *files; /* the set of hashes that it loads from the folder INPUTS */

    /* The backend's part. Each of these two is an expression for a function of the `parameters`. */
    const char *eager, *compiled;
    /* If `result` is set, `compiled` is instead a function that runs these statements and returns that. An
     * error in `trace` means that the case is beyond the backend, and one in `compile` is a compile error. */
    GString *trace, *compile, *call;
    const char *result;
    bool marks_sizes; /* `run` tells Dynamo which sizes are static */
    bool *held;       /* flags the inputs of which the compiled function keeps its own copy */
};

/* Prints all but `run`. Of `parts` it takes the fields up to `lowered`. */
GnawHarness gnaw_harness_begin(GnawHarness parts, bool offload);
void gnaw_harness_clear(GnawHarness *harness);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(GnawHarness, gnaw_harness_clear)

GString *gnaw_harness_new_text(const GnawHarness *harness, const char *start);

/* Declares `index`, for each input that the model takes. */
#define gnaw_foreach_parameter(index, harness)                                                               \
    for (guint index##_place = 0, (index);                                                                   \
         index##_place < (harness)->printed->parameters->len &&                                              \
         ((index) = g_array_index((harness)->printed->parameters, guint, index##_place), true);              \
         index##_place++)

/* run.c: prints `def run(function)`, which makes fresh inputs, calls `function` on them under the case's
 * modes, and runs the backward pass. Without `whole` it is `def run(function, x, y)`, and makes only the
 * call. */
bool gnaw_harness_print_run(GnawHarness *harness, bool whole, GError **error);

/* inputs.c: appends the statements that make the inputs. The leaf behind an input that is no leaf has an
 * underscore before its name. */
bool gnaw_harness_print_inputs(GnawHarness *harness, GError **error);
