/* A search whose oracle is a predicate in the caller's own process: python/gnaw/predicate.py. */
#pragma once

#include "graph/case.h"

/* Gets the JSON text of a request, and gives that of the answer, to be freed with g_free. NULL ends the
 * search. A request has a "graph", which names the original's nodes, and one of:
 *
 *   "ask"     the answer is true if the graph fails
 *   "record"  {"wanted", "budget"}; the answer is as for GnawOracle's `record`
 *   "best"    it is the smallest that fails so far; the answer is ignored
 */
typedef char *(*GnawPredicate)(const char *request);

/* The JSON text of the smallest graph that the predicate holds for. The case is taken to fail; if neither it
 * nor a part of it does, that is "null". */
char *gnaw_predicate_reduce(const GnawCase *kase, GnawPredicate predicate, GError **error);
