/* What one eager run of a case saw: the value of each node, and the history of each storage. */
#pragma once

#include "graph/case.h"
#include "graph/switches.h"

/* The contents of a storage right after `node` ran. */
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
    /* For each node of a small graph, the parameter behind each positional argument: a list of [name] or
     * [name, default], or None if the signature is not known. */
    const GnawArg *signatures;
    GnawScope *scopes;
    bool *writes; /* for each node, whether it updates a storage in place */
    bool *live;   /* for each node, whether an output or an update depends on it */
} GnawRecording;

/* Reads the JSON from python/gnaw/run/record.py. Anything missing from it counts as unknown. */
GnawRecording *gnaw_recording_from_json(const GnawCase *kase, const json_t *json);
/* Reuses a recording's values for a case that has the same nodes, connected differently. */
GnawRecording *gnaw_recording_for(const GnawCase *kase, const GnawRecording *recording);
void gnaw_recording_free(GnawRecording *recording);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GnawRecording, gnaw_recording_free)

/* The storage that a node's tensor is a view of, or NULL. */
GnawStorage *gnaw_recording_storage(const GnawRecording *recording, guint node);

/* A node's recorded value, with the symbols that the case gives it, and without its storage. */
GnawValue gnaw_recording_value(const GnawRecording *recording, guint node);

/* Adds the tensor data that a later run of the same case has saved. */
void gnaw_recording_merge(GnawRecording *recording, const GnawRecording *later);
