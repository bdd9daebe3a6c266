/* The limits of this process's control groups, by which Slurm and containers bound a job. */
#pragma once

#include "base/error.h"

/* Each is the tightest of the process's own group and all above it, in version 1 or 2 of cgroups. */
typedef struct {
    uint64_t memory; /* the bytes that may still be taken; UINT64_MAX for no limit */
    guint cores;     /* G_MAXUINT for no limit */
} GnawCgroupLimits;

/* `root` holds proc/ and sys/. */
GnawCgroupLimits gnaw_cgroup_limits(const char *root);
