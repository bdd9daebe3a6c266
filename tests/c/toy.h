/* A toy compiler with a planted bug, for the search to work on without Python.
 *
 * Each tensor is one integer, and an op's result is a hash of its name and its operands. "toy.update" writes
 * that into its first operand, and "toy.view" shares its operand's storage. */
#pragma once

#include "oracle/case_oracle.h"

typedef struct {
    GnawCaseOracle base;

    /* The bug shows in a graph that has all the ops of these names, and of which the rest holds too. */
    GPtrArray *culprits;
    bool connected;    /* each culprit is an operand of the next */
    int64_t result;    /* unless 0: the last culprit gives this */
    guint one_time_in; /* unless 0: it shows that seldom, as `seed` and the query's key decide */
    guint32 seed;

    const char *other_bug; /* an op that has a bug of its own where the first does not show */
    GRand *finishing;      /* picks the queries that finish before the first; NULL for none */
    void (*answering)(const GnawQuery *query);
    GHashTable *answered; /* the keys of queries, none of which may come twice */
} Toy;

Toy *toy_new(void);
void toy_free(Toy *toy);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Toy, toy_free)

/* A random graph of ops named op0, op1, ..., with its tensors in `store`. Each op takes the one before it.
 * With `in_place`, many are updates and views. */
GnawCase *toy_case(guint32 seed, guint n_ops, bool in_place, const char *store);

void toy_plant(Toy *toy, guint op);

/* What the op of this name gives when the case runs. */
int64_t toy_result(const GnawCase *kase, const char *name);

/* Whether the case has the bug, though it may not show each time. */
bool toy_has_bug(const Toy *toy, const GnawCase *kase);

/* Asserts that the case has the bug, and no op but the culprits. */
void toy_expect_minimal(const Toy *toy, const GnawCase *kase);
