/* NumPy's zips of named arrays. To read one from a path, call gnaw_saved_read. */
#pragma once

#include "tensor/saved.h"

bool gnaw_npz_recognises(GBytes *bytes);

/* Its GnawSavedTensor objects. An entry that is not an array of numbers goes to `values` as unread. Failing
 * is GNAW_ERROR_INPUT. */
GPtrArray *gnaw_npz_parse(GBytes *bytes, GPtrArray *values, GError **error);
