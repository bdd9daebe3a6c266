/* Writing StableHLO as text. Names that start with hlo_ are for this folder alone. */
#pragma once

#include "hlo/list.h"
#include "tensor/dtype.h"

/* A static size is stored as itself. A symbolic size, which depends on the sizes of the function's arguments,
 * is a code below -HLO_SIZE_LIMIT; see size.h. Two different codes may still be equal at run time. */
typedef int64_t HloSize;
#define HLO_SIZE_LIMIT (INT64_C(1) << 62)

static inline bool hlo_is_static(HloSize size) {
    return size >= -HLO_SIZE_LIMIT;
}

bool hlo_is_static_list(HloList sizes);

typedef struct HloBuilder HloBuilder;
typedef const struct HloValue *Hlo;

/* A tensor. The result of a node may also be a tuple, or a number that follows from sizes alone. */
struct HloValue {
    HloBuilder *builder;
    const GnawDtype *dtype;
    HloList shape;
    const char *name, *type; /* as MLIR writes them */
    Hlo *items;              /* of a tuple; one that nothing uses may be NULL */
    int n_items;
    HloSize numerator, denominator; /* of a number; otherwise the denominator is 0 */
};

/* Owns every value and string that is made with it. */
struct HloBuilder {
    const GnawDtype *i1, *i32, *i64, *f32, *f64;
    GString *text;        /* the block that ops go to */
    GString *prologue;    /* the start of the function, which every block can see */
    int depth;            /* of `text`, in regions */
    const char *location; /* what follows each op */
    const char *refusal;  /* why the node at hand has no lowering, or NULL */
    bool for_iree;        /* see GnawHloOptions */
    GHashTable *sizes;    /* the rest is private */
    GHashTable *asserted;
    GPtrArray *formulas;
    GPtrArray *memory;
    GStringChunk *strings;
    GString *line, *types;
    guint n_values;
};

HloBuilder *hlo_builder_new(void);
void hlo_builder_free(HloBuilder *b);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(HloBuilder, hlo_builder_free)

/* Zeroed memory, and formatted text, that live as long as the builder. */
void *hlo_alloc(HloBuilder *b, size_t size);
const char *hlo_format(HloBuilder *b, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* An MLIR string literal, with its quotes. */
const char *hlo_quote(HloBuilder *b, const char *text);

/* Records why the current node cannot be lowered, unless a reason is already set. Returns NULL. */
Hlo hlo_refuse(HloBuilder *b, const char *reason);

/* A value with a fresh name that no op defines yet, for use as an argument or a result. */
Hlo hlo_value(HloBuilder *b, const GnawDtype *dtype, HloList shape);
/* The same tensor, with its sizes replaced by ones known to be equal. Its MLIR type must not change. */
Hlo hlo_rename_sizes(Hlo x, HloList shape);
Hlo hlo_number(HloBuilder *b, const GnawDtype *dtype, HloSize numerator, HloSize denominator);
/* If `items` is NULL, the caller fills them in. */
Hlo hlo_tuple(HloBuilder *b, const Hlo *items, int n);
#define HLO_TUPLE(b, ...) hlo_tuple(b, (Hlo[]){__VA_ARGS__}, sizeof((Hlo[]){__VA_ARGS__}) / sizeof(Hlo))

/* Appends an op of the stablehlo dialect, and its types. In `format`, %v is an operand, %V an array of them
 * and its length, %d an int64_t, %s a string, %l an HloList as "1, 2", and %a one as "array<i64: 1, 2>". */
Hlo hlo_op(HloBuilder *b, const GnawDtype *dtype, HloList shape, const char *format, ...);
/* Likewise, with a tuple of results that have the types of `like`. */
Hlo hlo_op_like(HloBuilder *b, const Hlo *like, int n, const char *format, ...);

/* Sends ops to a new region until it is closed. Its arguments have the types of `like`. */
typedef struct {
    HloBuilder *builder;
    GString *outer;
    Hlo *arguments;
} HloRegion;

HloRegion hlo_region_open(HloBuilder *b, const Hlo *like, int n);
/* The text of the region, with its braces. */
const char *hlo_region_close(HloRegion region, const Hlo *results, int n);

/* The text of a function that has all the ops built so far, from the bracket after its name on. Its arguments
 * and its results are tuples. */
char *hlo_function(HloBuilder *b, Hlo arguments, Hlo results);
