/* Lining up the launches of two traces. */
#pragma once

#include "trace/trace.h"

/* For each launch of `a`, the index of the matching launch in `b`, or -1. Launches are matched by number if
 * every such pair runs the same ops. Otherwise the n-th launch with given ops and tensor types matches the
 * n-th in the other trace. Kernel names are ignored: they change with the wrapper and the version of
 * torch. */
GArray *gnaw_trace_pair(const GnawTrace *a, const GnawTrace *b);
