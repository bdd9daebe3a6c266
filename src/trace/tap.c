#include "trace/recorder.h"

#include "trace/stream.h"

#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

/* Each is aoti_torch_<name>, and returns 0 for success. */
#define SHIM(F)                                                                                              \
    F(get_data_ptr, void *, void **)                                                                         \
    F(get_dim, void *, int64_t *)                                                                            \
    F(get_sizes, void *, int64_t **)                                                                         \
    F(get_strides, void *, int64_t **)                                                                       \
    F(get_dtype, void *, int32_t *)                                                                          \
    F(get_layout, void *, int32_t *)                                                                         \
    F(get_device_type, void *, int32_t *)                                                                    \
    F(get_device_index, void *, int32_t *)                                                                   \
    F(get_storage_size, void *, int64_t *)                                                                   \
    F(get_storage_offset, void *, int64_t *)                                                                 \
    F(is_defined, void *, bool *)                                                                            \
    F(empty_strided, int64_t, const int64_t *, const int64_t *, int32_t, int32_t, int32_t, void **)          \
    F(copy_, void *, void *, int32_t)                                                                        \
    F(new_tensor_handle, void *, void **)                                                                    \
    F(delete_tensor_object, void *)

enum { MAX_CODE = 256 };

static struct {
    void *library;
#define DECLARE(name, ...) int32_t (*name)(__VA_ARGS__);
    SHIM(DECLARE)
    int32_t strided, cpu, cuda;
    const GnawDtype *dtypes[MAX_CODE]; /* by torch's codes for them */
    const char *devices[MAX_CODE];
} torch;

static GnawTapObserver observer;

static void *require(const char *name) {
    void *function = torch.library ? dlsym(torch.library, name) : NULL;
    if (!function) {
        fprintf(stderr, "gnaw: the program has loaded no libtorch_cpu.so that has %s\n", name);
        _exit(GNAW_GAVE_UP);
    }
    return function;
}

/* torch's code for a name, or the unused code MAX_CODE - 1 if this version of torch lacks it. */
static uint8_t code_of(const char *kind, const char *name) {
    g_autofree char *symbol = g_strconcat("aoti_torch_", kind, "_", name, NULL);
    int32_t (*function)(void) = (int32_t(*)(void))dlsym(torch.library, symbol);
    return function ? function() : MAX_CODE - 1;
}

static void *find_torch(G_GNUC_UNUSED void *nothing) {
    static const char *const devices[] = {"cpu", "cuda", "xpu", "mps", "privateuse1"};
    torch.library = dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD);
#define FIND(name, ...) torch.name = (int32_t(*)(__VA_ARGS__))require("aoti_torch_" #name);
    SHIM(FIND)
    torch.strided = code_of("layout", "strided");
    torch.cpu = code_of("device_type", "cpu");
    torch.cuda = code_of("device_type", "cuda");
    for (size_t i = 0; gnaw_dtype_at(i); i++)
        torch.dtypes[code_of("dtype", gnaw_dtype_at(i)->name)] = gnaw_dtype_at(i);
    for (size_t i = 0; i < G_N_ELEMENTS(devices); i++)
        torch.devices[code_of("device_type", devices[i])] = devices[i];
    return NULL;
}

static void load_torch(void) {
    static GOnce once = G_ONCE_INIT;
    g_once(&once, find_torch, NULL);
}

static bool view_of(void *handle, GnawTensor *tensor, int32_t *dtype, int64_t *room) {
    int64_t rank, *shape, *stride, size, offset;
    int32_t layout;
    bool defined;
    void *data;
    if (!handle || torch.is_defined(handle, &defined) || !defined || torch.get_layout(handle, &layout) ||
        layout != torch.strided || torch.get_dtype(handle, dtype) || !torch.dtypes[(uint8_t)*dtype] ||
        torch.get_dim(handle, &rank) || rank > GNAW_MAX_RANK || torch.get_sizes(handle, &shape) ||
        torch.get_strides(handle, &stride) || torch.get_data_ptr(handle, &data) ||
        torch.get_storage_size(handle, &size) || torch.get_storage_offset(handle, &offset))
        return false;
    *tensor = (GnawTensor){.data = data, .dtype = torch.dtypes[(uint8_t)*dtype], .rank = (int)rank};
    for (int axis = 0; axis < rank; axis++) {
        tensor->shape[axis] = shape[axis];
        tensor->stride[axis] = stride[axis];
    }
    *room = size - offset * tensor->dtype->size;
    return true;
}

static void add_tensor(GnawLaunch *launch, void *handle) {
    GnawTensor tensor;
    int32_t dtype, device, index;
    int64_t room;
    if (!view_of(handle, &tensor, &dtype, &room) || torch.get_device_type(handle, &device) ||
        torch.get_device_index(handle, &index) || !torch.devices[(uint8_t)device]) {
        gnaw_launch_add_unread(launch, "not a plain tensor", false);
        return;
    }
    if (device == torch.cpu || gnaw_tensor_span(&tensor) > room) {
        gnaw_launch_add(launch, &tensor, room, "cpu");
        return;
    }
    g_autofree char *name = g_strdup_printf("%s:%d", torch.devices[(uint8_t)device], index);
    void *on_host = NULL;
    GnawTensor on_device = tensor;
    gnaw_tensor_pack(&tensor);
    bool copied =
        !torch.empty_strided(tensor.rank, tensor.shape, tensor.stride, dtype, torch.cpu, 0, &on_host) &&
        !torch.copy_(on_host, handle, 0) && view_of(on_host, &tensor, &dtype, &room);
    g_autofree char *failure = g_strconcat("the copy from ", name, " failed", NULL);
    if (copied)
        gnaw_launch_add(launch, &tensor, room, name);
    else
        gnaw_launch_add_unread(launch, failure, true);
    gnaw_launch_note_strides(launch, &on_device);
    if (on_host)
        torch.delete_tensor_object(on_host);
}

/* Waits for the GPU of the first tensor that is on one. */
static GnawStreamState wait_for_gpu(void *const *tensors, int count) {
    load_torch();
    int32_t device, index;
    for (int i = 0; i < count; i++)
        if (tensors[i] && !torch.get_device_type(tensors[i], &device) && device == torch.cuda &&
            !torch.get_device_index(tensors[i], &index))
            return gnaw_stream_wait(index);
    return GNAW_STREAM_IDLE;
}

static void add_tensors(GnawLaunch *launch, GnawStreamState state, void *const *tensors, int count) {
    for (int i = 0; launch && gnaw_launch_wants_tensors(launch) && i < count; i++)
        if (state == GNAW_STREAM_CAPTURING)
            gnaw_launch_add_unread(launch, "a CUDA graph is being captured", true);
        else
            add_tensor(launch, tensors[i]);
}

/* Nothing is recorded after a GPU fault, so the faulting kernel shows as the launch that never ended. */
GnawLaunch *gnaw_tap_before(const char *site, void *const *tensors, int count) {
    GnawStreamState state = wait_for_gpu(tensors, count);
    GnawLaunch *launch = state == GNAW_STREAM_FAULTED ? NULL : gnaw_launch_begin(site);
    add_tensors(launch, state, tensors, count);
    if (launch)
        gnaw_launch_start(launch);
    return launch;
}

void gnaw_tap_after(GnawLaunch *launch, const char *key, void *const *tensors, int count) {
    GnawStreamState state = wait_for_gpu(tensors, count);
    if (state == GNAW_STREAM_FAULTED)
        return;
    add_tensors(launch, state, tensors, count);
    if (observer && *key) {
        g_autofree void **handles = g_new0(void *, count);
        for (int i = 0; i < count; i++)
            if (tensors[i])
                torch.new_tensor_handle(tensors[i], &handles[i]);
        observer(launch, key, handles, count);
    } else if (launch) {
        gnaw_launch_end(launch, NULL);
    }
}

void gnaw_tap_observe(GnawTapObserver new_observer) {
    observer = new_observer;
}
