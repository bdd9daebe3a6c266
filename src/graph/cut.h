/* Cuts: keeping some ops of a recorded case, and feeding them the values of the ops that went. */
#pragma once

#include "graph/recording.h"

typedef enum {
    /* A kept op also keeps the mode switches around it. */
    GNAW_CUT_SCOPES = 1 << 0,
    /* A value that a dropped op used becomes an output only if no kept op uses it. Without this flag it
     * always does, since it probably had a buffer of its own. */
    GNAW_CUT_HIDE_USED = 1 << 1,
} GnawCutFlags;

/* Adds to `keep`, which has a flag for each node, what a cut cannot do without: the makers of values that are
 * neither tensors nor numbers, and the other half of each switch. */
void gnaw_cut_close(const GnawRecording *recording, bool *keep, GnawCutFlags flags);

/* Closes `keep` the other way: it drops the ops that cannot do without one that is dropped. */
void gnaw_cut_open(const GnawRecording *recording, bool *keep);

/* The case of the ops in a closed `keep`. Inputs that shared a storage still do, and it holds what it held
 * just before the first kept op used it. Symbolic sizes stay symbolic.
 *
 * NULL if that cannot be built. If that is for want of data, each version that has to be saved first is
 * appended to `missing`, an array of GnawVersion that may be NULL. */
GnawCase *gnaw_cut(const GnawRecording *recording, const bool *keep, GnawCutFlags flags, GArray *missing);
