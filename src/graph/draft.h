/* Making a case from another: begin a draft, change its fields, and finish it. */
#pragma once

#include "graph/case.h"

typedef struct {
    GnawCase kase;   /* its `graph` is unset. Put new arguments and values in its `arena` */
    GnawGraph graph; /* the parts for gnaw_graph_new, so a node is removed by clearing its name */
} GnawDraft;

/* Each node has the same index in the draft as in `kase`. */
GnawDraft gnaw_draft_begin(const GnawCase *kase);

/* Consumes the draft. Returns NULL if the changes have made the case invalid. */
GnawCase *gnaw_draft_finish(GnawDraft *draft);

/* Gives the node a copy of its value, for the caller to change. */
GnawValue *gnaw_draft_value(GnawDraft *draft, GnawNode *node);

/* gnaw_arg_map over the arguments of all ops, and over the outputs. */
void gnaw_draft_map(GnawDraft *draft, GnawArgReplace replace, void *data);

/* Replaces each use of the node `name` with the argument `stand_in`. */
void gnaw_draft_replace_uses(GnawDraft *draft, const char *name, GnawArg stand_in);

void gnaw_draft_drop_unused_inputs(GnawDraft *draft);

/* A draft of subgraph `index` of `outer`, in the same arena. Finishing it replaces that subgraph. */
GnawDraft gnaw_draft_begin_subgraph(const GnawDraft *outer, guint index);
void gnaw_draft_finish_subgraph(GnawDraft *draft, GnawDraft *outer, guint index);

/* The case with other settings, or another store. What they point to must be in `kase`'s arena or outlive it.
 */
GnawCase *gnaw_case_with_settings(const GnawCase *kase, const GnawSettings *settings);
GnawCase *gnaw_case_with_config(const GnawCase *kase, const char *name, GnawArg value);
GnawCase *gnaw_case_with_store(const GnawCase *kase, const char *store);
/* The case with a copy of this source, and without the tensors that it does not load. */
GnawCase *gnaw_case_with_source(const GnawCase *kase, const char *source);

/* A case with no nodes, which borrows what it is given. */
GnawCase *gnaw_case_new_empty(const GnawSettings *settings, const char *store);
