/* The bug report: issue.md and report.html. */
#pragma once

#include "graph/case.h"

/* Writes both in `folder`, which holds the case's repro.py. `result` is the contents of result.json. */
bool gnaw_report_write(const GnawCase *kase, const json_t *result, const char *folder, GError **error);
