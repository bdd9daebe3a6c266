/* The bug report: issue.md and report.html. */
#pragma once

#include "graph/case.h"

#define GNAW_LIMIT_SENTENCE "This is a limit of the compiler, not a bug to file."

/* Writes both in `folder`, which holds the case's repro.py. `result` is the contents of result.json. */
bool gnaw_report_write(const GnawCase *kase, const json_t *result, const char *folder, GError **error);
