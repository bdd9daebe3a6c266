/* Python source as the subject of a search. The subject is a GnawCase that has `source`, and the oracle must
 * be a GnawCaseOracle. Statements depend on each other in ways that only a run shows, so there is no
 * bisection: passes do all the cutting. */
#pragma once

#include "reduce/subject.h"

extern const GnawSubjectType gnaw_source_subject;

static inline const GnawSubjectType *gnaw_subject_type_of(const GnawCase *kase) {
    return kase->source ? &gnaw_source_subject : kase->module ? &gnaw_module_subject : &gnaw_graph_subject;
}

/* Its names, numbers and operators. Brackets, commas and `pass` do not count. */
guint gnaw_source_count_tokens(const char *text);

/* begin.c: moves to the first stage of the compiler that fails, and to the innermost call that does. */
void gnaw_source_begin(GnawSearch *search);
