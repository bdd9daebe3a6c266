/* The origins of nodes as MLIR locations, in the form that XLA turns into op_type, op_name and stack frames.
 */
#pragma once

#include "graph/case.h"
#include "hlo/builder.h"

typedef struct HloLocations HloLocations;

HloLocations *hlo_locations_new(HloBuilder *b);
void hlo_locations_free(HloLocations *locations);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(HloLocations, hlo_locations_free)

/* " loc(#loc7)", for the ops that a node is lowered to. */
const char *hlo_location_of(HloLocations *locations, const GnawNode *node);

/* The aliases that those refer to, which go before the module. */
const char *hlo_locations_text(const HloLocations *locations);
