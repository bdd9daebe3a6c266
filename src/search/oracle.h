/* What a search asks its questions of: workers, a Python predicate, or a plain C function. */
#pragma once

#include "search/verdict.h"

typedef struct {
    const void *subject;
    double limit;   /* in seconds; a query that takes longer is a hang */
    bool shallow;   /* only a failure that is `early` is of interest, so the oracle may skip the rest */
    bool may_batch; /* its kernels may be built together, which is not how the user's compiler builds them */
    char key[GNAW_HASH_SIZE]; /* the same for the same question, and another for each new attempt at it */
    GnawVerdict *verdict;     /* set by the oracle; the asker owns it */
} GnawQuery;

typedef struct GnawOracle GnawOracle;
struct GnawOracle {
    /* Returns once the first query has a verdict. The others are likely to be asked next, the likeliest
     * first: the oracle may work on them, sets the verdicts that it has, and drops work on any other. */
    bool (*ask)(GnawOracle *oracle, GnawQuery *queries, guint count, GError **error);
    double part_cost; /* what each part of a subject adds to a query's time, as a share of an empty query's */
    guint width;      /* how many queries it works on at once */
    bool batches;     /* it makes use of `may_batch` */
    bool steady;      /* a subject always gets the same verdict, so no failure rate is measured */
};
