/* What one eager run of a case saw: the value of each node, and the history of each storage.
 *
 * Its JSON has "values", one for each node, in which a tensor's "storage" is an index into "storages". Each
 * of those is a list of versions, {"node", "bytes", "data"}: what the storage held once that node had run.
 * "data" is absent while the bytes have not been saved. */
#pragma once

#include "graph/case.h"
#include "graph/switches.h"

typedef struct {
    GnawCase *kase;
    json_t *json;
    GnawScope *scopes;
    bool *writes; /* for each node, whether it updates a storage in place */
    bool *live;   /* for each node, whether an output or an update depends on it */
} GnawRecording;

GnawRecording *gnaw_recording_new(const GnawCase *kase, json_t *json);
void gnaw_recording_free(GnawRecording *recording);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GnawRecording, gnaw_recording_free)

const json_t *gnaw_recording_value(const GnawRecording *recording, guint node);

/* The storage that a node's tensor is a view of, or -1. */
int gnaw_recording_storage(const GnawRecording *recording, guint node);

/* The versions of a storage; each one after the first is an update in place. */
json_t *gnaw_recording_versions(const GnawRecording *recording, int storage);

guint gnaw_recording_count_storages(const GnawRecording *recording);

/* Takes the data that a later run of the same case has saved. */
void gnaw_recording_merge(GnawRecording *recording, const json_t *later);
