/* What one eager run of a case saw: the value of each node, and the history of each storage. */
#pragma once

#include "graph/case.h"
#include "graph/switches.h"

/* What a storage held once a node had run. */
typedef struct {
    guint storage, node;
    int64_t bytes;
    const char *data; /* NULL while the bytes have not been saved */
} GnawVersion;

typedef struct {
    GnawVersion *versions; /* each after the first is an update in place */
    guint n_versions;
} GnawStorage;

typedef struct {
    GnawArena *arena;
    GnawCase *kase;
    const GnawValue *values; /* for each node; a tensor's `storage` is an index into `storages` */
    GnawStorage *storages;
    guint n_storages;
    /* For each node of a small graph, the parameter that each positional argument is given for: a list of
     * [name] or [name, default], or None if that is not known. */
    const GnawArg *signatures;
    GnawScope *scopes;
    bool *writes; /* for each node, whether it updates a storage in place */
    bool *live;   /* for each node, whether an output or an update depends on it */
} GnawRecording;

/* From the JSON that python/gnaw/run/record.py gives. What that lacks is taken to be unknown. */
GnawRecording *gnaw_recording_from_json(const GnawCase *kase, const json_t *json);
/* The same values, for a case that has the same nodes but other uses of them. */
GnawRecording *gnaw_recording_for(const GnawCase *kase, const GnawRecording *recording);
void gnaw_recording_free(GnawRecording *recording);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GnawRecording, gnaw_recording_free)

/* The storage that a node's tensor is a view of, or NULL. */
GnawStorage *gnaw_recording_storage(const GnawRecording *recording, guint node);

/* A node's recorded value, with the symbols that the case gives it, and without its storage. */
GnawValue gnaw_recording_value(const GnawRecording *recording, guint node);

/* Takes the data that a later run of the same case has saved. */
void gnaw_recording_merge(GnawRecording *recording, const GnawRecording *later);
