/* What a query shows. */
#pragma once

#include "base/json.h"

/* From GNAW_COMPILE_ERROR on, each is a failure. */
typedef enum {
    GNAW_OK,
    GNAW_INVALID,
    GNAW_COMPILE_ERROR,
    GNAW_RUNTIME_ERROR,
    GNAW_WRONG_RESULT,
    GNAW_CRASH,
    GNAW_HANG
} GnawVerdictKind;

/* Which value of a wrong result differs from eager mode's. */
typedef struct {
    enum { GNAW_NOTHING, GNAW_OUTPUT, GNAW_INPUT, GNAW_GRADIENT } what;
    int64_t path[GNAW_MAX_RANK]; /* the index of the output or input, then those within an output that is a
                                    tuple */
    int64_t shape[GNAW_MAX_RANK];
    int depth, rank;
    int64_t worst; /* the row-major position of the element that is furthest off */
    GnawTolerance
        tolerance; /* that a healthy result stays within; negative if the values are not what differs */
} GnawWrongValue;

/* It owns all that it points to. */
typedef struct {
    GnawVerdictKind kind;
    char *signature; /* of a failure: what tells it from other bugs */
    char *message;   /* for people; may be NULL unless it is a failure or invalid */
    double seconds;  /* how long the query took */
    GStrv suspects;  /* the names of the ops that the evidence points to, or NULL */
    bool early;      /* the failure comes before any kernel is built */
    bool overrun;    /* a kernel wrote past the end of its buffer */
    bool gpu_fault;  /* a kernel failed an assert or made an illegal access on a GPU */
    bool draws;      /* eager mode draws random numbers */
    bool unjudged;   /* "ok" only says that it ran, since it draws other random numbers than eager mode */
    bool memory;     /* invalid because it ran out of memory */
    bool eager;      /* invalid because eager mode raised */
    GnawWrongValue wrong;
    json_t *difference; /* all about that value, for result.json */
    json_t *lowered;    /* what the backend's `lower` gave; see harness/backend.h */
} GnawVerdict;

GnawVerdict *gnaw_verdict_new(GnawVerdictKind kind, const char *signature, const char *message);
GnawVerdict *gnaw_verdict_copy(const GnawVerdict *verdict);
/* Accepts NULL, as gnaw_verdict_copy and the tests below do. */
void gnaw_verdict_free(GnawVerdict *verdict);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GnawVerdict, gnaw_verdict_free)

/* Sets `difference` and `wrong`. */
void gnaw_verdict_set_difference(GnawVerdict *verdict, const json_t *difference);

static inline bool gnaw_verdict_is(const GnawVerdict *verdict, GnawVerdictKind kind) {
    return verdict && verdict->kind == kind;
}

static inline bool gnaw_verdict_is_failure(const GnawVerdict *verdict) {
    return verdict && verdict->kind >= GNAW_COMPILE_ERROR;
}

/* An "ok" with a message is a failure that lacks the text of --check-str. */
static inline bool gnaw_verdict_passes(const GnawVerdict *verdict) {
    return gnaw_verdict_is(verdict, GNAW_OK) && !verdict->message && !verdict->unjudged;
}

bool gnaw_verdict_same_bug(const GnawVerdict *a, const GnawVerdict *b);
/* A memory fault shows as a crash in one run, and as a wrong result in another. */
bool gnaw_verdict_may_be_same_bug(const GnawVerdict *a, const GnawVerdict *b);

/* For --check-str, unless `text` is NULL: a failure whose message holds it gets it as its signature, and any
 * other becomes "ok". */
void gnaw_verdict_require(GnawVerdict *verdict, const char *text);

/* "ok", "compile-error" and so on. */
const char *gnaw_verdict_name(const GnawVerdict *verdict);

/* As the journal stores it. No JSON gives no verdict. */
json_t *gnaw_verdict_json(const GnawVerdict *verdict);
GnawVerdict *gnaw_verdict_from_json(const json_t *json);
