/* Lining up the launches of two traces. */
#pragma once

#include "trace/trace.h"

/* For each launch of `a` the index of its partner in `b`, or -1. Launches of one number are partners if that
 * pairs only launches of the same ops. Otherwise the n-th launch of some ops on some types of tensors is
 * paired with the n-th such one. Kernels' names do not count: they change with the wrapper and the version.
 */
GArray *gnaw_trace_pair(const GnawTrace *a, const GnawTrace *b);
