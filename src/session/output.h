/* The output folder, held by one gnaw at a time. Its journal is what marks it as gnaw's own. */
#pragma once

#include "graph/case.h"
#include "search/journal.h"
#include "session/ledger.h"
#include "session/lock.h"

/* A symlink in `work` to a temporary folder elsewhere, which is removed together with `work`. */
#define GNAW_LOCAL_LINK "local"

typedef struct {
    char *folder; /* an absolute path */
    char *work;   /* an empty, private scratch folder inside it, which gnaw_output_free removes */
    char *aside;  /* where an older result was moved to, or NULL */
    bool resumed;
    GnawJournal *journal;
    GnawLock *lock;
    GnawLedger *ledger;
    void (*note)(const char *text); /* NULL, or told when a file of the user's is moved out of the way */
    bool made;
} GnawOutput;

/* Goes on with an unfinished run that has the same `fingerprint`, and moves any other result aside. A folder
 * that is in use, or is neither empty nor gnaw's, is GNAW_ERROR_INPUT. */
GnawOutput *gnaw_output_claim(const char *folder, const json_t *fingerprint, GError **error);
void gnaw_output_free(GnawOutput *output);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GnawOutput, gnaw_output_free)

/* `path` relative to `folder`, even if it gets there through a symlink. NULL if it is not inside. */
char *gnaw_output_place(const char *folder, const char *path);

/* Fails if claiming `folder` could move this file of the user's. */
bool gnaw_output_verify_outside(const char *folder, const char *file, GError **error);

/* For reading only: all that is written goes through gnaw_output_publish, by the rules of ledger.h. */
char *gnaw_output_path(const GnawOutput *output, const char *name);
bool gnaw_output_holds(const GnawOutput *output, const char *name);
void gnaw_output_remove(const GnawOutput *output, const char *name);

/* staging.c. Gives the path at which to write `name`, in an empty stand-in for the output folder. Its parent
 * exists. With "", it gives the stand-in itself. */
char *gnaw_output_stage(const GnawOutput *output, const char *name, GError **error);
/* Moves these names, which end with NULL, from the stand-in into place. */
bool gnaw_output_publish(const GnawOutput *output, const char *const *names, GError **error);
/* Writes result.json. `inner` is NULL, or a finished output folder within this one that is to take it. */
bool gnaw_output_save_result(const GnawOutput *output, const char *inner, const json_t *result,
                             GError **error);
bool gnaw_output_save_case(const GnawOutput *output, const char *name, const GnawCase *kase, GError **error);

/* Marks the run as finished, so that the same command starts afresh instead of resuming. */
bool gnaw_output_finish(GnawOutput *output, GError **error);

/* Removes what the run has written, for a run that ends without a result. */
void gnaw_output_abandon(GnawOutput *output);
