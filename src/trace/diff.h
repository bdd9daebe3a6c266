/* Comparing two traces, or two tensor files. */
#pragma once

#include "base/json.h"
#include "tensor/compare.h"

/* Each path is a trace, a folder of PyTorch's printer or a tensor file. The result has "outcome" and
 * "compared", the number of pairs of tensors, of which "by_statistics" had other bytes and no file, and
 * "not_compared", a phrase for each thing that was left out. Unless
 * the outcome is "same", it also has the "tensor" and its "difference" (see difference.h), and the launch in
 * "a" and in "b" (see gnaw_trace_name_launch), as far as they apply:
 *
 *   outputs      a launch's inputs agree and its outputs do not
 *   unfinished   a launch returned in one trace only; "side" is the other, "a" or "b"
 *   inputs       no launch is at fault, but a tensor that one reads differs
 *   tensors      tensors of two files differ
 *   values       all tensors agree, but the plain value named by "tensor" does not
 *   unpaired     all that has a partner agrees, but a launch or a tensor of "side" has none
 *
 * Two folders that have no tensor in common are GNAW_ERROR_INPUT. */
json_t *gnaw_diff(const char *a, const char *b, GnawTolerance tolerance, GError **error);
