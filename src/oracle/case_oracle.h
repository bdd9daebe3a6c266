/* An oracle for cases, which can also run a case in eager mode. */
#pragma once

#include "graph/case.h"
#include "search/oracle.h"

typedef struct {
    GnawOracle oracle;
    /* The JSON for gnaw_recording_from_json, or {"invalid": why} if eager mode cannot run the case. Without
     * `wanted` it saves the values that are cheap to save. With it, it saves those versions, and may then
     * stop. */
    json_t *(*record)(GnawOracle *oracle, const GnawCase *kase, const json_t *wanted, GError **error);
    /* The case in the ops that the compiler works on (a module without its calls), or {"invalid": why}. May
     * be NULL. */
    json_t *(*decompose)(GnawOracle *oracle, const GnawCase *kase, GError **error);
    /* For a case that is source: the JSON for gnaw_source_table_new; and {"calls"} as `write_all` of
     * python/gnaw/source/inner_calls.py gives them. Either may give {"invalid": why}. */
    json_t *(*describe_source)(GnawOracle *oracle, const GnawCase *kase, GError **error);
    json_t *(*list_inner_calls)(GnawOracle *oracle, const GnawCase *kase, GError **error);
} GnawCaseOracle;
