/* Graphs as the subject of a search. The subject is a GnawCase, its parts are its ops, and the oracle must be
 * a GnawCaseOracle. The search adds tensors to the case's store, and may remove from it all that its cases do
 * not use. A case that eager mode cannot run ends it with GNAW_ERROR_INPUT. */
#pragma once

#include "graph/cut.h"
#include "oracle/case_oracle.h"
#include "search/search.h"

/* The second is for a case whose ops are StableHLO's. */
extern const GnawSubjectType gnaw_graph_subject, gnaw_module_subject;

static inline const GnawCase *gnaw_best_case(const GnawSearch *search) {
    return search->best.subject;
}

/* explain.c: {"stage", "workarounds"} of result.json. Those are the first stage of torch.compile at which the
 * best case fails, and the settings of which each alone makes the failure go: all, or with `most` so many. */
json_t *gnaw_search_explain(GnawSearch *search, guint most, GError **error);

/* The first of the backends that run a part of the best case's own with which it fails, or else its own. */
const char *gnaw_search_find_first_backend(GnawSearch *search);

/* recorded.c */

/* The recording of the best case, good until that changes. NULL if eager mode cannot run it. */
GnawRecording *gnaw_search_recording(GnawSearch *search);
/* Its `data` is a GnawRecording. */
GnawParts gnaw_search_split_case(GnawSearch *search, const void *kase);
/* gnaw_cut, or NULL. With `fetch`, values that have not been saved yet are. */
GnawCase *gnaw_search_cut(GnawSearch *search, GnawRecording *recording, const bool *keep, GnawCutFlags flags,
                          bool fetch);

/* rank.c: the `rank` and `slice` of search/subject.h, and the same text for ops that differ in their values
 * alone. */
double gnaw_rank(const GnawSearch *search, const GnawParts *parts, GArray *ranks, const bool *known);
bool *gnaw_rank_slice(const GnawRecording *recording, const GnawCase *failing, const GnawVerdict *verdict);
char *gnaw_rank_kind(const GnawNode *op);
/* An installed library has been through the compiler in many programs; the user's own lines only in this one.
 */
bool gnaw_rank_is_users_own(const GnawNode *op);

/* layer.c */

/* Whether it is a large graph for Inductor, most of whose ops repeat earlier ones. */
bool gnaw_case_repeats_a_layer(const GnawCase *kase);
/* The `begin` of search/subject.h. */
void gnaw_search_drop_repeats(GnawSearch *search);
/* For a search that has no verdict, on a case that repeats a layer. If that fails without the repeats, the
 * search takes this failure for the whole case's, and can be run. */
bool gnaw_search_predict_failure(GnawSearch *search);
