/* Comparing cases by the names of their ops, and cutting a case down to the ops of some names. A set of names
 * is a JSON object of which only the keys count. */
#pragma once

#include "reduce/subject.h"

typedef char *(*GnawNamer)(const GnawNode *op);

/* "relu" for torch.relu, .relu_ and torch.ops.aten.relu.default. */
char *gnaw_op_name(const GnawNode *op);
/* That, with the file and the function that the op comes from. */
char *gnaw_op_name_and_place(const GnawNode *op);

/* For source: the names of what it calls, but for its own functions and those that only make tensors. */
json_t *gnaw_case_op_names(const GnawCase *kase, GnawNamer namer);

/* Whether `part` is not empty, and `whole` has each of its names. */
bool gnaw_names_within(const json_t *part, const json_t *whole);

/* `names`, and those of the ops that both take the result of such an op and feed one. */
json_t *gnaw_names_with_links(const GnawGraph *graph, const json_t *names, GnawNamer namer);

/* The best case with only the ops of these names, or with only the others. NULL if it cannot be made, or else
 * if there are none, which sets `is_empty`. */
GnawCase *gnaw_search_cut_by_names(GnawSearch *search, const json_t *names, GnawNamer namer, bool only_those,
                                   bool *is_empty);

/* The verdict for that cut: "ok" if it is empty, and NULL if it cannot be made. */
GnawVerdict *gnaw_search_try_names(GnawSearch *search, const json_t *names, GnawNamer namer, bool only_those);
