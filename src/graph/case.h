/* A case: a graph, its input tensors and how to run it. Immutable and reference-counted. */
#pragma once

#include "graph/graph.h"
#include "tensor/store.h"

enum { GNAW_CASE_FORMAT = 1 };

typedef struct {
    json_t *json;
    GnawGraph *graph;
    const json_t *settings; /* an object */
    char *store;            /* the folder that holds its tensors */
} GnawCase;

/* Verifies `json` and takes its own reference. It does not look at the store. Fails with GNAW_ERROR_INPUT. */
GnawCase *gnaw_case_new(json_t *json, const char *store, GError **error);
/* One without ops, for a job that needs only settings. */
GnawCase *gnaw_case_new_empty(json_t *settings, const char *store, GError **error);
GnawCase *gnaw_case_ref(const GnawCase *kase);
void gnaw_case_unref(GnawCase *kase);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GnawCase, gnaw_case_unref)

/* The same case with another graph or other settings. Each steals JSON that must be sound. */
GnawCase *gnaw_case_with_graph(const GnawCase *kase, json_t *graph);
GnawCase *gnaw_case_with_setting(const GnawCase *kase, const char *key, json_t *value_or_null);

/* Reads a case folder, and checks that each of its tensors is there and whole. */
GnawCase *gnaw_case_load(const char *folder, GError **error);

/* Writes a case folder, or replaces the case in one. At every moment the folder is absent or holds a whole
 * case. With `durable`, that is so after a power cut too. */
bool gnaw_case_save(const GnawCase *kase, const char *folder, bool durable, GError **error);

/* The same case, with its tensors in another store as well. */
GnawCase *gnaw_case_move(const GnawCase *kase, const char *store, GError **error);

/* Adds the hashes of its tensors to a set that borrows its keys. */
void gnaw_case_add_hashes(const GnawCase *kase, GHashTable *hashes);

/* The bytes of its inputs' storages, each counted once. */
int64_t gnaw_case_input_bytes(const GnawCase *kase);

/* A hash of all that decides how the case runs. Origins and the values of ops are no part of it. */
void gnaw_case_key(const GnawCase *kase, char key[GNAW_HASH_SIZE]);

/* Where a node came from, or NULL. The node may be one of a subgraph. */
const json_t *gnaw_case_origin(const GnawCase *kase, const GnawNode *node);

/* "model.py:41, in encoder.layers.3", or NULL if nothing is known. */
char *gnaw_case_describe_origin(const GnawCase *kase, const GnawNode *node);

/* The innermost frame of a node's origin that lies outside torch itself, or NULL. */
const json_t *gnaw_case_user_frame(const GnawCase *kase, const GnawNode *node);

/* The innermost module around an op, or NULL. */
const json_t *gnaw_case_module(const GnawCase *kase, const GnawNode *node);

/* Maps the stored tensor of an input that has "data". `tensor` is good while the returned bytes live. */
GBytes *gnaw_case_map_input(const GnawCase *kase, const GnawNode *input, GnawTensor *tensor, GError **error);
