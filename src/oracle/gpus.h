/* Sharing the visible GPUs among jobs. GPUs are numbered as torch numbers them, and a set of them is a mask.
 */
#pragma once

#include "base/json.h"

enum { GNAW_MAX_GPUS = 64 };

typedef struct {
    guint count;
    struct {
        char name[256];
        uint64_t free; /* in bytes, while no job runs */
        guint n_jobs;
    } gpus[GNAW_MAX_GPUS];
} GnawGpus;

/* What a job asks for. */
typedef struct {
    uint64_t used; /* the GPUs that its case names */
    uint64_t input_bytes;
} GnawGpuNeed;

/* What a job gets. */
typedef struct {
    uint64_t taken;
    int order[GNAW_MAX_GPUS]; /* maps each GPU index in the case to the real GPU */
    uint64_t share;           /* the bytes that it may use on each */
} GnawGpuPlace;

/* From an array of {"name", "free"}. */
void gnaw_gpus_read(GnawGpus *gpus, const json_t *list);

/* Fails with GNAW_ERROR_INPUT if one of these GPUs is not there. */
bool gnaw_gpus_verify(const GnawGpus *gpus, uint64_t used, GError **error);

/* How many such jobs fit at once; at least one. */
guint gnaw_gpus_count_room(const GnawGpus *gpus, GnawGpuNeed need);

/* Assigns GPUs to one of `n_jobs` such jobs that will run at once. A case that uses a single GPU may get any
 * GPU of the same model. */
GnawGpuPlace gnaw_gpus_take(GnawGpus *gpus, GnawGpuNeed need, guint n_jobs);
void gnaw_gpus_give_back(GnawGpus *gpus, uint64_t taken);
