/* What a worker's job came to. A job that is no query is "ok" if it has a result, and otherwise invalid. */
#pragma once

#include "oracle/zygote.h"
#include "search/verdict.h"

/* No job of gnaw's own gets fewer seconds than this. */
enum { GNAW_PATIENCE = 1800 };

/* For a child that has ended. `call_result` is NULL for a query. Gives NULL after an error. */
GnawVerdict *gnaw_outcome_of_ended(const GnawChild *child, json_t **call_result, uint64_t memory_limit,
                                   GError **error);
/* For one that still runs: NULL, unless its present phase has outlasted `limit`. */
GnawVerdict *gnaw_outcome_if_overdue(const GnawChild *child, bool is_query, double limit);
GnawVerdict *gnaw_outcome_out_of_memory(uint64_t memory_limit);
