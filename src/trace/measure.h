/* What the index says of a tensor. The threads of the traced program share the work on a large one, and no
 * result depends on how many they are. */
#pragma once

#include "base/json.h"
#include "tensor/store.h"
#include "tensor/tensor.h"

json_t *gnaw_trace_shape(const GnawTensor *tensor);

/* Its "dtype" and "shape". */
json_t *gnaw_trace_type(const GnawTensor *tensor);

/* Its type and statistics. */
json_t *gnaw_trace_measure(const GnawTensor *tensor);

/* Of all that decides the bytes of its file. */
void gnaw_trace_hash(const GnawTensor *tensor, char hash[GNAW_HASH_SIZE]);
