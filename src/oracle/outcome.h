/* What a worker's job came to. For a query that is a verdict; for any other job, its result or an "invalid".
 */
#pragma once

#include "oracle/zygote.h"

/* No job of gnaw's own is cut shorter than this, in seconds. */
enum { GNAW_PATIENCE = 1800 };

/* For a child that has ended. NULL after an error. */
json_t *gnaw_outcome_of_ended(const GnawChild *child, bool is_query, uint64_t memory_limit, GError **error);

/* For one that still runs: NULL, unless its present phase has outlasted `limit`. */
json_t *gnaw_outcome_if_overdue(const GnawChild *child, bool is_query, double limit);

json_t *gnaw_outcome_out_of_memory(bool is_query, uint64_t memory_limit);
