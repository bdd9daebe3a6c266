/* Building the JSON of a changed graph. */
#pragma once

#include "graph/graph.h"

/* A graph of these arrays, which are stolen, with those of `from`'s subgraphs that its ops still use. */
json_t *gnaw_graph_assemble(const GnawGraph *from, json_t *inputs, json_t *ops, json_t *outputs);

/* `graph` with node `index` replaced by `node`, which is stolen. */
json_t *gnaw_graph_with_node(const GnawGraph *graph, guint index, json_t *node);

/* `graph` without node `index`, whose uses become the argument `stand_in`. */
json_t *gnaw_graph_without_node(const GnawGraph *graph, guint index, const json_t *stand_in);

/* Steals a graph, and gives it back without the inputs that nothing uses. */
json_t *gnaw_graph_drop_unused_inputs(json_t *graph);

/* The ops of a graph and of its subgraphs. */
guint gnaw_graph_count_all_ops(const GnawGraph *graph);
