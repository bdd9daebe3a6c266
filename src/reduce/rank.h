/* Guesses at which ops a bug needs. A bad guess costs queries, never the result. */
#pragma once

#include "graph/recording.h"

typedef struct {
    guint node;
    double chance; /* that this is the last op in the ranking that the bug needs; in no particular unit */
    guint tier, distance;
} GnawRank;

/* Sorts an array of GnawRank, likeliest first, and sets their chances. `known` flags the ops that the bug is
 * known to need. With `repeats_last`, an op that is the same as an earlier one but for its values is an
 * unlikely culprit. Returns the chance that the known ops are enough. */
double gnaw_rank(GArray *ranks, const GnawRecording *recording, const bool *known, const json_t *verdict,
                 bool repeats_last);

/* Flags, among the ops of `failing`, those that could have made its wrong result. `failing` is the recorded
 * case or a cut of it. NULL if the verdict does not say. */
bool *gnaw_rank_slice(const GnawRecording *recording, const GnawCase *failing, const json_t *verdict);

/* The same text for ops that differ in their values alone. */
char *gnaw_rank_kind(const GnawCase *kase, const GnawNode *op);
