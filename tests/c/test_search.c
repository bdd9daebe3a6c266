/* The search, on seeded random graphs whose culprits are known. */
#include "support.h"
#include "toy.h"

#include "reduce/subject.h"
#include "report/result.h"

#include <math.h>

/* What a compiler's queries cost, as against a predicate's. */
static const double part_costs[] = {0, 0.05};

static guint pick(guint32 seed, guint from, guint to) {
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    return from + g_rand_int(random) % (to - from);
}

static Toy *seeded_toy(guint32 seed) {
    Toy *toy = toy_new();
    toy->seed = seed;
    toy->base.oracle.part_cost = part_costs[seed % G_N_ELEMENTS(part_costs)];
    g_test_message("seed %u", seed);
    return toy;
}

static GnawSearch *reduce_with(GnawSearchOptions options, const GnawCase *kase) {
    g_autoptr(GError) error = NULL;
    g_autoptr(GnawJournal) journal = gnaw_journal_open(NULL, &error);
    g_autoptr(GnawVerdict) verdict = gnaw_verdict_new(GNAW_COMPILE_ERROR, "planted", "RuntimeError: planted");
    options.type = &gnaw_graph_subject;
    options.journal = journal;
    options.limit = 60;
    GnawSearch *search = gnaw_search_new(&options, kase, verdict);
    gnaw_search_run(search, &error);
    g_assert_no_error(error);
    return search;
}

static GnawSearch *reduce(Toy *toy, const GnawCase *kase) {
    return reduce_with((GnawSearchOptions){.oracle = &toy->base.oracle}, kase);
}

/* Gives the number of queries. */
static guint expect_culprits(Toy *toy, const GnawCase *kase) {
    g_autoptr(GnawSearch) search =
        reduce_with((GnawSearchOptions){.oracle = &toy->base.oracle, .cutting_only = true}, kase);
    toy_expect_minimal(toy, gnaw_best_case(search));
    g_test_message("%u queries", g_hash_table_size(toy->answered));
    return g_hash_table_size(toy->answered);
}

static void test_one_op(void) {
    enum { N_OPS = 3000 };
    static const guint places[] = {0, 1, 700, 1500, 2222, N_OPS - 1};
    for (guint seed = 0; seed < G_N_ELEMENTS(places); seed++) {
        g_autoptr(GnawCase) kase = toy_case(seed, N_OPS, false, test_folder());
        g_autoptr(Toy) toy = toy_new();
        toy_plant(toy, places[seed]);
        g_assert_cmpuint(expect_culprits(toy, kase), <=, 16);
    }
}

static void test_connected_ops(void) {
    for (guint seed = 0; seed < 12; seed++) {
        g_autoptr(GnawCase) kase = toy_case(seed, 300, false, test_folder());
        g_autoptr(Toy) toy = seeded_toy(seed);
        toy->connected = true;
        for (guint i = 0; i < 2 + seed / 3; i++)
            toy_plant(toy, pick(seed, 0, 295) + i);
        expect_culprits(toy, kase);
    }
}

static void test_culprits_far_apart(void) {
    for (guint seed = 0; seed < 12; seed++) {
        g_autoptr(GnawCase) kase = toy_case(seed, 400, false, test_folder());
        g_autoptr(Toy) toy = seeded_toy(seed);
        for (guint i = 0, count = 2 + seed / 4; i < count; i++)
            toy_plant(toy, i * 400 / count + pick(seed + i, 0, 50));
        expect_culprits(toy, kase);
    }
}

/* The bug needs the very values that its op saw, whatever was written to their storages before and after. */
static void test_in_place_ops(void) {
    for (guint seed = 0; seed < 40; seed++) {
        g_autoptr(GnawCase) kase = toy_case(seed, 60, true, test_folder());
        g_autoptr(Toy) toy = seeded_toy(seed);
        toy_plant(toy, pick(seed, 0, 60));
        toy->result = toy_result(kase, toy->culprits->pdata[0]);
        g_autoptr(GnawSearch) search = reduce(toy, kase);
        toy_expect_minimal(toy, gnaw_best_case(search));
    }
}

static void test_a_later_update_is_a_suspect(void) {
    static const char *const ops[][3] = {
        {"read", "toy.add", "x"}, {"other", "toy.update", "y"}, {"later", "toy.update", "x"}};
    g_autoptr(json_t) json = test_json(
        "{'format': 1, 'settings': {}, 'graph': {'ops': [], 'outputs': [{'node': 'read'}], 'inputs': ["
        "{'name': 'x', 'value': {'dtype': 'int64', 'shape': [1], 'fill': 1}},"
        "{'name': 'y', 'value': {'dtype': 'int64', 'shape': [1], 'fill': 2}}]}}");
    for (size_t i = 0; i < G_N_ELEMENTS(ops); i++)
        json_array_append_new(json_object_get(json_object_get(json, "graph"), "ops"),
                              test_json("{'name': '%s', 'target': '%s', 'args': [{'node': '%s'}]}", ops[i][0],
                                        ops[i][1], ops[i][2]));
    g_autoptr(GnawCase) kase = gnaw_case_from_json(json, test_folder(), NULL);
    g_autoptr(Toy) toy = toy_new();
    g_autoptr(json_t) run = toy->base.record(&toy->base.oracle, kase, NULL, NULL);
    g_autoptr(GnawRecording) recording = gnaw_recording_from_json(kase, run);
    const GnawVerdict *verdict = &(GnawVerdict){.wrong = {.what = GNAW_OUTPUT, .depth = 1}};
    g_autofree bool *related = gnaw_rank_slice(recording, kase, verdict);
    g_assert_true(related[gnaw_graph_find(kase->graph, "later")]);
    g_assert_false(related[gnaw_graph_find(kase->graph, "other")]);
}

static GnawCase *without(Toy *toy, const GnawCase *kase, guint node) {
    g_autoptr(json_t) all = json_array();
    for (guint i = 0; i < kase->graph->n_nodes; i++)
        json_array_append_new(all, json_pack("{si}", "node", i));
    g_autoptr(json_t) recording = toy->base.record(&toy->base.oracle, kase, all, NULL);
    g_autofree char *values = gnaw_json_text(recording);
    g_autofree char *names = g_strdup_printf("[\"%s\"]", kase->graph->nodes[node].name);
    g_autofree char *text = gnaw_case_cut_away(kase, values, NULL, names, NULL);
    return gnaw_case_parse(text, strlen(text), kase->store, NULL);
}

/* Between two culprits, an update of a storage that both use may be needed too. Then a cut with more ops can
 * hide a bug that one with fewer shows. */
static void test_no_single_op_can_go(void) {
    guint with_helpers = 0;
    for (guint seed = 0; seed < 60; seed++) {
        g_autoptr(GnawCase) kase = toy_case(seed, 40, true, test_folder());
        g_autoptr(Toy) toy = seeded_toy(seed);
        toy_plant(toy, pick(seed, 0, 30));
        toy_plant(toy, pick(seed, 0, 30) + 1 + seed % 9);
        toy->result = toy_result(kase, toy->culprits->pdata[1]);
        g_autoptr(GnawSearch) search = reduce(toy, kase);
        const GnawCase *best = gnaw_best_case(search);
        g_assert_true(toy_has_bug(toy, best));
        with_helpers += gnaw_graph_count_ops(best->graph) > 2;
        for (guint i = best->graph->n_inputs; i < best->graph->n_nodes; i++) {
            g_autoptr(GnawCase) smaller = without(toy, best, i);
            g_assert_false(toy_has_bug(toy, smaller));
        }
    }
    g_assert_cmpuint(with_helpers, >, 0);
}

/* Now and then such a failure shows so many times running that it passes for a sure one. */
static void test_one_time_in_three(void) {
    enum { N_SEEDS = 24 };
    guint n_found = 0;
    double sum = 0;
    for (guint seed = 0; seed < N_SEEDS; seed++) {
        g_autoptr(GnawCase) kase = toy_case(seed, 100, false, test_folder());
        g_autoptr(Toy) toy = seeded_toy(seed);
        toy->one_time_in = 3;
        toy_plant(toy, pick(seed, 0, 50));
        if (seed % 3 == 0)
            toy_plant(toy, pick(seed, 50, 100));
        g_autoptr(GnawSearch) search = reduce(toy, kase);
        g_assert_true(toy_has_bug(toy, gnaw_best_case(search)));
        g_autoptr(json_t) result = gnaw_result_new("reduced", search);
        if (gnaw_json_get_int(result, "ops_after") == toy->culprits->len &&
            gnaw_json_get_int(result, "trials") >= 20) {
            n_found++;
            sum += gnaw_json_get_number(result, "failure_rate");
        }
    }
    g_assert_cmpuint(n_found, >=, N_SEEDS - 2);
    g_assert_cmpfloat_with_epsilon(sum / n_found, 1.0 / 3, 0.07);
}

static void test_order_of_answers(void) {
    for (guint seed = 0; seed < 8; seed++) {
        char first[GNAW_HASH_SIZE], key[GNAW_HASH_SIZE];
        for (guint width = 1; width <= 8; width *= 2) {
            g_autoptr(GnawCase) kase = toy_case(seed, 60, true, test_folder());
            g_autoptr(Toy) toy = seeded_toy(seed);
            toy->base.oracle.width = width;
            toy->finishing = g_rand_new_with_seed(seed + width);
            toy->one_time_in = seed < 6 ? 0 : 3;
            toy_plant(toy, pick(seed, 0, 50));
            toy_plant(toy, pick(seed, 0, 50) + 2 + seed);
            toy->result = toy_result(kase, toy->culprits->pdata[1]);
            g_autoptr(GnawSearch) search = reduce(toy, kase);
            g_assert_true(toy_has_bug(toy, gnaw_best_case(search)));
            gnaw_case_key(gnaw_best_case(search), width == 1 ? first : key);
            g_assert_cmpstr(width == 1 ? first : key, ==, first);
        }
    }
}

static void test_another_bug_is_kept_not_followed(void) {
    g_autoptr(GnawCase) kase = toy_case(0, 100, false, test_folder());
    g_autoptr(Toy) toy = toy_new();
    toy_plant(toy, 80);
    toy->other_bug = "op3";
    g_autoptr(GnawSearch) search = reduce(toy, kase);
    toy_expect_minimal(toy, gnaw_best_case(search));
    const GnawFinding *other = g_hash_table_lookup(search->others, "another");
    g_assert_nonnull(other);
    const GnawGraph *graph = ((const GnawCase *)other->subject)->graph;
    g_assert_cmpint(gnaw_graph_find(graph, "op3"), >=, graph->n_inputs);
}

static void test_a_bug_that_never_shows(void) {
    g_autoptr(GnawCase) kase = toy_case(0, 100, false, test_folder());
    g_autoptr(Toy) toy = toy_new();
    g_autoptr(GnawSearch) search = reduce(toy, kase);
    g_assert_false(search->confirmed);
    g_assert_cmpuint(gnaw_graph_count_ops(gnaw_best_case(search)->graph), ==, 100);
}

static void test_disk_limit(void) {
    enum { LIMIT = 30 * 8 };
    g_autoptr(GnawCase) kase = toy_case(0, 400, false, test_folder());
    g_autoptr(Toy) toy = toy_new();
    toy_plant(toy, 130);
    toy_plant(toy, 333);
    toy->result = toy_result(kase, "op333");
    g_autoptr(GnawSearch) search = reduce_with(
        (GnawSearchOptions){.oracle = &toy->base.oracle, .disk_limit = LIMIT, .cutting_only = true}, kase);
    toy_expect_minimal(toy, gnaw_best_case(search));
    g_assert_cmpuint(gnaw_store_size(kase->store), <=, LIMIT);
}

static GnawVerdict *passed_after(double seconds) {
    GnawVerdict *verdict = gnaw_verdict_new(GNAW_OK, NULL, NULL);
    verdict->seconds = seconds;
    return verdict;
}

/* Each op takes half a second to compile, which is slow enough for a healthy graph to seem to hang. */
static bool ask_slowly(GnawOracle *oracle, GnawQuery *queries, G_GNUC_UNUSED guint count,
                       G_GNUC_UNUSED GError **error) {
    double seconds = 0.5 * gnaw_graph_count_ops(((const GnawCase *)queries->subject)->graph);
    queries->verdict = seconds > queries->limit || toy_has_bug((Toy *)oracle, queries->subject)
                           ? gnaw_verdict_new(GNAW_HANG, "does not end", "still compiling")
                           : passed_after(seconds);
    return true;
}

static void test_a_hang_on_a_slow_machine(void) {
    g_autoptr(GnawCase) kase = toy_case(0, 300, false, test_folder());
    g_autoptr(Toy) toy = seeded_toy(1);
    g_autoptr(GnawJournal) journal = gnaw_journal_open(NULL, NULL);
    g_autoptr(GnawVerdict) verdict = gnaw_verdict_new(GNAW_HANG, "does not end", "still compiling");
    GnawSearchOptions options = {.type = &gnaw_graph_subject,
                                 .oracle = &toy->base.oracle,
                                 .journal = journal,
                                 .limit = 1800,
                                 .cutting_only = true};
    toy->base.oracle.ask = ask_slowly;
    toy_plant(toy, 250);
    g_autoptr(GnawSearch) search = gnaw_search_new(&options, kase, verdict);
    g_assert_true(gnaw_search_run(search, NULL));
    toy_expect_minimal(toy, gnaw_best_case(search));
}

/* Five more ops double the time, and the op named "first" counts as five. */
static bool ask_exponentially(G_GNUC_UNUSED GnawOracle *oracle, GnawQuery *queries, G_GNUC_UNUSED guint count,
                              G_GNUC_UNUSED GError **error) {
    const GnawGraph *graph = ((const GnawCase *)queries->subject)->graph;
    bool has_first = gnaw_graph_find(graph, "first") >= (int)graph->n_inputs;
    double seconds = exp2((gnaw_graph_count_ops(graph) + 4 * has_first) / 5.0);
    queries->verdict = seconds > queries->limit
                           ? gnaw_verdict_new(GNAW_HANG, "does not end", "still compiling")
                           : passed_after(seconds);
    return true;
}

static void test_a_hang_grows_back_to_its_loop_alone(void) {
    g_autoptr(json_t) json =
        test_json("{'format': 1, 'settings': {}, 'graph': {'outputs': [{'node': 'op39'}],"
                  "'inputs': [{'name': 'x', 'value': {'dtype': 'int64', 'shape': [1], 'fill': 1}}],"
                  "'ops': [{'name': 'first', 'target': 'toy.mul', 'args': [{'node': 'x'}]},"
                  "{'name': 'op0', 'target': 'toy.add', 'args': [{'node': 'first'}]}]}}");
    for (int i = 1; i < 40; i++)
        json_array_append_new(
            json_object_get(json_object_get(json, "graph"), "ops"),
            test_json("{'name': 'op%d', 'target': 'toy.add', 'args': [{'node': 'op%d'}]}", i, i - 1));
    json_t *value = test_json("{'dtype': 'int64', 'shape': [1]}"), *op;
    size_t index;
    json_array_foreach (json_object_get(json_object_get(json, "graph"), "ops"), index, op)
        json_object_set(op, "value", value);
    json_decref(value);
    g_autoptr(GnawCase) kase = gnaw_case_from_json(json, test_folder(), NULL);
    g_autoptr(Toy) toy = seeded_toy(1);
    g_autoptr(GnawJournal) journal = gnaw_journal_open(NULL, NULL);
    g_autoptr(GnawVerdict) verdict = gnaw_verdict_new(GNAW_HANG, "does not end", "still compiling");
    GnawSearchOptions options = {.type = &gnaw_graph_subject,
                                 .oracle = &toy->base.oracle,
                                 .journal = journal,
                                 .limit = 40,
                                 .cutting_only = true};
    toy->base.oracle.ask = ask_exponentially;
    g_autoptr(GnawSearch) search = gnaw_search_new(&options, kase, verdict);
    g_assert_true(gnaw_search_run(search, NULL));
    const GnawGraph *graph = gnaw_best_case(search)->graph;
    g_assert_cmpfloat(exp2(gnaw_graph_count_ops(graph) / 5.0), >, 3 * options.limit);
    g_assert_cmpint(gnaw_graph_find(graph, "first"), <, (int)graph->n_inputs);
}

/* The second search has another time limit, so its queries have other keys. */
static void test_a_search_ahead_spares_all_queries(void) {
    g_autoptr(GnawCase) kase = toy_case(1, 500, false, test_folder());
    g_autoptr(Toy) toy = seeded_toy(1);
    toy_plant(toy, 0);
    g_autoptr(GnawJournal) ahead = gnaw_journal_open(NULL, NULL);
    GnawSearchOptions options = {
        .type = &gnaw_graph_subject, .oracle = &toy->base.oracle, .journal = ahead, .limit = 30};
    g_autoptr(GnawSearch) first = gnaw_search_new(&options, kase, NULL);
    g_assert_true(gnaw_case_repeats_a_layer(kase) && gnaw_search_predict_failure(first));
    g_assert_true(gnaw_search_run(first, NULL));
    guint asked = g_hash_table_size(toy->answered);
    g_autoptr(GnawSearch) second =
        reduce_with((GnawSearchOptions){.oracle = options.oracle, .ahead = ahead, .ahead_limit = 30}, kase);
    toy_expect_minimal(toy, gnaw_best_case(second));
    g_assert_cmpuint(g_hash_table_size(toy->answered), ==, asked);
}

static void test_a_bug_in_a_repeated_op(void) {
    g_autoptr(GnawCase) kase = toy_case(1, 500, false, test_folder());
    g_autoptr(Toy) toy = seeded_toy(1);
    toy_plant(toy, 400);
    expect_culprits(toy, kase);
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/search/one-op", test_one_op);
    g_test_add_func("/search/connected-ops", test_connected_ops);
    g_test_add_func("/search/culprits-far-apart", test_culprits_far_apart);
    g_test_add_func("/search/in-place-ops", test_in_place_ops);
    g_test_add_func("/search/a-later-update-is-a-suspect", test_a_later_update_is_a_suspect);
    g_test_add_func("/search/no-single-op-can-go", test_no_single_op_can_go);
    g_test_add_func("/search/one-time-in-three", test_one_time_in_three);
    g_test_add_func("/search/order-of-answers", test_order_of_answers);
    g_test_add_func("/search/another-bug-is-kept-not-followed", test_another_bug_is_kept_not_followed);
    g_test_add_func("/search/a-bug-that-never-shows", test_a_bug_that_never_shows);
    g_test_add_func("/search/disk-limit", test_disk_limit);
    g_test_add_func("/search/a-hang-on-a-slow-machine", test_a_hang_on_a_slow_machine);
    g_test_add_func("/search/a-hang-grows-back-to-its-loop-alone", test_a_hang_grows_back_to_its_loop_alone);
    g_test_add_func("/search/a-search-ahead-spares-all-queries", test_a_search_ahead_spares_all_queries);
    g_test_add_func("/search/a-bug-in-a-repeated-op", test_a_bug_in_a_repeated_op);
    return g_test_run();
}
