/* Waiting for a GPU's kernels from a program that has loaded libtorch and the CUDA driver. */
#pragma once

typedef enum {
    GNAW_STREAM_IDLE,
    GNAW_STREAM_CAPTURING, /* into a CUDA graph: nothing has run, and nothing may wait or be copied */
    GNAW_STREAM_FAULTED,   /* the error has been printed on stderr */
} GnawStreamState;

/* Waits for torch's current stream on this device. Without NVIDIA's driver, as on ROCm, it is idle. */
GnawStreamState gnaw_stream_wait(int device);
