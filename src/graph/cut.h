/* Cuts: keeping some ops of a recorded case, and feeding them the recorded values of the dropped ops. */
#pragma once

#include "graph/recording.h"

typedef enum {
    /* A kept op also keeps the mode switches around it. */
    GNAW_CUT_SCOPES = 1 << 0,
    /* A value that a dropped op used becomes an output only if no kept op uses it. Without this flag it
     * always does, since it probably had a buffer of its own. */
    GNAW_CUT_HIDE_USED = 1 << 1,
} GnawCutFlags;

/* `keep` has a flag for each node. This also sets it for the ops that the kept ones need: producers of values
 * that are neither tensors nor numbers (which cannot be saved), and the other half of each mode switch. */
void gnaw_cut_add_needed(const GnawRecording *recording, bool *keep, GnawCutFlags flags);

/* Makes `keep` consistent by dropping ops instead: those that need an op that is already dropped. */
void gnaw_cut_drop_dependents(const GnawRecording *recording, bool *keep);

/* The case made of the ops in `keep`, which one of the functions above has made consistent. Aliased inputs
 * stay aliased, and each storage has its contents from just before its first kept use. Symbolic sizes stay
 * symbolic. Returns NULL if the case cannot be built. If that is because data has not been saved yet, the
 * versions that are needed are appended to `missing`, an array of GnawVersion that may be NULL. */
GnawCase *gnaw_cut(const GnawRecording *recording, const bool *keep, GnawCutFlags flags, GArray *missing);
