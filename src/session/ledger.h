/* Putting files into a folder that the user may write in too. gnaw removes or replaces only files that it
 * wrote and that are unchanged since, so it lists each with its hash, before it puts it in place.
 *
 * Names are paths from the folder. That of a subfolder stands for all within it. Links are never followed. */
#pragma once

#include "base/error.h"

#define GNAW_LEDGER_FILE ".gnaw-files"
#define GNAW_LEDGER_KEPT "kept" /* what is in the way is moved to kept.1, kept.2 and so on */

typedef struct {
    const char *file; /* the name of the list itself */
    bool durable;     /* what is published survives a power cut, unless gnaw has been interrupted */
    void (*kept)(const char *name, const char *to, void *data); /* told of what is moved; may be NULL */
    void *data;
} GnawLedgerOptions;

typedef struct GnawLedger GnawLedger;

/* Without a list, none of the folder's files are gnaw's. */
GnawLedger *gnaw_ledger_open(const char *folder, GnawLedgerOptions options);
void gnaw_ledger_free(GnawLedger *ledger);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GnawLedger, gnaw_ledger_free)

bool gnaw_ledger_is_empty(const GnawLedger *ledger);

/* Whether this is a file that gnaw wrote, and that is unchanged. */
bool gnaw_ledger_holds(const GnawLedger *ledger, const char *name);

/* Takes the tensors in this store for gnaw's own, if their names are still their hashes. */
bool gnaw_ledger_adopt_store(GnawLedger *ledger, const char *name, GError **error);

/* The name of something of the user's that publishing would have to move, or NULL. */
char *gnaw_ledger_find_obstacle(const GnawLedger *ledger, const char *staged, const char *const *names);

/* Moves `names`, which ends with NULL, from the folder `staged` on the same file system into place. They go
 * in that order, and subfolders before the files beside them. Then it removes gnaw's other files under
 * `names`, which need not all be in `staged`. Each step is atomic. */
bool gnaw_ledger_publish(GnawLedger *ledger, const char *staged, const char *const *names, GError **error);

/* Removes those files that it holds, and the folders that gnaw made and that are then empty. */
void gnaw_ledger_remove(const GnawLedger *ledger, const char *name);
