/* The tensor files of a trace that is being written. */
#pragma once

#include "base/json.h"
#include "tensor/tensor.h"

typedef struct GnawTraceFiles GnawTraceFiles;

GnawTraceFiles *gnaw_trace_files_new(const char *folder, uint64_t byte_limit);
void gnaw_trace_files_free(GnawTraceFiles *files);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GnawTraceFiles, gnaw_trace_files_free)

/* "<phase>_launch_<kernel>_<tensor>_<device>.pt", with the kernel's name cut short if a file's name must be.
 */
char *gnaw_trace_file_name(const char *phase, const char *kernel, const char *tensor, const char *device);

/* Saves a tensor at `path` below the folder, as a hard link if an equal one is there, and returns what
 * gnaw_trace_measure does, with a "hash". If the tensor is past the limit, the result has no "file". */
json_t *gnaw_trace_files_save(GnawTraceFiles *files, const char *path, const GnawTensor *tensor,
                              GError **error);
