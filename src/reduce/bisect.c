/* Binary reduction. The ops that are known to be needed, with all the others, show the bug. Each round ranks
 * those others and finds the shortest head of the ranking with which it still shows: the last op of that head
 * is needed too, and the tail can go. So each culprit costs one binary search, however far apart they lie. */
#include "reduce/rank.h"
#include "reduce/steps.h"

#include <math.h>

/* A head of length `low` does not show the bug, and one of length `high` does. */
typedef struct {
    int low, high;
} Range;

typedef struct {
    GnawSearch *search;
    GnawRecording *recording;
    bool *known;
    guint n_known;
    GArray *ranks;  /* GnawRank */
    double enough;  /* the chance that the known ops need no other */
    double *chance; /* at n + 1, the chance that a head of n ops shows the bug */
    Range range;
} Bisection;

static guint node_at(const Bisection *bisection, int position) {
    return g_array_index(bisection->ranks, GnawRank, position).node;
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
    double most = -1, op_cost = bisection->search->options.oracle->op_cost;
    for (int length = range.low + 1; length < range.high; length++) {
        double p = CLAMP(chance_to_show(bisection, range, length), 1e-12, 1 - 1e-12);
        double worth = -(p * log(p) + (1 - p) * log(1 - p)) / (1 + op_cost * (bisection->n_known + length));
        if (worth > most) {
            most = worth;
            best = length;
        }
    }
    return best;
}

/* The known ops, and those of a head that `filter` (which may be NULL) flags. */
static GnawCase *cut_head(Bisection *bisection, int length, const bool *filter, bool fetch) {
    g_autofree bool *keep = g_memdup2(bisection->known, bisection->recording->kase->graph->n_nodes + 1);
    for (int i = 0; i < length; i++)
        keep[node_at(bisection, i)] = !filter || filter[node_at(bisection, i)];
    gnaw_cut_close(bisection->recording, keep, GNAW_CUT_SCOPES);
    return gnaw_search_cut(bisection->search, bisection->recording, keep, GNAW_CUT_SCOPES, fetch);
}

typedef struct {
    Range range;
    double chance;
} Future;

/* The next query, then those that are likeliest to follow it. */
static GPtrArray *plan(Bisection *bisection) {
    GPtrArray *cuts = g_ptr_array_new_with_free_func(gnaw_search_drop_case);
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

/* A cut has many outputs, and most of its ops often have no part in the one that is wrong. */
static void try_slice(Bisection *bisection) {
    GnawSearch *search = bisection->search;
    g_autofree bool *related = gnaw_rank_slice(bisection->recording, search->best.kase, search->best.verdict);
    Range *range = &bisection->range, sliced = {MIN(range->low, 0), 0};
    for (int i = 0; related && i < range->high; i++) {
        sliced.high += related[node_at(bisection, i)];
        sliced.low += related[node_at(bisection, i)] && i < range->low;
    }
    if (sliced.high <= sliced.low || sliced.high == 0 || 4 * sliced.high > 3 * range->high)
        return;
    g_autoptr(GnawCase) slice = cut_head(bisection, range->high, related, true);
    if (gnaw_search_try(search, &slice, 1) != GNAW_SHOWS)
        return;
    GnawRank *ranks = (GnawRank *)bisection->ranks->data;
    for (int from = 0, to = 0; from < range->high; from++)
        if (related[ranks[from].node])
            ranks[to++] = ranks[from];
    g_array_set_size(bisection->ranks, sliced.high);
    sum_chances(bisection);
    *range = sliced;
}

/* The length of the shortest head that shows the bug. */
static int run_round(Bisection *bisection) {
    GnawSearch *search = bisection->search;
    bisection->enough = gnaw_rank(bisection->ranks, bisection->recording, bisection->known,
                                  search->best.verdict, search->options.oracle->op_cost > 0);
    sum_chances(bisection);
    bisection->range = (Range){bisection->n_known ? -1 : 0, (int)bisection->ranks->len};
    for (int length; !search->error && (length = choose_head(bisection, bisection->range)) >= 0;) {
        g_autoptr(GPtrArray) cuts = plan(bisection);
        search->phase = "cutting";
        if (gnaw_search_try(search, (GnawCase **)cuts->pdata, cuts->len) != GNAW_SHOWS) {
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
        int length = run_round(bisection);
        if (!search->confirmed && gnaw_search_confirm(search))
            return false;
        if (length == 0 || !search->confirmed)
            break;
        bisection->known[node_at(bisection, length - 1)] = true;
        g_array_set_size(bisection->ranks, length - 1);
        guint n_known = ++bisection->n_known;
        /* The few that are left look needed. The passes will ask about each anyway, once the tensors are
         * small. */
        if ((guint)length == before && n_known + length <= GNAW_FEW_OPS && too_many == G_MAXUINT)
            break;
        /* Where a hang needs a long run of ops, each of them would cost several waits for the time limit. */
        if (search->hasty && n_known > 1 && length > 8 && 4 * (guint)length > 3 * before)
            break;
        /* A flaky failure makes ops look needed that are not. */
        bool suspicious = n_known >= 4 && (n_known & (n_known - 1)) == 0 && length > 4;
        if (suspicious && !search->hasty && gnaw_search_measure(search))
            return false;
    }
    return true;
}

void gnaw_search_bisect(GnawSearch *search, guint too_many) {
    for (bool done = false; !done;) {
        search->phase = "recording";
        g_autoptr(GnawRecording) recording = gnaw_search_record(search, search->best.kase);
        if (!recording)
            return;
        const GnawGraph *graph = recording->kase->graph;
        g_autofree bool *known = g_new0(bool, graph->n_nodes + 1);
        g_autofree double *chance = g_new(double, graph->n_nodes + 2);
        g_autoptr(GArray) ranks = g_array_new(FALSE, FALSE, sizeof(GnawRank));
        for (guint i = graph->n_inputs; i < graph->n_nodes; i++)
            g_array_append_val(ranks, ((GnawRank){.node = i}));
        Bisection bisection = {
            .search = search, .recording = recording, .known = known, .ranks = ranks, .chance = chance};
        done = run_rounds(&bisection, too_many);
    }
}
