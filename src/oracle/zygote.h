/* The zygote (python/gnaw/worker/zygote.py): a Python that imports torch once, and forks a child per job. */
#pragma once

#include "base/process.h"
#include "base/python.h"

typedef struct GnawZygote GnawZygote;

typedef struct {
    char *job_dir;
    GPid pid; /* 0 until it has been forked */
    bool ended;
    int status;
} GnawChild;

/* Returns at once, while Python loads torch. Its output and the job_dirs go into `folder`. */
GnawZygote *gnaw_zygote_start(const GnawPython *python, const char *function, const char *folder,
                              GError **error);
/* Starts one that is warm for Inductor on the CPU, and only forks zygotes for other gnaws. Each of those gets
 * `socket` as the descriptor that this variable names. */
#define GNAW_SHARED_ZYGOTE "_GNAW_SHARED_ZYGOTE"
GnawProcess *gnaw_zygote_share(const GnawPython *python, const char *log, int *socket, GError **error);
/* Reads that variable, and keeps it and the descriptor from the processes that gnaw starts. */
void gnaw_zygote_find_shared(void);
/* A fork of the shared one, which hides GPUs; or NULL if there is none. */
GnawZygote *gnaw_zygote_from_shared(const char *folder);

/* Kills it with all its children, and frees them. */
void gnaw_zygote_free(GnawZygote *zygote);

/* Has it compile a small graph, so that children skip the one-time costs. It does so once for each backend.
 * Without `for_gpus` it warms up more thoroughly, but can then serve only jobs that see no GPU. */
void gnaw_zygote_warm(GnawZygote *zygote, const char *backend, bool for_gpus);
bool gnaw_zygote_hides_gpus(const GnawZygote *zygote);

/* Has it precompile Inductor's C++ headers, either in the background or before it forks another child.
 * Repeating a call with the same `in_background` does nothing. */
void gnaw_zygote_build_headers(GnawZygote *zygote, bool in_background);
void gnaw_zygote_build_probes(GnawZygote *zygote);

/* The zygote owns the result, which is valid until gnaw_zygote_release. */
GnawChild *gnaw_zygote_fork(GnawZygote *zygote, const json_t *request, GError **error);
/* Kills the child and all that it started, and removes its job_dir. */
void gnaw_zygote_release(GnawZygote *zygote, GnawChild *child);

/* Whether any released child may still be running. */
bool gnaw_zygote_has_dying_child(const GnawZygote *zygote);

/* Waits briefly for children to start or end. Fails if the zygote has died, or gnaw was interrupted. */
bool gnaw_zygote_listen(GnawZygote *zygote, GError **error);

uint64_t gnaw_zygote_memory(const GnawZygote *zygote);
