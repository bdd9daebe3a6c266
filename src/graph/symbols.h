/* Which sizes to mark static or dynamic, so that Dynamo uses the same symbolic sizes as at capture. */
#pragma once

#include "graph/case.h"

/* Whether any input is symbolic, so that the case is compiled with dynamic=True. */
bool gnaw_case_is_dynamic(const GnawCase *kase);

/* Bit masks, with one bit per axis. */
typedef struct {
    uint64_t static_axes;
    uint64_t dynamic_axes; /* without a mark, duck sizing would tie them to another axis of equal size */
} GnawMarks;

/* The axes to mark, for each input. Free it with g_free. */
GnawMarks *gnaw_case_marks(const GnawCase *kase);
