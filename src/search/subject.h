/* What a search needs to know of the thing that it reduces: its subject. A subject never changes, and is
 * reference-counted. reduce/subject.c is the record for graphs. */
#pragma once

#include "search/verdict.h"

typedef struct GnawSearch GnawSearch;
typedef struct GnawMoves GnawMoves;

/* A pass only says what could be simpler; search/refine.c does the asking. */
typedef struct {
    const char *phase;
    /* Adds the moves that might simplify the best subject, the boldest first. A move is of a type that the
     * pass chooses, and may point into that subject. */
    void (*list)(GnawSearch *search, GnawMoves *moves);
    /* The best subject after a move, or NULL. While the result is invalid, the next variant is asked for. */
    void *(*apply)(GnawSearch *search, const void *move, int variant);
    int n_variants;
    bool may_repeat; /* a move that has kept the bug may be listed again, since each makes the subject smaller
                      */
    bool adds_parts; /* so that bisection has new work after it */
} GnawPass;

/* Adds a copy of `move`, unless the pass has tried one with the same id, which is formatted as by printf. */
void gnaw_moves_add(GnawMoves *moves, const void *move, size_t size, const char *id, ...) G_GNUC_PRINTF(4, 5);
#define gnaw_add_move(moves, move, ...) gnaw_moves_add(moves, &(move), sizeof(move), __VA_ARGS__)

/* A subject that is split into parts, which are numbered from `first` up to `end`. A set of parts is an array
 * of `end` + 1 flags. */
typedef struct {
    void *data;
    guint first, end;
} GnawParts;

typedef struct {
    guint part;
    double chance; /* that this is the last part in the ranking that the bug needs; in no particular unit */
    guint tier, distance; /* for the subject's own use */
} GnawRank;

typedef struct {
    void *(*ref)(const void *subject);
    void (*unref)(void *subject);
    /* A hash of all that decides its verdict. */
    void (*key)(const void *subject, char key[GNAW_HASH_SIZE]);
    guint (*size)(const void *subject);

    /* If it cannot be split, `data` is NULL; the search then has an error, unless passes do all the cutting.
     */
    GnawParts (*split)(GnawSearch *search, const void *subject);
    void (*free_parts)(void *data);
    /* The subject of the parts in `keep`, and of those that they cannot do without, which it adds to `keep`.
     * NULL if there is none, or if that takes slow work and is not `urgent`. */
    void *(*cut)(GnawSearch *search, const GnawParts *parts, bool *keep, bool urgent);
    /* Each ends with NULL. Passes for `cutting` lower the size, and those for `shrinking` leave it as it is.
     */
    const GnawPass *const *cutting, *const *shrinking;

    /* For hangs: the same text for parts that are repetitions of each other; flags for the parts that are
     * next to those in `keep`; and whether `smaller`, which came from these parts, still has one of them. */
    char *(*kind)(const GnawParts *parts, guint part);
    void (*find_neighbours)(const GnawParts *parts, const bool *keep, bool *neighbours);
    bool (*has_part)(const GnawParts *parts, guint part, const void *smaller);

    /* The rest may be NULL. */

    /* Sorts an array of GnawRank, likeliest first, and sets their chances. `known` flags the parts that the
     * bug is known to need. Returns the chance that those are enough. A bad guess costs queries, never the
     * result. */
    double (*rank)(const GnawSearch *search, const GnawParts *parts, GArray *ranks, const bool *known);
    /* Flags the parts that could have made the best subject's wrong result; NULL if its verdict does not say.
     */
    bool *(*slice)(const GnawSearch *search, const GnawParts *parts);
    /* Comes before all else in a reduction, and may adopt subjects that are larger. */
    void (*begin)(GnawSearch *search);
    /* Whether it holds so much data that shrinking is worth a wait for a hang at each step. */
    bool (*is_bulky)(const void *subject);
    /* The best subject in other forms, or NULL: in smaller parts, with values that can be judged although it
     * draws random numbers, and with its descriptions brought up to date. */
    void *(*decompose)(GnawSearch *search);
    void *(*make_judgeable)(GnawSearch *search);
    void *(*refresh)(GnawSearch *search);
    /* The best subject in a form that is quicker to ask about, or NULL; and back in the original's form. */
    void *(*make_quicker)(GnawSearch *search);
    void *(*make_as_original)(GnawSearch *search);
} GnawSubjectType;
