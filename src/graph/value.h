/* What a node yields. docs/case-format.md describes the fields. To change a value, change a copy of it. */
#pragma once

#include "graph/arg.h"
#include "tensor/tensor.h"

typedef enum {
    GNAW_VALUE_UNKNOWN, /* the case does not say */
    GNAW_VALUE_TENSOR,
    GNAW_VALUE_SCALAR,
    GNAW_VALUE_ITEMS,
    GNAW_VALUE_OTHER,
} GnawValueKind;

typedef struct GnawValue GnawValue;
struct GnawValue {
    GnawValueKind kind;

    const GnawDtype *dtype; /* NULL unless it is a tensor */
    int rank;
    const int64_t *shape;
    const int64_t *stride;      /* NULL if it is row-major */
    const char *const *symbols; /* NULL if it is static; see gnaw_value_symbol */
    int64_t offset;
    const char *device; /* NULL on the CPU */
    bool requires_grad, non_leaf, parameter, conj, neg;

    const char *weight, *data;
    const GnawArg *fill;
    bool has_bytes, has_storage;
    int64_t bytes, storage;

    const GnawArg *scalar;
    const char *symbol; /* of a number that is symbolic */

    const char *type; /* in a module, of what is no plain tensor: as MLIR writes it */

    const GnawValue *items;
    guint n_items;
};

/* Reads and verifies a plain tree, which may be NULL. Fails with GNAW_ERROR_INPUT. */
bool gnaw_value_read(GnawArena *arena, const GnawArg *plain, GnawValue *value, GError **error);
/* NULL if it is unknown. */
json_t *gnaw_value_json(const GnawValue *value);

/* The dtype, shape and strides of a tensor; `data` is NULL. */
GnawTensor gnaw_value_layout(const GnawValue *value);
/* Takes the shape and the strides. */
void gnaw_value_set_layout(GnawArena *arena, GnawValue *value, const GnawTensor *layout);

/* The expression of a symbolic axis, or NULL for a static one. */
static inline const char *gnaw_value_symbol(const GnawValue *value, int axis) {
    return value->symbols && axis < value->rank ? value->symbols[axis] : NULL;
}

/* Whether a module could have either in place of the other. */
bool gnaw_value_same_type(const GnawValue *a, const GnawValue *b);

/* Whether a tensor's view lies within its storage. */
bool gnaw_value_fits(const GnawValue *value);
/* The bytes of that storage. */
int64_t gnaw_value_bytes(const GnawValue *value);

/* Whether it is a tensor that has its storage to itself, and fills it. */
bool gnaw_value_is_dense(const GnawValue *value);

/* Makes `tensor` dense, keeping its dim order. Returns the new bytes, if it has data. */
GBytes *gnaw_pack_in_order(GnawTensor *tensor);
