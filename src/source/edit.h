/* Making a case from the best one by replacing ranges of its source. An edit may leave needless brackets and
 * `pass`, which the next table is without. It need not leave valid Python: a query then refuses it quickly.
 */
#pragma once

#include "search/steps.h"
#include "source/subject.h"
#include "source/table.h"

/* The table of the best case, good until that changes. NULL if there can be none. */
const GnawSourceTable *gnaw_search_table(GnawSearch *search);

typedef struct {
    GnawSearch *search;
    const GnawSourceTable *table;
    GArray *changes;
    bool *removed; /* for each node */
} GnawEdit;

/* There must be a table. */
GnawEdit gnaw_edit_begin(GnawSearch *search);

/* Of ranges that overlap, the one that starts first counts. */
void gnaw_edit_range(GnawEdit *edit, guint start, guint end, const char *text);

/* These note which nodes go. `kept` is NULL, or a node inside `node` whose text the new text holds. */
void gnaw_edit_replace(GnawEdit *edit, const GnawPyNode *node, const char *text, const GnawPyNode *kept);
void gnaw_edit_delete_statement(GnawEdit *edit, const GnawPyNode *statement);
void gnaw_edit_delete_item(GnawEdit *edit, const GnawPyNode *item);

/* Deletes the definitions that nothing uses any more; with `all`, also those that nothing used before. */
void gnaw_edit_sweep(GnawEdit *edit, bool all);

/* Consumes the edit. NULL if the result has no compile left, or has more tokens than `growth` allows. */
GnawCase *gnaw_edit_finish(GnawEdit *edit, int growth);

/* Sweeps, and finishes an edit that has to make the source shorter. */
GnawCase *gnaw_edit_finish_cut(GnawEdit *edit);

/* Whether no pass may change it. In a whole program those are its own tolerances and seeds: without them it
 * would fail on rounding, or on other random numbers. */
bool gnaw_edit_is_barred(const GnawSearch *search, const GnawSourceTable *table, const GnawPyNode *node);

/* What most passes propose: something about a node, maybe with another. */
typedef struct {
    const GnawPyNode *node, *other;
} GnawPyMove;

/* The move is known by the text of its nodes, so that it is not tried again after a change elsewhere. */
void gnaw_moves_add_nodes(GnawMoves *moves, const GnawSourceTable *table, const GnawPyNode *node,
                          const GnawPyNode *other);

extern const GnawPass gnaw_pass_unused, gnaw_pass_statements, gnaw_pass_returns, gnaw_pass_blocks,
    gnaw_pass_items, gnaw_pass_parameters, gnaw_pass_expressions, gnaw_pass_variables, gnaw_pass_tensors,
    gnaw_pass_numbers;
