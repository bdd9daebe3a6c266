/* The memory, cores and disk space that gnaw may use, and the memory that its processes do use. */
#pragma once

#include "base/error.h"

/* 80% of the memory that is available now, within the limit of the process's cgroup. */
uint64_t gnaw_machine_memory(void);

/* The cores that the process may use, by its affinity and its control group. */
guint gnaw_machine_cores(void);

/* Whether `path` is on a file system that is reached over a network. */
bool gnaw_machine_is_remote(const char *path);

/* 80% of the free space on the file system of `path`. */
uint64_t gnaw_machine_disk(const char *path);

/* Anonymous memory of `root` and its descendants in bytes, with shared pages split among their users. */
uint64_t gnaw_machine_memory_in_use(GPid root);
