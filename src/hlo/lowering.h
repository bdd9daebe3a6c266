/* The state of lowering one function of a module. */
#pragma once

#include "hlo/call.h"
#include "hlo/location.h"

/* What the functions of a module share. */
typedef struct {
    const GnawDtype *default_dtype;
    const GnawHloOptions *options;
    HloLocations *locations; /* NULL without metadata */
    GHashTable *listed;      /* the lines already in `gaps`, which lists the ops that cannot be lowered */
    GString *gaps;
    GHashTable *function_names; /* by the text that follows the name */
    GString *functions;         /* all but `main` */
} HloModule;

struct HloLowering {
    HloBuilder *b;
    HloModule *module;
    GHashTable *symbols;           /* an expression -> the HloSize that it was first seen as */
    Hlo first_state, random_state; /* before any random op, and after the last so far; or NULL */
};

/* lower.c */

/* The size that an axis of this value has, where `computed` is what gnaw makes of it. */
HloSize hlo_lowering_size(HloLowering *lowering, const GnawValue *value, int axis, HloSize computed);
/* The result of the node's row, with the dtype and the shape that torch recorded. */
Hlo hlo_lowering_apply_row(const HloCall *c);
/* The tuple of the graph's outputs, or NULL if any op cannot be lowered. */
Hlo hlo_lowering_graph(HloLowering *lowering, const GnawGraph *graph, const Hlo *inputs);

/* An argument of `main`, or NULL if StableHLO has no type for it. */
Hlo hlo_lowering_input(HloLowering *lowering, const GnawNode *node);

/* composite.c: the same as hlo_lowering_apply_row, as a composite if the row has a name for one. */
Hlo hlo_lower_as_composite(const HloCall *c);
