/* The part of gnaw_diff that compares two tensor files. */
#pragma once

#include "trace/diff.h"

/* The keys of gnaw_diff's result, except that phrases for what it cannot compare are added to `left_out`. */
json_t *gnaw_diff_files(const char *const paths[2], GnawTolerance tolerance, json_t *left_out,
                        GError **error);

void gnaw_diff_leave_out(json_t *left_out, const char *format, ...) G_GNUC_PRINTF(2, 3);
