/* From what Python found (see python/gnaw/run/trial.py) to a verdict. */
#pragma once

#include "search/verdict.h"

/* Fails only if the machine or the user's command is at fault. */
GnawVerdict *gnaw_verdict_from_finding(const json_t *finding, GError **error);

/* It is marked as `memory` if the message says so. */
GnawVerdict *gnaw_verdict_invalid(const char *message);

/* Whether no frame of a stack is building kernels. */
bool gnaw_stack_is_early(const json_t *frames);
