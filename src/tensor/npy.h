/* NumPy's files of one array. To read one from a path, call gnaw_saved_read. */
#pragma once

#include "tensor/saved.h"

bool gnaw_npy_recognises(GBytes *bytes);

/* An array of one GnawSavedTensor, which keeps `bytes` alive. Raw items are read as bits8 or bits16; objects,
 * text and records are refused. Failing is GNAW_ERROR_INPUT. */
GPtrArray *gnaw_npy_parse(GBytes *bytes, GPtrArray *values, GError **error);

/* Whether its header is sound, and describes items that are refused. */
bool gnaw_npy_lacks_numbers(GBytes *bytes);

/* The dtype that a description such as "<f4" names, or NULL. */
const GnawDtype *gnaw_npy_dtype(const char *descr);

/* Makes `saved`, which has its dtype and shape, a view of all of `data`. */
bool gnaw_npy_take_data(GnawSavedTensor *saved, GBytes *data, bool big_endian, bool fortran_order,
                        GError **error);
