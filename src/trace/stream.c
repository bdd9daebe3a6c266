#include "trace/stream.h"

#include <dlfcn.h>
#include <glib.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>

static struct {
    int32_t (*current_stream)(int32_t device, void **stream);
    int (*is_capturing)(void *stream, int *status);
    int (*synchronise)(void *stream);
    int (*describe)(int error, const char **text);
} cuda;

static void *find_cuda(G_GNUC_UNUSED void *nothing) {
    void *torch = dlopen("libtorch_cuda.so", RTLD_LAZY | RTLD_NOLOAD);
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    if (!torch || !driver)
        return NULL;
    *(void **)&cuda.current_stream = dlsym(torch, "aoti_torch_get_current_cuda_stream");
    *(void **)&cuda.is_capturing = dlsym(driver, "cuStreamIsCapturing");
    *(void **)&cuda.synchronise = dlsym(driver, "cuStreamSynchronize");
    *(void **)&cuda.describe = dlsym(driver, "cuGetErrorString");
    return cuda.current_stream && cuda.is_capturing && cuda.synchronise && cuda.describe ? &cuda : NULL;
}

GnawStreamState gnaw_stream_wait(int device) {
    /* CUDA_ERROR_INVALID_CONTEXT: this thread has not used the GPU yet. */
    enum { NO_CONTEXT = 201 };
    static GOnce once = G_ONCE_INIT;
    static atomic_flag told = ATOMIC_FLAG_INIT;
    void *stream = NULL;
    int capturing = 0;
    if (!g_once(&once, find_cuda, NULL) || cuda.current_stream(device, &stream))
        return GNAW_STREAM_IDLE;
    if (cuda.is_capturing(stream, &capturing) == 0 && capturing)
        return GNAW_STREAM_CAPTURING;
    int error = cuda.synchronise(stream);
    const char *text = NULL;
    if (!error || error == NO_CONTEXT)
        return GNAW_STREAM_IDLE;
    if (!atomic_flag_test_and_set(&told))
        fprintf(stderr, "gnaw: the trace ends here, since cuda:%d has failed: %s\n", device,
                cuda.describe(error, &text) == 0 ? text : "unknown error");
    return GNAW_STREAM_FAULTED;
}
