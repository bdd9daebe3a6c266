/* An oracle for graphs, which can also run a case in eager mode. */
#pragma once

#include "graph/case.h"
#include "search/oracle.h"

typedef struct {
    GnawOracle oracle;
    /* The JSON for gnaw_recording_from_json, or {"invalid": why} if eager mode cannot run the case. Without
     * `wanted` it saves the values that are cheap to save. With it, it saves those versions, and may then
     * stop. */
    json_t *(*record)(GnawOracle *oracle, const GnawCase *kase, const json_t *wanted, GError **error);
    /* The case in the ops that the compiler works on, or {"invalid": why}. May be NULL. */
    json_t *(*decompose)(GnawOracle *oracle, const GnawCase *kase, GError **error);
} GnawCaseOracle;
