/* Whether two failures are one bug. Two bugs taken for one is the worse mistake, so doubt means no.
 * docs/triage.md has the rules. */
#pragma once

#include "reduce/subject.h"

/* A bug, as the output folder of its reduction describes it. */
typedef struct {
    json_t *result;
    GnawVerdict *verdict;
    json_t *names;       /* of its ops; see reduce/op_names.h */
    const json_t *cures; /* the settings that --explain has found, or NULL */
    bool is_source;
} GnawCause;

/* A folder with no finished reduction is GNAW_ERROR_INPUT. */
GnawCause *gnaw_cause_load(const char *folder, GError **error);
void gnaw_cause_free(GnawCause *cause);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GnawCause, gnaw_cause_free)

bool gnaw_cause_is_same(const GnawCause *a, const GnawCause *b);

/* Whether it is the bug of the search's best case, which need not be reduced. That takes a few queries. */
bool gnaw_cause_explains(const GnawCause *cause, GnawSearch *search);
