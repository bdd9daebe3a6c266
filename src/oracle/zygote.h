/* The warm Python of python/gnaw/worker/zygote.py, and the children that it forks. */
#pragma once

#include "base/python.h"

typedef struct GnawZygote GnawZygote;

typedef struct {
    char *job_dir;
    GPid pid; /* 0 until it has been forked */
    bool ended;
    int status;
} GnawChild;

/* Returns at once, while Python loads torch. Its output and the job_dirs go into `folder`. */
GnawZygote *gnaw_zygote_start(const GnawPython *python, const char *folder, GError **error);
/* Kills it with all its children, and frees them. */
void gnaw_zygote_free(GnawZygote *zygote);

/* Has it compile something small, so that no child pays for being the first. Only the first call counts.
 * Unless it is `for_gpus`, it warms up further, and from then on can serve only jobs that see no GPU. */
void gnaw_zygote_warm(GnawZygote *zygote, const char *backend, bool for_gpus);
bool gnaw_zygote_hides_gpus(const GnawZygote *zygote);

/* Has it build Inductor's C++ headers: in the background, or else before it forks another child. Only the
 * first call of each kind counts. */
void gnaw_zygote_build_headers(GnawZygote *zygote, bool in_background);

/* The child belongs to the zygote, and is good until it is released. */
GnawChild *gnaw_zygote_fork(GnawZygote *zygote, const json_t *request, GError **error);
/* Kills the child and all that it started, and removes its job_dir. */
void gnaw_zygote_release(GnawZygote *zygote, GnawChild *child);

/* Whether a child that was released has yet to die. */
bool gnaw_zygote_is_clearing(const GnawZygote *zygote);

/* Waits a moment for news of children. Fails if the zygote has died, or gnaw was interrupted. */
bool gnaw_zygote_listen(GnawZygote *zygote, GError **error);

uint64_t gnaw_zygote_memory(const GnawZygote *zygote);
