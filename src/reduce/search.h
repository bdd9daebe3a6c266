/* The search for a smaller case with the same bug. Given the same verdicts it takes the same steps, so a
 * search that is run again over its journal arrives where it was, and goes on from there. */
#pragma once

#include "graph/recording.h"
#include "oracle/oracle.h"
#include "reduce/journal.h"

typedef struct GnawSearch GnawSearch;

typedef struct {
    GnawOracle *oracle;
    GnawJournal *journal;
    double limit;        /* the seconds after which a query is a hang */
    uint64_t disk_limit; /* for the case's store; 0 for none */
    bool ops_only;       /* leave tensors, arguments and settings as they are */
    /* Called when `best` has changed and is about to be worked on, so not for each step of a replayed
     * journal. Its error ends the search. May be NULL. */
    bool (*improved)(const GnawSearch *search, void *data, GError **error);
    void *data;
} GnawSearchOptions;

/* A case and what it shows. */
typedef struct {
    GnawCase *kase;
    json_t *verdict;
} GnawFinding;

struct GnawSearch {
    GnawFinding best;
    GnawFinding fallback; /* the best case before its tensors and settings were touched; may be empty */
    const char *phase;
    guint failures, trials; /* how often `best` failed when that was last measured */
    double hang_limit;      /* for a hang, the seconds that `best` is known to outlast */
    bool cramped;           /* some cuts were not tried, since their values exceed the disk limit */
    bool confirmed;         /* the oracle has shown the bug at least once */
    GHashTable *others;     /* signature -> GnawFinding: the smallest case of each other bug that was met */

    GnawCase *original;
    guint tries; /* how many times a case may pass before it counts as not failing */
    GnawSearchOptions options;

    /* The rest is for src/reduce. */
    GError *error;                       /* once set, nothing shows the bug any more, and every loop ends */
    GnawRecording *recording;            /* of `best`, or NULL */
    guint streak;                        /* how many times it must fail to count as failing */
    bool hasty;                          /* a hang is anything that takes a few seconds */
    double healthy_seconds, healthy_ops; /* in all, of the hasty queries before the first that hung */
    bool tentative;                      /* `best` is not to be reported */
    bool unreported;
};

/* `verdict` is the failure that the case is known to have, or NULL if that is still to be found. The search
 * adds tensors to the case's store, and may remove from it all that its cases do not use. */
GnawSearch *gnaw_search_new(const GnawSearchOptions *options, const GnawCase *kase, json_t *verdict);
void gnaw_search_free(GnawSearch *search);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GnawSearch, gnaw_search_free)

/* Asks about the best case until it fails, up to `attempts` times. Its verdict is then that failure, or else
 * the last that was given. */
bool gnaw_search_find_failure(GnawSearch *search, guint attempts, GError **error);

/* Reduces a case that has a failure. After an error too, `best` is the best so far. A case that eager mode
 * cannot run is GNAW_ERROR_INPUT. If the oracle never shows the bug, `confirmed` stays false. */
bool gnaw_search_run(GnawSearch *search, GError **error);

/* {"stage", "workarounds"}: the first stage of torch.compile at which the best case fails, and the Inductor
 * settings of which each alone makes the failure go. */
json_t *gnaw_search_explain(GnawSearch *search, GError **error);

/* The verdict for another form of the best case, which gets as many tries to fail as a candidate does. */
json_t *gnaw_search_try_instead(GnawSearch *search, GnawCase *kase, GError **error);

/* Steals nothing. NULL for both empties it. */
void gnaw_finding_set(GnawFinding *finding, const GnawCase *kase, json_t *verdict);
