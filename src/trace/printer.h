/* The folders of PyTorch's own debug printer, read as traces. They hold files and no index, and a kernel's
 * later launch overwrites the files of an earlier one that had the same arguments. */
#pragma once

#include "trace/trace.h"

/* With `like`, the result has that trace's launches, with those of their tensors that the folder holds.
 * Without, launches are inferred: a tensor that changed is an output, and buffers are numbered in the order
 * of their making. A folder without such files is GNAW_ERROR_INPUT. */
GnawTrace *gnaw_printer_read(const char *path, const GnawTrace *like, GError **error);
