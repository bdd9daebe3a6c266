/* The search on a subject that is no graph: a list of numbers. */
#include "search/search.h"

enum { LONGEST = 1000 };

typedef struct {
    guint count;
    int at[LONGEST];
} List;

static void *ref(const void *list) {
    return g_rc_box_acquire((void *)list);
}

static void key(const void *list, char hash[GNAW_HASH_SIZE]) {
    gnaw_store_hash(list, sizeof(guint) + ((const List *)list)->count * sizeof(int), hash);
}

static guint size(const void *list) {
    return ((const List *)list)->count;
}

static GnawParts split(G_GNUC_UNUSED GnawSearch *search, const void *list) {
    return (GnawParts){ref(list), 0, size(list)};
}

static void *cut(G_GNUC_UNUSED GnawSearch *search, const GnawParts *parts, bool *keep,
                 G_GNUC_UNUSED bool urgent) {
    List *kept = g_rc_box_new0(List);
    for (guint i = 0; i < parts->end; i++)
        if (keep[i])
            kept->at[kept->count++] = ((const List *)parts->data)->at[i];
    return kept;
}

static char *kind(G_GNUC_UNUSED const GnawParts *parts, G_GNUC_UNUSED guint part) {
    return g_strdup("a number");
}

static void find_neighbours(const GnawParts *parts, const bool *keep, bool *neighbours) {
    for (guint i = 0; i < parts->end; i++)
        neighbours[i] = (i && keep[i - 1]) || keep[i + 1];
}

static bool holds(const List *list, int least, int greatest) {
    for (guint i = 0; i < list->count; i++)
        if (least <= list->at[i] && list->at[i] <= greatest)
            return true;
    return false;
}

static bool has_part(const GnawParts *parts, guint part, const void *smaller) {
    int number = ((const List *)parts->data)->at[part];
    return holds(smaller, number, number);
}

/* A move is a place in the list. */
static void list_places(GnawSearch *search, GnawMoves *moves) {
    const List *list = search->best.subject;
    for (guint i = 0; i < list->count; i++)
        gnaw_add_move(moves, i, "%d", list->at[i]);
}

static void *drop(GnawSearch *search, const void *move, G_GNUC_UNUSED int variant) {
    bool keep[LONGEST];
    for (guint i = 0; i < LONGEST; i++)
        keep[i] = i != *(const guint *)move;
    return cut(search, &(GnawParts){search->best.subject, 0, size(search->best.subject)}, keep, true);
}

static void *halve(GnawSearch *search, const void *move, G_GNUC_UNUSED int variant) {
    List *list = g_rc_box_dup(sizeof *list, search->best.subject);
    list->at[*(const guint *)move] /= 2;
    return list;
}

static const GnawPass dropping = {.phase = "dropping", .list = list_places, .apply = drop};
static const GnawPass halving = {.phase = "halving", .list = list_places, .apply = halve};
static const GnawSubjectType lists = {.ref = ref,
                                      .unref = g_rc_box_release,
                                      .key = key,
                                      .size = size,
                                      .split = split,
                                      .free_parts = g_rc_box_release,
                                      .cut = cut,
                                      .cutting = (const GnawPass *const[]){&dropping, NULL},
                                      .shrinking = (const GnawPass *const[]){&halving, NULL},
                                      .kind = kind,
                                      .find_neighbours = find_neighbours,
                                      .has_part = has_part};

typedef struct {
    GnawOracle oracle;
    GnawVerdictKind failure;
    guint one_time_in, n_asked;
    bool batches_hide_it;
} Oracle;

/* It fails on a list that has 777 and a number of at least 5000. A hang takes ten seconds for each number. */
static bool ask(GnawOracle *base, GnawQuery *query, G_GNUC_UNUSED guint count, G_GNUC_UNUSED GError **error) {
    Oracle *oracle = (Oracle *)base;
    g_autoptr(GRand) luck = g_rand_new_with_seed(g_str_hash(query->key));
    bool fails = oracle->failure == GNAW_HANG
                     ? 10.0 * size(query->subject) > query->limit
                     : holds(query->subject, 777, 777) && holds(query->subject, 5000, G_MAXINT);
    fails &= !(oracle->batches_hide_it && query->may_batch);
    oracle->n_asked++;
    query->verdict = fails && g_rand_int(luck) % oracle->one_time_in == 0
                         ? gnaw_verdict_new(oracle->failure, "planted", "")
                         : gnaw_verdict_new(GNAW_OK, NULL, NULL);
    return true;
}

/* The numbers up to 999, with 80000 in the place of 123. */
static GnawSearch *reduce(Oracle *oracle, GnawJournal *journal) {
    List *list = g_rc_box_new0(List);
    for (; list->count < LONGEST; list->count++)
        list->at[list->count] = list->count == 123 ? 80000 : (int)list->count;
    GnawSearchOptions options = {.type = &lists,
                                 .oracle = &oracle->oracle,
                                 .journal = journal,
                                 .limit = 60,
                                 .cutting_only = oracle->failure == GNAW_HANG};
    oracle->oracle = (GnawOracle){.ask = ask, .width = 1, .batches = oracle->batches_hide_it};
    GnawSearch *search = gnaw_search_new(&options, list, NULL);
    g_rc_box_release(list);
    g_assert_true(gnaw_search_find_failure(search, 12, NULL) && gnaw_search_run(search, NULL));
    return search;
}

static void expect_minimal(const GnawSearch *search) {
    const List *best = search->best.subject;
    g_assert_cmpmem(best->at, best->count * sizeof(int), ((int[]){5000, 777}), 2 * sizeof(int));
}

static void test_reduced_and_resumed(void) {
    g_autoptr(GnawJournal) journal = gnaw_journal_open(NULL, NULL);
    Oracle first = {.failure = GNAW_CRASH, .one_time_in = 1}, second = first;
    g_autoptr(GnawSearch) search = reduce(&first, journal);
    expect_minimal(search);
    g_assert_cmpuint(first.n_asked, <, 45);
    g_autoptr(GnawSearch) resumed = reduce(&second, journal);
    expect_minimal(resumed);
    g_assert_cmpuint(second.n_asked, ==, 0);
}

static void test_flaky(void) {
    g_autoptr(GnawJournal) journal = gnaw_journal_open(NULL, NULL);
    g_autoptr(GnawSearch) search = reduce(&(Oracle){.failure = GNAW_CRASH, .one_time_in = 3}, journal);
    expect_minimal(search);
    g_assert_cmpuint(search->tries, >, 5);
}

static void test_bug_that_batches_hide(void) {
    g_autoptr(GnawJournal) journal = gnaw_journal_open(NULL, NULL);
    Oracle oracle = {.failure = GNAW_CRASH, .one_time_in = 1, .batches_hide_it = true};
    g_autoptr(GnawSearch) search = reduce(&oracle, journal);
    expect_minimal(search);
    g_assert_cmpuint(oracle.n_asked, <, 60);
}

static void test_hang(void) {
    g_autoptr(GnawJournal) journal = gnaw_journal_open(NULL, NULL);
    g_autoptr(GnawSearch) search = reduce(&(Oracle){.failure = GNAW_HANG, .one_time_in = 1}, journal);
    g_assert_cmpfloat(search->hang_limit, ==, 180);
    g_assert_cmpuint(size(search->best.subject), >, 18);
    g_assert_cmpuint(size(search->best.subject), <=, 36);
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/numbers/reduced-and-resumed", test_reduced_and_resumed);
    g_test_add_func("/numbers/flaky", test_flaky);
    g_test_add_func("/numbers/bug-that-batches-hide", test_bug_that_batches_hide);
    g_test_add_func("/numbers/hang", test_hang);
    return g_test_run();
}
