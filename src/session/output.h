/* The output folder, held by one gnaw at a time. Its journal is what marks it as gnaw's own. */
#pragma once

#include "search/journal.h"
#include "session/lock.h"

/* A symlink in `work` to a temporary folder elsewhere, which is removed together with `work`. */
#define GNAW_LOCAL_LINK "local"

typedef struct {
    char *folder; /* an absolute path */
    char *work;   /* an empty scratch folder inside it, which gnaw_output_free removes */
    char *aside;  /* where an older result was moved to, or NULL */
    bool resumed;
    GnawJournal *journal;
    GnawLock *lock;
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

char *gnaw_output_path(const GnawOutput *output, const char *name);
void gnaw_output_remove(const GnawOutput *output, const char *name);

/* Marks the run as finished, so that the same command starts afresh instead of resuming. */
bool gnaw_output_finish(GnawOutput *output, GError **error);

/* Removes everything that the run has written, for a run that ends without a result. */
void gnaw_output_abandon(GnawOutput *output);
