/* The bug report: issue.md and report.html. */
#pragma once

#include "graph/case.h"

#define GNAW_LIMIT_SENTENCE "This is a limit of the compiler, not a bug to file."

#define GNAW_USER_OP_SENTENCE "This is a bug of the custom op, not of the compiler."

/* "call 200, rank 1" for the "call" of a result; NULL if it says nothing. */
char *gnaw_report_call(const json_t *call);

/* Writes both in `folder`. `result` is the contents of result.json, and `script` the path of the case's
 * repro.py. */
bool gnaw_report_write(const GnawCase *kase, const json_t *result, const char *script, const char *folder,
                       GError **error);

/* Takes what may be a secret out of the messages in a result: the text of the user's command (or NULL), the
 * words of it that look like credentials, and the values of variables such as HF_TOKEN. */
void gnaw_report_hide_secrets(json_t *result, const char *command);
