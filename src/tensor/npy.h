/* NumPy's files of one array. To read one from a path, call gnaw_saved_read. */
#pragma once

#include "tensor/saved.h"

bool gnaw_npy_recognises(GBytes *bytes);

/* An array of one GnawSavedTensor, which keeps `bytes` alive. Raw items are read as bits8 or bits16; objects,
 * text and records are refused. Failing is GNAW_ERROR_INPUT. */
GPtrArray *gnaw_npy_parse(GBytes *bytes, GError **error);
