/* The output folder, held by one gnaw at a time. Its journal is what marks it as gnaw's own. */
#pragma once

#include "search/journal.h"
#include "session/lock.h"

/* In `work`, a link to a temporary folder elsewhere, which goes with it. */
#define GNAW_LOCAL_LINK "local"

typedef struct {
    char *folder; /* an absolute path */
    char *work;   /* an empty folder within it, which goes when this is freed */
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

/* The rest of `path` after `folder`, by whichever name it passes through that; NULL if it does not. */
char *gnaw_output_place(const char *folder, const char *path);

/* Fails if claiming `folder` could move this file of the user's. */
bool gnaw_output_spares(const char *folder, const char *file, GError **error);

char *gnaw_output_path(const GnawOutput *output, const char *name);
void gnaw_output_remove(const GnawOutput *output, const char *name);

/* From now on the same command starts afresh. */
bool gnaw_output_finish(GnawOutput *output, GError **error);

/* Removes all that a run which came to nothing has written. */
void gnaw_output_abandon(GnawOutput *output);
