/* Lowering a graph of ATen ops to StableHLO. */
#pragma once

#include "graph/case.h"

/* The text of a module whose function `main` takes the case's inputs and returns its outputs. The graph must
 * be one that gnaw.hlo.decompose traced: no op mutates, each has its value, and all arguments are keywords.
 * With `metadata`, each op has its origin as a location. If ops have no lowering, one GNAW_ERROR_INPUT lists
 * them all. */
char *gnaw_hlo_lower(const GnawCase *kase, bool metadata, GError **error);

/* Whether the table of ops has a row for this target. */
bool gnaw_hlo_has_lowering(const char *target);
