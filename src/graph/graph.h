/* A verified index over the JSON of a graph. Neither ever changes: to edit a graph, build new JSON that
 * shares the old nodes, and index that. The graph knows no ops; a target is only a name. */
#pragma once

#include "graph/value.h"

enum { GNAW_MAX_NODES = 2000000 };

typedef struct {
    const json_t *json;
    const char *name;
    const char *target;    /* "torch.add", or ".view" for a method; NULL for an input */
    const json_t *args;    /* an array, or NULL */
    const json_t *kwargs;  /* an object, or NULL */
    const json_t *value;   /* what it yields; NULL if that is not known */
    const guint *operands; /* the nodes that its arguments name, in order, with repeats */
    guint n_operands;
} GnawNode;

typedef struct {
    json_t *json;
    GnawNode *nodes; /* the inputs, then the ops; an operand comes before its user */
    guint n_nodes, n_inputs;
    const json_t *outputs; /* an array of arguments */
    GHashTable *names;     /* private */
    GHashTable *subgraphs; /* name -> GnawGraph; each is closed, and has names of its own */
    GArray *operands;      /* private */
} GnawGraph;

/* Takes its own reference to `json`. A malformed graph is GNAW_ERROR_INPUT. */
GnawGraph *gnaw_graph_new(json_t *json, GError **error);
void gnaw_graph_free(GnawGraph *graph);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GnawGraph, gnaw_graph_free)

/* The index of the node with this name, or -1. `name` may be NULL. */
int gnaw_graph_find(const GnawGraph *graph, const char *name);

/* The node that an argument names, or NULL if the argument is anything else. */
const GnawNode *gnaw_graph_node_of(const GnawGraph *graph, const json_t *arg);

static inline guint gnaw_graph_count_ops(const GnawGraph *graph) {
    return graph->n_nodes - graph->n_inputs;
}

/* gnaw_arg_walk over a node's positional and keyword arguments. */
bool gnaw_node_walk(const GnawNode *node, bool (*visit)(const json_t *arg, void *data), void *data);

/* A new reference to the node's JSON, after gnaw_arg_map over its arguments. */
json_t *gnaw_node_map(const json_t *node, json_t *(*replace)(const json_t *arg, void *data), void *data);

/* The seed of the gradient that flows into the output of this name: the same in every cut. */
int gnaw_node_seed(const char *name);
