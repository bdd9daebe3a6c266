/* The folders of PyTorch's own debug printer, read as traces. They hold files and no index, and a kernel's
 * later launch overwrites the files of an earlier one that had the same arguments. */
#pragma once

#include "trace/trace.h"

/* With `like`, the result has that trace's launches, and whichever of their tensors the folder holds. Without
 * it, launches are inferred: a tensor that changed is an output, and buffer numbers give the order. A folder
 * without such files is GNAW_ERROR_INPUT. */
GnawTrace *gnaw_printer_read(const char *path, const GnawTrace *like, GError **error);
