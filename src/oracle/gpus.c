#include "oracle/gpus.h"

/* For a process's CUDA context and its libraries' workspaces. */
static const uint64_t overhead = UINT64_C(1) << 30;

void gnaw_gpus_read(GnawGpus *gpus, const json_t *list) {
    *gpus = (GnawGpus){.count = MIN(json_array_size(list), GNAW_MAX_GPUS)};
    for (guint i = 0; i < gpus->count; i++) {
        g_strlcpy(gpus->gpus[i].name, gnaw_json_get_string(json_array_get(list, i), "name"),
                  sizeof gpus->gpus[i].name);
        gpus->gpus[i].free = gnaw_json_get_int(json_array_get(list, i), "free");
    }
}

bool gnaw_gpus_verify(const GnawGpus *gpus, uint64_t used, GError **error) {
    int last = used ? (int)g_bit_storage(used) - 1 : -1;
    if (last < (int)gpus->count)
        return true;
    if (gpus->count == 0)
        return gnaw_bad_input(
            error, "the case runs on cuda:%d, but torch sees no GPU here: run it with --device cpu", last);
    return gnaw_bad_input(
        error, "the case runs on cuda:%d, but torch sees only %u GPU%s here: run it with --device cuda:0",
        last, gpus->count, gpus->count == 1 ? "" : "s");
}

static bool is_single(uint64_t used) {
    return (used & (used - 1)) == 0;
}

static bool may_serve(const GnawGpus *gpus, guint gpu, uint64_t used) {
    return is_single(used) ? g_str_equal(gpus->gpus[gpu].name, gpus->gpus[g_bit_nth_lsf(used, -1)].name)
                           : used >> gpu & 1;
}

/* How many jobs fit on a GPU. Each needs 3 times its inputs: for them, gradients and intermediates. */
static guint count_slots(const GnawGpus *gpus, guint gpu, GnawGpuNeed need) {
    return (guint)MIN(gpus->gpus[gpu].free / (overhead + 3 * MIN(need.input_bytes, INT64_MAX / 4)), 1024);
}

guint gnaw_gpus_count_room(const GnawGpus *gpus, GnawGpuNeed need) {
    guint sum = 0, least = G_MAXUINT;
    for (guint gpu = 0; gpu < gpus->count; gpu++)
        if (may_serve(gpus, gpu, need.used)) {
            sum += count_slots(gpus, gpu, need);
            least = MIN(least, count_slots(gpus, gpu, need));
        }
    return MAX(is_single(need.used) ? sum : least, 1);
}

/* The GPU on which one more job would have the most memory. */
static guint choose(const GnawGpus *gpus, const guint *n_jobs, GnawGpuNeed need) {
    guint best = g_bit_nth_lsf(need.used, -1);
    for (guint gpu = 0; gpu < gpus->count; gpu++)
        if (may_serve(gpus, gpu, need.used) &&
            gpus->gpus[gpu].free / (n_jobs[gpu] + 1) > gpus->gpus[best].free / (n_jobs[best] + 1))
            best = gpu;
    return best;
}

GnawGpuPlace gnaw_gpus_take(GnawGpus *gpus, GnawGpuNeed need, guint n_jobs) {
    GnawGpuPlace place = {.taken = need.used, .share = UINT64_MAX};
    guint running[GNAW_MAX_GPUS] = {0}, planned[GNAW_MAX_GPUS] = {0};
    for (guint gpu = 0; gpu < gpus->count; gpu++) {
        place.order[gpu] = (int)gpu;
        running[gpu] = gpus->gpus[gpu].n_jobs;
        planned[gpu] = is_single(need.used) ? 0 : n_jobs;
    }
    if (is_single(need.used)) {
        int own = g_bit_nth_lsf(need.used, -1), chosen = (int)choose(gpus, running, need);
        place.taken = UINT64_C(1) << chosen;
        place.order[own] = chosen;
        place.order[chosen] = own;
        for (guint job = 0; job < n_jobs; job++)
            planned[choose(gpus, planned, need)]++;
    }
    for (guint gpu = 0; gpu < gpus->count; gpu++)
        if (place.taken >> gpu & 1) {
            gpus->gpus[gpu].n_jobs++;
            guint sharers = MAX(planned[gpu], gpus->gpus[gpu].n_jobs);
            uint64_t share = gpus->gpus[gpu].free / sharers;
            /* `free` already allows for one CUDA context, but each further job needs its own. */
            place.share = MIN(place.share, sharers > 1 ? share - MIN(share / 2, overhead / 2) : share);
        }
    return place;
}

void gnaw_gpus_give_back(GnawGpus *gpus, uint64_t taken) {
    for (guint gpu = 0; gpu < gpus->count; gpu++)
        gpus->gpus[gpu].n_jobs -= taken >> gpu & 1;
}
