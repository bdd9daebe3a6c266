/* Binary reduction. The parts that are known to be needed, with all the others, show the bug. Each round
 * ranks those others and finds the shortest head of the ranking with which it still shows: the last part of
 * that head is needed too, and the tail can go. So each culprit costs one binary search, however far apart
 * they lie. */
#include "search/steps.h"

#include <math.h>

/* A head of length `low` does not show the bug, and one of length `high` does. */
typedef struct {
    int low, high;
} Range;

typedef struct {
    GnawSearch *search;
    GnawParts parts;
    bool *known;
    guint n_known;
    GArray *ranks;  /* GnawRank */
    double enough;  /* the chance that the known parts need no other */
    double *chance; /* at n + 1, the chance that a head of n parts shows the bug */
    Range range;
} Bisection;

static guint part_at(const Bisection *bisection, int position) {
    return g_array_index(bisection->ranks, GnawRank, position).part;
}

static void sum_chances(Bisection *bisection) {
    bisection->chance[0] = 0;
    bisection->chance[1] = bisection->enough;
    for (guint i = 0; i < bisection->ranks->len; i++)
        bisection->chance[i + 2] =
            bisection->chance[i + 1] + g_array_index(bisection->ranks, GnawRank, i).chance;
}

static double chance_to_show(const Bisection *bisection, Range range, int length) {
    const double *chance = bisection->chance + 1;
    return (chance[length] - chance[range.low]) / (chance[range.high] - chance[range.low]);
}

/* The head whose query gives the most information per second, or -1 if the range is settled. */
static int choose_head(const Bisection *bisection, Range range) {
    int best = -1;
    double most = -1, part_cost = bisection->search->options.oracle->part_cost;
    for (int length = range.low + 1; length < range.high; length++) {
        double p = CLAMP(chance_to_show(bisection, range, length), 1e-12, 1 - 1e-12);
        double worth = -(p * log(p) + (1 - p) * log(1 - p)) / (1 + part_cost * (bisection->n_known + length));
        if (worth > most) {
            most = worth;
            best = length;
        }
    }
    return best;
}

/* The known parts, and those of a head that `filter` (which may be NULL) flags. */
static void *cut_head(Bisection *bisection, int length, const bool *filter, bool urgent) {
    g_autofree bool *keep = g_memdup2(bisection->known, bisection->parts.end + 1);
    for (int i = 0; i < length; i++)
        keep[part_at(bisection, i)] = !filter || filter[part_at(bisection, i)];
    return bisection->search->options.type->cut(bisection->search, &bisection->parts, keep, urgent);
}

typedef struct {
    Range range;
    double chance;
} Future;

/* The next query, then those that are likeliest to follow it. */
static GPtrArray *plan(Bisection *bisection) {
    GPtrArray *cuts = g_ptr_array_new();
    g_autoptr(GArray) futures = g_array_new(FALSE, FALSE, sizeof(Future));
    g_array_append_val(futures, ((Future){bisection->range, 1}));
    while (futures->len && cuts->len < bisection->search->options.oracle->width) {
        guint likeliest = 0;
        for (guint i = 1; i < futures->len; i++)
            if (g_array_index(futures, Future, i).chance > g_array_index(futures, Future, likeliest).chance)
                likeliest = i;
        Future future = g_array_index(futures, Future, likeliest);
        g_array_remove_index(futures, likeliest);
        int length = choose_head(bisection, future.range);
        if (length < 0)
            continue;
        g_ptr_array_add(cuts, cut_head(bisection, length, NULL, cuts->len == 0));
        double p = chance_to_show(bisection, future.range, length);
        g_array_append_val(futures, ((Future){{future.range.low, length}, future.chance * p}));
        g_array_append_val(futures, ((Future){{length, future.range.high}, future.chance * (1 - p)}));
    }
    return cuts;
}

/* Often most parts of a cut have nothing to do with the one result that is wrong. */
static void try_slice(Bisection *bisection) {
    GnawSearch *search = bisection->search;
    g_autofree bool *related =
        search->options.type->slice ? search->options.type->slice(search, &bisection->parts) : NULL;
    Range *range = &bisection->range, sliced = {MIN(range->low, 0), 0};
    for (int i = 0; related && i < range->high; i++) {
        sliced.high += related[part_at(bisection, i)];
        sliced.low += related[part_at(bisection, i)] && i < range->low;
    }
    if (sliced.high <= sliced.low || sliced.high == 0 || 4 * sliced.high > 3 * range->high)
        return;
    if (!gnaw_search_try_one(search, cut_head(bisection, range->high, related, true)))
        return;
    GnawRank *ranks = (GnawRank *)bisection->ranks->data;
    for (int from = 0, to = 0; from < range->high; from++)
        if (related[ranks[from].part])
            ranks[to++] = ranks[from];
    g_array_set_size(bisection->ranks, sliced.high);
    sum_chances(bisection);
    *range = sliced;
}

/* The length of the shortest head that shows the bug. */
static int run_round(Bisection *bisection) {
    GnawSearch *search = bisection->search;
    const GnawSubjectType *type = search->options.type;
    bisection->enough = type->rank ? type->rank(search, &bisection->parts, bisection->ranks, bisection->known)
                                   : bisection->n_known > 0;
    sum_chances(bisection);
    bisection->range = (Range){bisection->n_known ? -1 : 0, (int)bisection->ranks->len};
    for (int length; !search->error && (length = choose_head(bisection, bisection->range)) >= 0;) {
        g_autoptr(GPtrArray) cuts = plan(bisection);
        search->phase = "cutting";
        bool shows = gnaw_search_try(search, cuts->pdata, cuts->len) == GNAW_SHOWS;
        for (guint i = 0; i < cuts->len; i++)
            gnaw_search_drop(search, cuts->pdata[i]);
        if (!shows) {
            bisection->range.low = length;
            continue;
        }
        bisection->range.high = length;
        try_slice(bisection);
    }
    return bisection->range.high;
}

/* False if it has to start again, since the search has learnt something about the failure. */
static bool run_rounds(Bisection *bisection, guint too_many) {
    GnawSearch *search = bisection->search;
    while (bisection->ranks->len && bisection->n_known < too_many && !search->error) {
        guint before = bisection->ranks->len;
        bool batches = search->may_batch =
            search->options.oracle->batches && !search->distrusts_batches && !search->short_timeout;
        int length = run_round(bisection);
        search->may_batch = false;
        if (!search->confirmed && gnaw_search_confirm(search))
            return false;
        /* No cut of a large subject has failed. The bug may be in how its kernels are built. */
        if (batches && search->confirmed && (guint)length == before && before > 4 * GNAW_FEW_PARTS &&
            !bisection->n_known) {
            search->distrusts_batches = true;
            return false;
        }
        if (length == 0 || !search->confirmed)
            break;
        bisection->known[part_at(bisection, length - 1)] = true;
        g_array_set_size(bisection->ranks, length - 1);
        guint n_known = ++bisection->n_known;
        /* The few that are left look needed. The passes will ask about each anyway, at less cost. */
        if ((guint)length == before && n_known + length <= GNAW_FEW_PARTS && too_many == G_MAXUINT)
            break;
        /* Where several of a few ops are needed, one query for each costs less than a search for each. */
        search->has_loose_parts = search->options.oracle->part_cost > 0 && !search->short_timeout &&
                                  n_known > 1 && n_known + length <= 2 * GNAW_FEW_PARTS &&
                                  too_many == G_MAXUINT;
        if (search->has_loose_parts)
            break;
        /* Where a hang needs a long run of parts, each of them would cost several waits for the time limit.
         */
        if (search->short_timeout && n_known > 1 && length > 8 && 4 * (guint)length > 3 * before)
            break;
        /* A flaky failure makes parts look needed that are not. */
        bool suspicious = n_known >= 4 && (n_known & (n_known - 1)) == 0 && length > 4;
        if (suspicious && !search->short_timeout && gnaw_search_measure(search))
            return false;
    }
    return true;
}

void gnaw_search_bisect(GnawSearch *search, guint too_many) {
    for (bool done = false; !done;) {
        GnawParts parts = search->options.type->split(search, search->best.subject);
        if (!parts.data)
            return;
        g_autofree bool *known = g_new0(bool, parts.end + 1);
        g_autofree double *chance = g_new(double, parts.end + 2);
        g_autoptr(GArray) ranks = g_array_new(FALSE, FALSE, sizeof(GnawRank));
        for (guint i = parts.first; i < parts.end; i++)
            g_array_append_val(ranks, ((GnawRank){.part = i, .chance = 1}));
        Bisection bisection = {
            .search = search, .parts = parts, .known = known, .ranks = ranks, .chance = chance};
        done = run_rounds(&bisection, too_many);
        search->options.type->free_parts(parts.data);
    }
}
