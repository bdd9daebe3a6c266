/* How to make Dynamo treat the same sizes as symbolic that were so when the case was captured. */
#pragma once

#include "graph/case.h"

/* Whether any input is symbolic, so that the case is compiled with dynamic=True. */
bool gnaw_case_is_dynamic(const GnawCase *kase);

/* Each has a bit for each axis. */
typedef struct {
    uint64_t static_axes;
    uint64_t
        dynamic_axes; /* unmarked, they would get the symbol of another axis that happens to be as long */
} GnawMarks;

/* The axes to mark, for each input. Free it with g_free. */
GnawMarks *gnaw_case_marks(const GnawCase *kase);
