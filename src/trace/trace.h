/* A trace that has been written. docs/tracing.md describes its index. */
#pragma once

#include "base/json.h"

#define GNAW_TRACE_INDEX "index.jsonl"
enum { GNAW_TRACE_FORMAT = 1 };

typedef struct {
    char *folder;
    json_t *header;
    /* In the order in which they started. Each merges the index's lines for one launch, with "site" replaced
     * by the site's record. A launch that never ended has no "after". */
    json_t *launches;
} GnawTrace;

bool gnaw_trace_recognises(const char *folder);

GnawTrace *gnaw_trace_new(const char *folder, json_t *header /* stolen */);

/* Without `tensors`, each "before" and "after" is left empty, which takes far less memory. A last line that
 * was cut short is dropped. Failing is GNAW_ERROR_INPUT. */
GnawTrace *gnaw_trace_read(const char *folder, bool tensors, GError **error);
void gnaw_trace_free(GnawTrace *trace);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GnawTrace, gnaw_trace_free)

/* Where a program's second and later processes put their traces. */
char *gnaw_trace_process_folder(const char *folder, int process);

/* The text at `key`, or "". */
const char *gnaw_trace_text(const json_t *object, const char *key);
const char *gnaw_trace_kernel(const json_t *launch);

/* Whether a tensor's values before its launch are an input, and whether those after it are an output. */
bool gnaw_trace_is_read(const json_t *tensor);
bool gnaw_trace_is_written(const json_t *tensor);

/* What a trace shows by itself: "folder", "launches", and where they apply "unsaved" (the first launch past
 * --max-bytes), "unfinished" and "first_nan" (each as gnaw_trace_name_launch gives it) and "blame". */
json_t *gnaw_trace_summarise(const GnawTrace *trace);

/* "launch", "kernel", "ops" and "source". */
json_t *gnaw_trace_name_launch(const json_t *launch);
