#include "trace/measure.h"

#include "tensor/stats.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <unistd.h>

enum { PIECE = 1 << 19 }; /* bytes */

typedef struct Work {
    const char *data;
    int64_t size;
    const GnawDtype *dtype;
    void (*on_piece)(const struct Work *work, int64_t piece, const char *data, int64_t size);
    void *results;
    _Atomic(const GnawTraceTask *) task; /* for the first thread that comes; may be NULL */
    _Atomic int64_t next;
} Work;

static int64_t count_pieces(const Work *work) {
    return (work->size + PIECE - 1) / PIECE;
}

static void run_task(const GnawTraceTask *task) {
    if (task)
        task->run(task->data);
}

static void take_pieces(void *data) {
    Work *work = data;
    run_task(atomic_exchange(&work->task, NULL));
    for (int64_t piece; (piece = work->next++) < count_pieces(work);)
        work->on_piece(work, piece, work->data + piece * PIECE, MIN(PIECE, work->size - piece * PIECE));
}

static pid_t first_process;

__attribute__((constructor)) static void note_process(void) {
    first_process = getpid();
}

/* Uses the program's OpenMP threads: they spin between kernels, so separate threads would wait for a core. A
 * forked child has lost them, and works alone. */
static void share(Work *work) {
    typedef void (*Parallel)(void (*each)(void *), void *data, unsigned threads, unsigned flags);
    Parallel parallel = count_pieces(work) > 1 && getpid() == first_process
                            ? (Parallel)dlsym(RTLD_DEFAULT, "GOMP_parallel")
                            : NULL;
    if (parallel)
        parallel(take_pieces, work, 0, 0);
    else
        take_pieces(work);
}

json_t *gnaw_trace_shape(const GnawTensor *tensor) {
    json_t *shape = json_array();
    for (int axis = 0; axis < tensor->rank; axis++)
        json_array_append_new(shape, json_integer(tensor->shape[axis]));
    return shape;
}

json_t *gnaw_trace_type(const GnawTensor *tensor) {
    return json_pack("{ss so}", "dtype", tensor->dtype->name, "shape", gnaw_trace_shape(tensor));
}

static void measure_piece(const Work *work, int64_t piece, const char *data, int64_t size) {
    GnawTensor flat = {data, work->dtype, 1, {size / work->dtype->size}, {1}};
    ((GnawStats *)work->results)[piece] = gnaw_tensor_stats(&flat);
}

static GnawStats measure(const GnawTensor *tensor, const GnawTraceTask *task) {
    GnawTensor real = gnaw_tensor_as_real(tensor), sorted = gnaw_tensor_in_order_of(&real, &real);
    Work work = {sorted.data, gnaw_tensor_span(&sorted), sorted.dtype, .on_piece = measure_piece,
                 .task = task};
    if (count_pieces(&work) <= 1 || !gnaw_tensor_is_packed(&sorted)) {
        run_task(task);
        return gnaw_tensor_stats(tensor);
    }
    g_autofree GnawStats *pieces = work.results = g_new(GnawStats, count_pieces(&work));
    share(&work);
    GnawStats whole = pieces[0];
    for (int64_t piece = 1; piece < count_pieces(&work); piece++)
        gnaw_stats_merge(&whole, &pieces[piece]);
    return whole;
}

json_t *gnaw_trace_measure(const GnawTensor *tensor) {
    return gnaw_trace_measure_beside(tensor, NULL);
}

json_t *gnaw_trace_measure_beside(const GnawTensor *tensor, const GnawTraceTask *task) {
    GnawStats stats = measure(tensor, task);
    json_t *record = gnaw_trace_type(tensor);
    /* json_real gives NULL for NaN, which "o?" turns into null. */
    json_object_update_new(record, json_pack("{so? so? so? sI sI}", "min", json_real(stats.min), "max",
                                             json_real(stats.max), "mean", json_real(stats.mean), "nans",
                                             (json_int_t)stats.nans, "infs", (json_int_t)stats.infs));
    return record;
}

static void hash_piece(const Work *work, int64_t piece, const char *data, int64_t size) {
    gnaw_store_hash(data, size, (char *)work->results + piece * GNAW_HASH_SIZE);
}

void gnaw_trace_hash(const GnawTensor *tensor, char hash[GNAW_HASH_SIZE]) {
    Work work = {tensor->data, gnaw_tensor_span(tensor), .on_piece = hash_piece};
    g_autoptr(GString) whole = g_string_new(NULL);
    work.results = g_string_set_size(whole, count_pieces(&work) * GNAW_HASH_SIZE)->str;
    share(&work);
    gnaw_tensor_append_type(whole, tensor);
    g_string_append_len(whole, (const char *)tensor->stride, tensor->rank * (gssize)sizeof *tensor->stride);
    gnaw_store_hash(whole->str, whole->len, hash);
}
