/* NumPy's files of one array. To read one from a path, call gnaw_saved_read. */
#pragma once

#include "tensor/saved.h"

/* Writes in row-major order, whole or not at all. A dtype that NumPy lacks, such as bfloat16, is written as
 * numpy.save writes those of ml_dtypes: as raw items of its size ("<V2"). */
bool gnaw_npy_write(const char *path, const GnawTensor *tensor, GError **error);

bool gnaw_npy_recognises(GBytes *bytes);

/* An array of one GnawSavedTensor, which keeps `bytes` alive. Raw items are read as bits8 or bits16; objects,
 * text and records are refused. Failing is GNAW_ERROR_INPUT. */
GPtrArray *gnaw_npy_parse(GBytes *bytes, GError **error);
