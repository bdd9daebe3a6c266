/* .safetensors files: the length of a JSON header, that header, and the tensors' bytes. To read one from a
 * path, call gnaw_saved_read. */
#pragma once

#include "tensor/saved.h"

bool gnaw_safetensors_recognises(GBytes *bytes);

/* Its GnawSavedTensor objects, which are views of `bytes` and keep it alive. Its metadata, and tensors of a
 * type that gnaw does not know, go to `values`. Failing is GNAW_ERROR_INPUT. */
GPtrArray *gnaw_safetensors_parse(GBytes *bytes, GPtrArray *values, GError **error);
