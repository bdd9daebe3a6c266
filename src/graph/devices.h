/* The devices that a case runs on. */
#pragma once

#include "graph/case.h"

/* Whether this is a device as torch.device takes it, such as "cpu", "cuda" or "cuda:1". */
bool gnaw_device_is_name(const char *text);

/* Whether it launches a Triton kernel of the user's. Nothing checks such a kernel's memory accesses, so its
 * tensors must keep their sizes, strides and indices. */
bool gnaw_case_launches_triton(const GnawCase *kase);

/* Moves everything that is on an accelerator to `device`. A case that uses only the CPU moves entirely. */
GnawCase *gnaw_case_to_device(const GnawCase *kase, const char *device, GError **error);

/* How often the compiled function must be called for all its code to run: CUDA graphs are warmed up by the
 * first call, recorded by the second and replayed by the third. */
int gnaw_case_count_calls(const GnawCase *kase);
