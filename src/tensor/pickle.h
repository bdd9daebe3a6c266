/* Parses a pickle (protocols 2 to 5) without running it: calls are recorded, and never made. */
#pragma once

#include "base/error.h"

enum { GNAW_PICKLE_MAX_STEPS = 1 << 24 }; /* opcodes in one pickle */

typedef enum {
    GNAW_PICKLE_NONE,
    GNAW_PICKLE_INT,        /* `number`; also a bool */
    GNAW_PICKLE_FLOAT,      /* `real` */
    GNAW_PICKLE_BYTES,      /* `bytes`; also a huge integer */
    GNAW_PICKLE_TEXT,       /* `text`, which is `bytes` made valid UTF-8 */
    GNAW_PICKLE_GLOBAL,     /* `text` is the name, and `of` the module's */
    GNAW_PICKLE_SEQUENCE,   /* a tuple or list: `items` */
    GNAW_PICKLE_SET,        /* `items` */
    GNAW_PICKLE_DICT,       /* `pairs` */
    GNAW_PICKLE_CALL,       /* `of` called with `args`, then given `items`, `pairs` and `state` */
    GNAW_PICKLE_PERSISTENT, /* what the id `of` stands for */
} GnawPickleKind;

/* Values may share parts and hold cycles. What a kind does not use is 0 or NULL, as are empty arrays. */
typedef struct GnawPickleValue {
    GnawPickleKind kind;
    int64_t number;
    double real;
    const char *bytes;
    size_t size; /* of `bytes` */
    char *text;
    const struct GnawPickleValue *of, *args, *state;
    GPtrArray *items;
    GPtrArray *pairs; /* key, value, key, ... */
} GnawPickleValue;

typedef struct {
    const GnawPickleValue *root;
    size_t size;       /* its length in bytes, including the STOP opcode */
    GPtrArray *values; /* all of them, in the order of their making */
} GnawPickle;

/* Failing is GNAW_ERROR_INPUT. The `bytes` of the result point into `data`. */
GnawPickle *gnaw_pickle_parse(const void *data, size_t size, GError **error);
void gnaw_pickle_free(GnawPickle *pickle);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GnawPickle, gnaw_pickle_free)

/* These accept NULL and any kind. Where there is no such part, they give a value of kind NONE, 0 or "". */
const GnawPickleValue *gnaw_pickle_item(const GnawPickleValue *value, guint index);
guint gnaw_pickle_length(const GnawPickleValue *value);
const char *gnaw_pickle_text(const GnawPickleValue *value);
