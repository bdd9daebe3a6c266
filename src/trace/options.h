/* What to trace. The command takes these options, and hands them to the traced program in GNAW_TRACE. */
#pragma once

#include "base/error.h"

#define GNAW_TRACE_LEVEL_VARIABLE "AOT_INDUCTOR_DEBUG_INTERMEDIATE_VALUE_PRINTER"
#define GNAW_TRACE_KERNELS_VARIABLE "AOT_INDUCTOR_FILTERED_KERNELS_TO_PRINT"

typedef struct {
    /* As the user gave them. */
    char *folder, *kernels, *launches, *max_bytes;
    gboolean save, print, names, stop_at_nan, blame;
    /* Parsed from those by gnaw_trace_options_settle. */
    GStrv globs;        /* in lower case; NULL for all kernels */
    int64_t first, end; /* of the launches */
    uint64_t byte_limit;
} GnawTraceOptions;

void gnaw_trace_options_clear(GnawTraceOptions *options);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(GnawTraceOptions, gnaw_trace_options_clear)

/* Entries that fill `options`. Free the array with g_free. */
GOptionEntry *gnaw_trace_options_entries(GnawTraceOptions *options);

/* Validates the options. Those not given default to the environment variables of PyTorch's debug printer. */
bool gnaw_trace_options_settle(GnawTraceOptions *options, GError **error);

/* Convert the options to a shell-quoted string, and back. Parsing also settles them. */
char *gnaw_trace_options_text(GnawTraceOptions *options);
bool gnaw_trace_options_parse(GnawTraceOptions *options, const char *text, GError **error);

bool gnaw_trace_options_take_kernel(const GnawTraceOptions *options, const char *kernel);

/* Makes an empty folder for the trace, and `folder` its absolute path. One that the user named must be new or
 * empty; otherwise it is the first free one of gnaw-trace, gnaw-trace-2 and so on. */
bool gnaw_trace_options_make_folder(GnawTraceOptions *options, GError **error);
