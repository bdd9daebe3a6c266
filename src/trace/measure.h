/* The shape, statistics and hash that the index records for a tensor. Large tensors are processed in
 * parallel, and the results do not depend on the number of threads. */
#pragma once

#include "base/json.h"
#include "tensor/store.h"
#include "tensor/tensor.h"

json_t *gnaw_trace_shape(const GnawTensor *tensor);

/* Its "dtype" and "shape". */
json_t *gnaw_trace_type(const GnawTensor *tensor);

/* Its type and statistics. */
json_t *gnaw_trace_measure(const GnawTensor *tensor);

/* A hash of everything that determines the contents of the tensor's .pt file. */
void gnaw_trace_hash(const GnawTensor *tensor, char hash[GNAW_HASH_SIZE]);

typedef struct {
    void (*run)(void *data);
    void *data;
} GnawTraceTask;

/* gnaw_trace_measure, while one of its threads runs the task. That may be NULL. */
json_t *gnaw_trace_measure_beside(const GnawTensor *tensor, const GnawTraceTask *task);
