/* The steps that a search is made of. None reports an error: it is kept in the search. */
#pragma once

#include "graph/cut.h"
#include "reduce/search.h"

/* A graph of no more ops than this is cheap to ask about op by op, and easy to read. */
enum { GNAW_FEW_OPS = 8 };

typedef enum { GNAW_SHOWS, GNAW_DOES_NOT_SHOW, GNAW_INVALID } GnawAnswer;

/* asking.c */

/* The verdict of an attempt at the first case; a new reference, or NULL after an error. The oracle may work
 * ahead on the next `n_more` attempts at it, and on the other cases. `cases` may hold NULL after the first.
 */
json_t *gnaw_search_ask(GnawSearch *search, GnawCase *const *cases, guint count, guint attempt, guint n_more);

/* Whether the first case shows the bug, in which event it is now the best. */
GnawAnswer gnaw_search_try(GnawSearch *search, GnawCase *const *cases, guint count);

void gnaw_search_adopt(GnawSearch *search, const GnawCase *kase, json_t *verdict);
void gnaw_search_report(GnawSearch *search);

/* Frees a candidate, which may be NULL. */
void gnaw_search_drop_case(gpointer kase);

/* recorded.c */

/* The recording of the best case, good until that changes. NULL if eager mode cannot run it. */
GnawRecording *gnaw_search_recording(GnawSearch *search);
/* A recording for the caller to free. If eager mode cannot run the case, that is the search's error. */
GnawRecording *gnaw_search_record(GnawSearch *search, const GnawCase *kase);

/* gnaw_cut, or NULL. With `fetch`, values that have not been saved yet are. */
GnawCase *gnaw_search_cut(GnawSearch *search, GnawRecording *recording, const bool *keep, GnawCutFlags flags,
                          bool fetch);

/* rate.c */

/* Measures how often the best case fails. True if that calls for more tries than the search has been making.
 */
bool gnaw_search_measure(GnawSearch *search);

/* Has the oracle show a failure on the best case, if it can. True if what the search knows has changed. */
bool gnaw_search_confirm(GnawSearch *search);

/* bisect.c */

/* Cuts the best case down to the ops that the bug needs, or gives up at `too_many` of them. */
void gnaw_search_bisect(GnawSearch *search, guint too_many);

/* passes/table.c */

/* Runs the passes until none removes an op. True if any did. */
bool gnaw_search_refine(GnawSearch *search);

/* hang.c */

void gnaw_search_reduce_hang(GnawSearch *search);
