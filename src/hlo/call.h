/* The node being lowered: its row in the table of ops, and its arguments by their names in the op's schema.
 * If an hlo_arg function meets an argument that it cannot lower, it calls hlo_refuse and returns a dummy
 * value. */
#pragma once

#include "graph/case.h"
#include "hlo/compute.h"

typedef struct HloCall HloCall;
typedef struct HloLowering HloLowering;

enum {
    HLO_COMPLEX = 1, /* the lowering is right for complex numbers too */
    HLO_EXACT = 2,   /* it rounds nothing, so 16-bit floats need no widening */
};

/* A row of the table of ops. */
typedef struct {
    const char *names; /* space-separated targets, without "torch.ops.", "aten." and ".default" */
    /* The result may have another dtype than the node's; it is converted. NULL after hlo_refuse. */
    Hlo (*lower)(const HloCall *c);
    int flags;
    const char *composite; /* the name of the stablehlo.composite that it becomes, or NULL */
    const char *op;        /* this and the fields below are parameters for `lower`, where rows share one */
    int n_axes;
    Hlo (*unary)(Hlo x);
    Hlo (*binary)(Hlo x, Hlo y);
    HloSize (*fold)(HloBuilder *b, HloSize x, HloSize y);
} HloOp;

/* The row for a target, or NULL. */
const HloOp *hlo_find_op(const char *target);

struct HloCall {
    HloBuilder *b;
    HloLowering *lowering;
    const HloOp *row;
    const GnawGraph *graph;
    const GnawNode *node;
    Hlo *results;                   /* of the graph's earlier nodes */
    uint64_t used_items;            /* bit i: item i of the result is used; bit 63 covers all later items */
    const GnawDtype *dtype;         /* of its result, or of the first item of that */
    const GnawDtype *default_dtype; /* torch's */
};

/* The dtype of a tensor's value, or the widest that a Python number of this kind has; otherwise NULL. */
const GnawDtype *hlo_dtype_of(HloBuilder *b, const GnawValue *value);
const GnawDtype *hlo_dtype_of_literal(HloBuilder *b, const GnawArg *literal);

/* NULL if the argument is None, or the op has none of this name. */
const GnawArg *hlo_arg(const HloCall *c, const char *name);

/* What the node that an argument names was lowered to, or NULL if it names none. */
Hlo hlo_result_of(const HloCall *c, const GnawArg *arg);

/* A tensor or a number as a tensor, converted unless `dtype` is NULL. NULL if `arg` is. */
Hlo hlo_operand(const HloCall *c, const GnawArg *arg, const GnawDtype *dtype);

static inline Hlo hlo_arg_tensor(const HloCall *c, const char *name) {
    return hlo_operand(c, hlo_arg(c, name), NULL);
}

/* The argument converted to the result's dtype (cast), or to torch's opmath dtype for it (wide). */
static inline Hlo hlo_arg_cast(const HloCall *c, const char *name) {
    return hlo_operand(c, hlo_arg(c, name), c->dtype);
}

static inline Hlo hlo_arg_wide(const HloCall *c, const char *name) {
    return hlo_operand(c, hlo_arg(c, name), hlo_wide_dtype(c->b, c->dtype));
}

static inline bool hlo_arg_flag(const HloCall *c, const char *name) {
    return gnaw_arg_is_true(hlo_arg(c, name));
}

/* Whether the argument is this number, or this string. */
bool hlo_arg_is(const HloCall *c, const char *name, double number);
bool hlo_arg_says(const HloCall *c, const char *name, const char *text);

/* Multiplies x by the argument `name`, such as "alpha", if the op has it. */
Hlo hlo_arg_scale(const HloCall *c, const char *name, Hlo x);

/* A Python number as a fraction of sizes. False if it depends on data, or has no exact form. */
bool hlo_fraction(const HloCall *c, const GnawArg *arg, HloSize *numerator, HloSize *denominator);

HloSize hlo_size(const HloCall *c, const GnawArg *arg);
HloSize hlo_arg_size(const HloCall *c, const char *name, HloSize if_none);
HloList hlo_arg_sizes(const HloCall *c, const char *name);

/* For arguments that StableHLO needs as constants. A list of one item is repeated `n` times. */
int64_t hlo_arg_int(const HloCall *c, const char *name);
HloList hlo_arg_ints(const HloCall *c, const char *name, int n);

/* Dims, with negative ones wrapped. A 0-d tensor accepts dim 0, but hlo_arg_axes leaves it out. */
int hlo_arg_axis(const HloCall *c, const char *name, int rank);
HloList hlo_arg_axes(const HloCall *c, const char *name, int rank);

/* The size that torch recorded for this axis of the result if that is known, otherwise `computed`. */
HloSize hlo_result_size(const HloCall *c, int axis, HloSize computed);

/* The shape that torch recorded for a value. False if it has a size that no earlier tensor has. */
bool hlo_recorded_shape(const HloCall *c, const GnawValue *value, HloList *shape);

/* For assertions. PyTorch works out sizes such as min(n, 2) on the assumption that n is at least 2. */
#define HLO_TOO_SHORT "an axis is too short for the sizes that PyTorch has worked out from it"

static inline bool hlo_is_used(const HloCall *c, int item) {
    return c->used_items >> MIN(item, 63) & 1;
}

/* Lowers the subgraph that `arg` names into the block at hand, and returns the tuple of its outputs. */
Hlo hlo_inline(const HloCall *c, const GnawArg *arg, const Hlo *inputs);
