/* A graph is immutable; use graph/draft.h for a modified copy. An op's target is only a name here. */
#pragma once

#include "graph/origin.h"
#include "graph/value.h"

enum { GNAW_MAX_NODES = 2000000 };

typedef struct {
    const char *name;
    const char *target;       /* "torch.add", or ".view" for a method; NULL for an input */
    GnawArg args, kwargs;     /* a list and a dict; either may be None */
    const GnawValue *value;   /* never NULL */
    const GnawOrigin *origin; /* never NULL */
    const guint *operands;    /* the nodes that its arguments name, in order, with repeats */
    guint n_operands;
} GnawNode;

typedef struct GnawGraph GnawGraph;
struct GnawGraph {
    const char *name; /* of a subgraph */
    GnawNode *nodes;  /* the inputs, then the ops; an operand comes before its user */
    guint n_nodes, n_inputs;
    GnawArg outputs;             /* a list */
    bool bare_output;            /* its one output is returned by itself, not in a tuple */
    const GnawGraph **subgraphs; /* each refers only to its own nodes */
    guint n_subgraphs;

    GHashTable *node_names, *subgraph_names; /* private */
    GArray *operands;                        /* private */
};

/* Builds a graph from the `name`, nodes, outputs and subgraphs of `parts`. Inputs may be anywhere among the
 * nodes, and nodes without a name are left out. What they point to must outlive the graph. With `prune`,
 * unused subgraphs are left out too. A reference to an undefined name is GNAW_ERROR_INPUT. */
GnawGraph *gnaw_graph_new(const GnawGraph *parts, bool prune, GError **error);
void gnaw_graph_free(GnawGraph *graph);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GnawGraph, gnaw_graph_free)

/* Loops over nodes. The first argument names the loop variable, which the macro declares. */
#define gnaw_foreach_input(input, graph)                                                                     \
    for (const GnawNode *(input) = (graph)->nodes; (input) < (graph)->nodes + (graph)->n_inputs; (input)++)
#define gnaw_foreach_op(op, graph)                                                                           \
    for (const GnawNode *(op) = (graph)->nodes + (graph)->n_inputs;                                          \
         (op) < (graph)->nodes + (graph)->n_nodes; (op)++)

/* The index of the node with this name, or -1. `name` may be NULL. */
int gnaw_graph_find(const GnawGraph *graph, const char *name);

/* The node, or the subgraph, that an argument names; NULL if the argument is anything else. */
const GnawNode *gnaw_graph_node_of(const GnawGraph *graph, const GnawArg *arg);
const GnawGraph *gnaw_graph_subgraph_of(const GnawGraph *graph, const GnawArg *arg);

static inline guint gnaw_graph_count_ops(const GnawGraph *graph) {
    return graph->n_nodes - graph->n_inputs;
}

/* The ops of a graph and of its subgraphs. */
guint gnaw_graph_count_all_ops(const GnawGraph *graph);

/* Sets flags[i] for each node i that `arg` refers to. */
void gnaw_graph_flag_named(const GnawGraph *graph, const GnawArg *arg, bool *flags);

/* "add" for torch.add, .add and torch.ops.aten.add.Tensor. */
char *gnaw_node_short_name(const GnawNode *op);

/* gnaw_arg_walk and gnaw_arg_map over a node's positional and keyword arguments. */
bool gnaw_node_walk(const GnawNode *node, GnawArgVisit visit, void *data);
void gnaw_node_map(GnawArena *arena, GnawNode *node, GnawArgReplace replace, void *data);
