/* The steps that a search is made of. None reports an error: it is kept in the search. */
#pragma once

#include "search/search.h"

/* A subject of no more parts than this is cheap to ask about part by part, and easy to read. */
enum { GNAW_FEW_PARTS = 8 };

typedef enum { GNAW_SHOWS, GNAW_DOES_NOT_SHOW, GNAW_CANNOT_RUN } GnawAnswer;

static inline guint gnaw_search_size(const GnawSearch *search) {
    return search->options.type->size(search->best.subject);
}

/* asking.c */

/* The verdict of an attempt at the first subject, or NULL after an error. The oracle may work ahead on the
 * next `n_more` attempts at it, and on the other subjects, of which any may be NULL. */
GnawVerdict *gnaw_search_ask(GnawSearch *search, void *const *subjects, guint count, guint attempt,
                             guint n_more);
/* Whether the first subject shows the bug, in which case it is now the best. */
GnawAnswer gnaw_search_try(GnawSearch *search, void *const *subjects, guint count);
/* The same for one subject, which it takes, and which may be NULL. */
bool gnaw_search_try_one(GnawSearch *search, void *subject);
void gnaw_search_report(GnawSearch *search);
/* Each accepts NULL for a subject. */
void gnaw_search_drop(const GnawSearch *search, void *subject);
void gnaw_search_keep(GnawSearch *search, GnawFinding *finding, const void *subject,
                      const GnawVerdict *verdict);

/* rate.c */

/* Makes the first trials of a measurement, up to the first that passes. True if none does. */
bool gnaw_search_is_sure(GnawSearch *search);
/* Measures how often the best subject fails. True if that calls for more tries than the search has been
 * making. */
bool gnaw_search_measure(GnawSearch *search);
/* Has the oracle show a failure on the best subject, if it can. True if what the search knows has changed. */
bool gnaw_search_confirm(GnawSearch *search);

/* bisect.c: cuts the best subject down to the parts that the bug needs, or gives up at `too_many` of them. */
void gnaw_search_bisect(GnawSearch *search, guint too_many);

/* refine.c: runs the passes until none lowers the size. True if any did. */
bool gnaw_search_refine(GnawSearch *search);

/* hang.c */
void gnaw_search_reduce_hang(GnawSearch *search);
