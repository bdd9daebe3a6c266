/* result.json, which docs/commands.md describes. */
#pragma once

#include "reduce/subject.h"

enum { GNAW_RESULT_FORMAT = 1 };

/* `search` is NULL if no failure was found. */
json_t *gnaw_result_new(const char *status, const GnawSearch *search);

/* A verdict as users see it. */
json_t *gnaw_result_failure(const GnawVerdict *verdict);
