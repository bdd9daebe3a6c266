/* What this machine can spare, and what processes take of it. */
#pragma once

#include "base/error.h"

/* Most of the memory that is available now, within the process's control group. */
uint64_t gnaw_machine_memory(void);

/* The cores that the process may use, by its affinity and its control group. */
guint gnaw_machine_cores(void);

/* Whether `path` is on a file system that is reached over a network. */
bool gnaw_machine_is_remote(const char *path);

/* Most of the free space on the file system of `path`. */
uint64_t gnaw_machine_disk(const char *path);

/* Anonymous memory of `root` and its descendants in bytes, with shared pages split among their users. */
uint64_t gnaw_machine_weigh(GPid root);
