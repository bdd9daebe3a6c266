/* A case: a graph, its input tensors and how to run it. Immutable and reference-counted. */
#pragma once

#include "graph/graph.h"
#include "graph/settings.h"
#include "tensor/store.h"

/* A graph is saved in format 1, which every release reads. */
enum { GNAW_CASE_FORMAT = 1, GNAW_SOURCE_FORMAT = 2, GNAW_MODULE_FORMAT = 3 };

/* What the two runs of a case that is source are to have in common; docs/case-format.md says more. */
typedef enum {
    GNAW_CHECK_RESULTS,
    GNAW_CHECK_STRIDES,
    GNAW_CHECK_RAISES,
    GNAW_CHECK_PROGRAM
} GnawSourceCheck;

struct GnawCase {
    GnawArena *arena; /* holds all that the other fields point to, except the graph itself */
    GnawGraph *graph;
    GnawSettings settings;
    const GnawArg *ranges; /* symbol -> [least, greatest], or NULL */
    const char *store;     /* the folder that holds its tensors */

    /* Python source, or NULL. With it the graph has no ops, and its inputs are the tensors that the source
     * loads. */
    const char *source;
    GnawSourceCheck check;

    /* NULL unless its ops are StableHLO's. It is then a dict of the module's other text. */
    const GnawArg *module;

    const GnawOrigin *origins;    /* all that its nodes can point to */
    const GnawArg *plain_origins; /* the same origins as a plain JSON tree */
};

/* case_json.c. gnaw.h has gnaw_case_parse and gnaw_case_text. */

/* Does not look at the store. An invalid case is GNAW_ERROR_INPUT. */
GnawCase *gnaw_case_from_json(const json_t *json, const char *store, GError **error);

typedef enum { GNAW_NO_ORIGINS, GNAW_USED_ORIGINS, GNAW_ALL_ORIGINS } GnawOriginsToWrite;
json_t *gnaw_case_json(const GnawCase *kase, GnawOriginsToWrite origins);

/* A hash of everything that affects how the case runs. It ignores origins and the values of ops. */
void gnaw_case_key(const GnawCase *kase, char key[GNAW_HASH_SIZE]);

/* folder.c. gnaw.h has gnaw_case_load and gnaw_case_save. */

/* Links or copies the case's tensors into `store`, and returns a case that uses that store. */
GnawCase *gnaw_case_move(const GnawCase *kase, const char *store, GError **error);

/* case.c */

/* Takes ownership of the arena and the graph of `parts`. An input without data, or one that does not fit its
 * storage, is GNAW_ERROR_INPUT. If the graph is NULL, it returns NULL and leaves `error` alone. */
GnawCase *gnaw_case_new(GnawCase parts, GError **error);
GnawCase *gnaw_case_ref(const GnawCase *kase);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GnawCase, gnaw_case_unref)

/* Whether the node only picks a result of an op that has several, which in a module is no op. */
static inline bool gnaw_node_picks(const GnawNode *node) {
    return g_strcmp0(node->target, "operator.getitem") == 0;
}

/* Its ops, those of subgraphs included; or the lines of its source that are not blank. */
guint gnaw_case_size(const GnawCase *kase);

/* Adds the hashes of its tensors to a set that borrows its keys. */
void gnaw_case_add_hashes(const GnawCase *kase, GHashTable *hashes);

/* The bytes of its inputs' storages, each counted once. */
int64_t gnaw_case_input_bytes(const GnawCase *kase);

/* Maps the stored tensor of an input that has `data`. `tensor` is valid until the result is freed. */
GBytes *gnaw_case_map_input(const GnawCase *kase, const GnawNode *input, GnawTensor *tensor, GError **error);
