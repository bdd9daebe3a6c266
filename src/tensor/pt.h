/* The files of torch.save. To read one from a path, call gnaw_saved_read. */
#pragma once

#include "tensor/saved.h"

enum {
    GNAW_PT_MAX_DEPTH = 128, /* of containers within containers */
    GNAW_PT_MAX_TENSORS = 1 << 18,
    GNAW_PT_MAX_NAME = 1024, /* bytes of a tensor's name that are kept */
};

/* Writes one tensor for torch.load(weights_only=True), whole or not at all. Equal tensors give equal files.
 * Its strides are kept, unless it has gaps between its elements: then it is packed. */
bool gnaw_pt_write(const char *path, const GnawTensor *tensor, GError **error);

bool gnaw_pt_recognises(GBytes *bytes);

/* The GnawSavedTensor objects in a file of the zip format or the older one, depth first. They are views of
 * `bytes`, and keep it alive. NumPy's arrays count as tensors, and all else goes to `values`. Nothing in the
 * file is executed. Failing is GNAW_ERROR_INPUT. */
GPtrArray *gnaw_pt_parse(GBytes *bytes, GPtrArray *values, GError **error);

/* The class in torch of a dtype's storages ("FloatStorage"), or NULL where it has none; and the reverse. */
const char *gnaw_pt_storage_class(const GnawDtype *dtype);
const GnawDtype *gnaw_pt_storage_dtype(const char *class_name);
