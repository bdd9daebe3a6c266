/* The parts that each form of repro.py is made of. A form is a row in repro.c. */
#pragma once

#include "report/repro.h"

typedef struct {
    const GnawRepro *repro;
    GnawPrinted *printed;
    GString *text;       /* what follows the imports */
    GHashTable *imports; /* the set of modules to import before torch, borrowed */
    GHashTable *files;   /* the set of hashes that it loads from inputs/, borrowed */
} GnawScript;

typedef bool (*GnawScriptForm)(GnawScript *script, GError **error);

/* Under torch.compile, with AOTInductor, for a user's command, and on XLA. */
bool gnaw_script_aoti(GnawScript *script, GError **error);
bool gnaw_script_compile(GnawScript *script, GError **error);
bool gnaw_script_test(GnawScript *script, GError **error);
bool gnaw_script_xla(GnawScript *script, GError **error);

/* Appends the user's imports and the settings, `def model`, and `def run(function)`, which makes fresh
 * inputs, calls `function` on them, and returns the part that is wrong. With `marks` it tells Dynamo which
 * sizes are static. */
bool gnaw_script_define(GnawScript *script, bool marks, GError **error);

/* Appends the end: runs `model`, and then the callable that the expression `compiled` gives. */
void gnaw_script_check(GnawScript *script, const char *compiled);

/* Appends the statements that make the inputs, within a function. The leaf of an input that is none has an
 * underscore before its name. */
bool gnaw_script_inputs(GnawScript *script, GError **error);
