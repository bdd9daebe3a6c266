/* The parts of a workaround: changes that might avoid a bug, drafts of the user's files, and their speed. */
#pragma once

#include "base/python.h"
#include "graph/case.h"

#define GNAW_PATCH_FILE "workaround.patch"

/* changes.c */

typedef struct {
    const GnawCase *reduced;
    const json_t *result;   /* its result.json */
    const json_t *settings; /* name -> value: each makes the reduced case pass */
    const json_t *code;     /* code.json of oracle/job_dir.h, or NULL */
    const char *script;     /* takes the settings if `code` names no site; may be NULL */
} GnawFixFacts;

/* An array of changes, the least costly first. Each has "edits" for python/gnaw/fix/edits.py, and where it
 * follows from them, the "share" of ops that stay compiled. */
json_t *gnaw_fix_list_changes(const GnawFixFacts *facts);

/* draft.c. A draft is the program with some changes, and NULL is the program as it is. It has "what" they do,
 * "copies" of the edited files, the "overlay" that names those, and maybe a "share". */

/* `draft` with one more change, in the new `folder`. NULL with no error if the change has no place in it. */
json_t *gnaw_fix_draft(const GnawPython *python, const json_t *draft, const json_t *change,
                       const char *folder, GError **error);

/* A Python that reads the draft's copies in place of the user's files. */
GnawPython *gnaw_fix_python(const GnawPython *python, const json_t *draft);

/* Gives the folder in which the patch applies, from the working directory. */
char *gnaw_fix_write_patch(const GnawPython *python, const json_t *draft, const char *path, GError **error);

/* timing.c */

/* Of the first call of each compiled function, added up. What is not known is negative. */
typedef struct {
    double compiled, eager; /* seconds */
    double share;           /* of the ops that are compiled */
} GnawStep;

typedef struct {
    char **program;
    const char *folder; /* a new one, for temporary files */
    double limit;       /* in seconds */
    void (*note)(const char *text);
} GnawTimingOptions;

/* Runs the program until it has begun to repeat itself. */
bool gnaw_fix_time_step(const GnawPython *python, const GnawTimingOptions *options, GnawStep *step,
                        GError **error);
