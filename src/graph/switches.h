/* Mode switches: pairs of ops, such as entering and leaving autocast, that affect the ops between them. */
#pragma once

#include "graph/graph.h"

typedef struct {
    int partner; /* the other half of a switch, or -1 */
    int opener;  /* the innermost switch that is open when the node starts, or -1 */
} GnawScope;

/* One entry for each node; free it with g_free. Pairs nest properly. */
GnawScope *gnaw_graph_scopes(const GnawGraph *graph);

/* The context manager that does what this opening op does, given the same arguments; or NULL. */
const char *gnaw_switch_context(const GnawNode *opener);
