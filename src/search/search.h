/* The search for a smaller subject with the same bug. Given the same verdicts it takes the same steps, so a
 * search that is run again over its journal arrives where it was, and goes on from there. */
#pragma once

#include "search/journal.h"
#include "search/oracle.h"
#include "search/subject.h"

typedef struct {
    const GnawSubjectType *type;
    GnawOracle *oracle;
    GnawJournal *journal;
    double limit; /* the seconds after which a query is a hang */
    /* NULL, or the journal of an earlier search, with that search's limit. Its verdicts spare queries. */
    GnawJournal *ahead;
    double ahead_limit;
    uint64_t disk_limit; /* for the data that subjects keep on disk; 0 for none */
    bool cutting_only;   /* parts may go, but those that stay must stay as they are */
    /* Called when `best` has changed and is about to be worked on, so not for each step of a replayed
     * journal. Its error ends the search. May be NULL. */
    bool (*improved)(const GnawSearch *search, void *data, GError **error);
    void *data;
} GnawSearchOptions;

/* A subject and what it shows. */
typedef struct {
    void *subject;
    GnawVerdict *verdict;
} GnawFinding;

struct GnawSearch {
    GnawFinding best;
    GnawFinding fallback; /* the best one before any pass touched it; may be empty */
    GnawFinding original; /* with the verdict that it had when the reduction began */
    const char *phase;
    guint failures, trials;     /* how often `best` failed when that was last measured */
    double hang_limit;          /* for a hang, the seconds that `best` is known to outlast */
    bool cuts_skipped_for_disk; /* since their values exceed the disk limit */
    bool confirmed;             /* the oracle has shown the bug at least once */
    GHashTable *others; /* signature -> GnawFinding: the smallest subject of each other bug that was met */
    guint tries;        /* how many times a subject may pass before it counts as not failing */
    GnawSearchOptions options;

    /* The rest is for the steps of the search, and for passes. */
    GError *error;    /* once set, nothing shows the bug any more, and every loop ends */
    void *best_parts; /* the `data` of the parts of `best`, if a pass has split it; freed when that changes */
    guint streak;     /* how many times a subject must fail to count as failing */
    bool short_timeout; /* whatever takes more than a few seconds counts as a hang */
    double healthy_seconds,
        healthy_size;       /* sums over the queries that passed under it, before the first hang */
    bool tentative;         /* `best` is not to be reported */
    bool may_batch;         /* for the queries that are being asked */
    bool distrusts_batches; /* so what was asked before is asked again */
    bool has_loose_parts;   /* a bisection has left some to the passes */
    bool unreported;
    bool is_saved; /* the owner's mark on `best`, which is cleared when that changes */
};

/* `verdict` is the failure that the subject is known to have, or NULL if that is still to be found. */
GnawSearch *gnaw_search_new(const GnawSearchOptions *options, const void *subject,
                            const GnawVerdict *verdict);
void gnaw_search_free(GnawSearch *search);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GnawSearch, gnaw_search_free)

/* Asks about the best subject until it fails, up to `attempts` times. Its verdict is then that failure, or
 * else the last that was given. */
bool gnaw_search_find_failure(GnawSearch *search, guint attempts, GError **error);

/* Reduces a subject that has a failure. After an error too, `best` is the best so far. If the oracle never
 * shows the bug, `confirmed` stays false. */
bool gnaw_search_run(GnawSearch *search, GError **error);

/* The verdict for another form of the best subject, which gets as many tries to fail as a candidate does. The
 * oracle may work ahead on the others. NULL after an error, which gnaw_search_is_sound gives. */
GnawVerdict *gnaw_search_try_instead(GnawSearch *search, void *const *subjects, guint count);

/* False if the search has met an error, which this hands over. */
bool gnaw_search_is_sound(GnawSearch *search, GError **error);

/* Makes this the best subject. Takes neither argument. */
void gnaw_search_adopt(GnawSearch *search, const void *subject, const GnawVerdict *verdict);
