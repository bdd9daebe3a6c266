/* How to make Dynamo treat the same sizes as symbolic that were so when the case was captured. */
#pragma once

#include "graph/case.h"

/* Whether any input is symbolic, so that the case is compiled with dynamic=True. */
bool gnaw_case_is_dynamic(const GnawCase *kase);

/* For each input of a dynamic case, {"static": axes, "own": axes}: the axes to mark static, and those to mark
 * dynamic, lest Dynamo give them the symbol of another axis that happens to be as long. Otherwise []. */
json_t *gnaw_case_marks(const GnawCase *kase);
