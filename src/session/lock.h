/* Holding a folder against other gnaws, on this machine and on others that share its file system.
 *
 * On NFS and Lustre a lock on a folder fails, or holds for one machine only. So the holder also keeps a file
 * in the folder, and touches it every second. */
#pragma once

#include "base/error.h"

#define GNAW_LOCK_FILE ".gnaw-lock"

typedef struct GnawLock GnawLock;

/* A folder that another gnaw holds is GNAW_ERROR_INPUT. Telling a live holder from one that was killed on
 * another machine takes some seconds. `typed` is the folder's name for messages. */
GnawLock *gnaw_lock_take(const char *folder, const char *typed, GError **error);
void gnaw_lock_free(GnawLock *lock);

/* A file descriptor of the folder, which stays valid if the folder is renamed. */
int gnaw_lock_folder(const GnawLock *lock);
