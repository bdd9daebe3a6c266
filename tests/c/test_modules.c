/* Cases of StableHLO's ops: their text, and reducing within a loop. And the lowering of composites. */
#include "support.h"

#include "reduce/subject.h"

#define COUNT "'value': {'dtype': 'int32', 'shape': []}"
#define ROW "'value': {'dtype': 'float32', 'shape': [2], 'sym': ['n']}"
#define INPUTS "'inputs': [{'name': 'i', " COUNT "}, {'name': 'x', " ROW "}, {'name': 'limit', " COUNT "}]"
#define OP(name, target, operands, value)                                                                    \
    "{'name': '" name "', 'target': 'stablehlo." target "', 'args': [[" operands "], []], " value "}"
#define NODE(name) "{'node': '" name "'}"

static const char condition[] = "{" INPUTS ", 'outputs': [" NODE("less") "], 'ops': [" OP(
    "less", "compare", NODE("i") "," NODE("limit"), "'value': {'dtype': 'bool', 'shape': []}") "]}";
static const char *const body[] = {OP("a", "sine", NODE("x"), ROW),
                                   OP("b", "tanh", NODE("a"), ROW),
                                   OP("next", "add", NODE("i") "," NODE("i"), COUNT),
                                   OP("c", "cosine", NODE("b"), ROW),
                                   OP("d", "multiply", NODE("c") "," NODE("a"), ROW),
                                   NULL};

static GnawCase *new_loop(void) {
    g_autofree char *ops = g_strjoinv(",", (char **)body);
    g_autoptr(json_t) json =
        test_json("{'format': 3, 'settings': {}, 'module': {}, 'origins': [{'name': 'f/\\u0022while', "
                  "'stack': [{'file': 'm.py', 'line': 7}]}],"
                  "'graph': {'inputs': [{'name': 'n', 'value': {'dtype': 'int32', 'shape': [], 'fill': 1}},"
                  "{'name': 'row', 'value': {'dtype': 'float32', 'shape': [2], 'sym': ['n'], 'fill': 1}}],"
                  "'ops': [{'name': 'loop', 'target': 'stablehlo.while', 'origin': 0, 'value': {'items': "
                  "[{'dtype': 'int32', 'shape': []},"
                  "{'dtype': 'float32', 'shape': [2], 'sym': ['n']}]},"
                  "'args': [{'graph': 'condition'}, {'graph': 'body'}, [{'node': 'n'}, {'node': 'row'}], "
                  "[{'node': 'n'}]]}],"
                  "'outputs': [{'node': 'loop'}], 'subgraphs': {'condition': %s,"
                  "'body': {" INPUTS ", 'ops': [%s], 'outputs': [{'node': 'next'}, {'node': 'd'}]}}}}",
                  condition, ops);
    g_autoptr(GError) error = NULL;
    GnawCase *kase = gnaw_case_from_json(json, test_folder(), &error);
    g_assert_no_error(error);
    return kase;
}

static bool ask(G_GNUC_UNUSED GnawOracle *oracle, GnawQuery *queries, G_GNUC_UNUSED guint count,
                G_GNUC_UNUSED GError **error) {
    g_autofree char *text = gnaw_module_text(queries->subject);
    bool fails = strstr(text, "while") && strstr(text, "tanh");
    queries->verdict =
        gnaw_verdict_new(fails ? GNAW_CRASH : GNAW_OK, fails ? "planted" : NULL, fails ? "planted" : NULL);
    return true;
}

static json_t *record(G_GNUC_UNUSED GnawOracle *oracle, const GnawCase *kase,
                      G_GNUC_UNUSED const json_t *wanted, G_GNUC_UNUSED GError **error) {
    json_t *values = json_array();
    for (guint i = 0; i < kase->graph->n_nodes; i++)
        json_array_append_new(values, gnaw_value_json(kase->graph->nodes[i].value));
    return json_pack("{so}", "values", values);
}

static json_t *open_calls(G_GNUC_UNUSED GnawOracle *oracle, G_GNUC_UNUSED const GnawCase *kase,
                          G_GNUC_UNUSED GError **error) {
    return json_pack("{ss}", "invalid", "it has no calls");
}

static void test_a_loop_keeps_only_its_counter_and_the_culprit(void) {
    g_autoptr(GnawCase) kase = new_loop();
    g_autoptr(GnawJournal) journal = gnaw_journal_open(NULL, NULL);
    g_autoptr(GnawVerdict) verdict = gnaw_verdict_new(GNAW_CRASH, "planted", "planted");
    GnawCaseOracle oracle = {{.ask = ask, .width = 1}, record, .decompose = open_calls};
    GnawSearchOptions options = {&gnaw_module_subject, &oracle.oracle, journal, .limit = 60};
    g_autoptr(GnawSearch) search = gnaw_search_new(&options, kase, verdict);
    g_assert_true(gnaw_search_run(search, NULL));
    g_autofree char *text = gnaw_module_text(gnaw_best_case(search));
    g_assert_cmpstr(
        text, ==,
        "#loc1 = loc(\"m.py\":7:0)\n"
        "#loc2 = loc(\"f/\\22while\"(#loc1))\n"
        "module attributes {} {\n"
        "  func.func @main(%0: tensor<i32>, %1: tensor<?xf32>) -> (tensor<i32>, tensor<?xf32>) {\n"
        "    %2:2 = \"stablehlo.while\"(%0, %1) ({\n"
        "    ^bb0(%3: tensor<i32>, %4: tensor<?xf32>):\n"
        "      %5 = \"stablehlo.compare\"(%3, %0) : (tensor<i32>, tensor<i32>) -> (tensor<i1>)\n"
        "      \"stablehlo.return\"(%5) : (tensor<i1>) -> ()\n"
        "    }, {\n"
        "    ^bb0(%6: tensor<i32>, %7: tensor<?xf32>):\n"
        "      %8 = \"stablehlo.tanh\"(%7) : (tensor<?xf32>) -> (tensor<?xf32>)\n"
        "      %9 = \"stablehlo.add\"(%6, %6) : (tensor<i32>, tensor<i32>) -> (tensor<i32>)\n"
        "      \"stablehlo.return\"(%9, %8) : (tensor<i32>, tensor<?xf32>) -> ()\n"
        "    }) : (tensor<i32>, tensor<?xf32>) -> (tensor<i32>, tensor<?xf32>) loc(#loc2)\n"
        "    \"func.return\"(%2#0, %2#1) : (tensor<i32>, tensor<?xf32>) -> ()\n"
        "  }\n"
        "}\n");
}

static void test_like_composites_share_a_function_and_random_ops_a_state(void) {
    g_autoptr(json_t) json = test_json(
        "{'format': 1, 'settings': {}, 'graph': {"
        "'inputs': [{'name': 'x', 'value': {'dtype': 'float32', 'shape': [2], 'sym': ['n'], 'fill': 0}}], "
        "'ops': ["
        "{'name': 'a', 'target': 'torch.ops.aten.gelu.default', 'kwargs': {'self': {'node': 'x'}}, " ROW "},"
        "{'name': 'b', 'target': 'torch.ops.aten.gelu.default', 'kwargs': {'self': {'node': 'a'}}, " ROW "},"
        "{'name': 'c', 'target': 'torch.ops.aten.randn_like.default', 'kwargs': {'self': {'node': 'b'}}, " ROW
        "}],"
        "'outputs': [{'node': 'c'}]}}");
    g_autoptr(GnawCase) kase = gnaw_case_from_json(json, test_folder(), NULL);
    g_autoptr(GError) error = NULL;
    GnawHloOptions options = {.composites = true};
    g_assert_null(gnaw_hlo_lower(kase, &options, &error));
    test_expect_bad_input(&error, "it draws random numbers");
    options.may_draw = true;
    g_autofree char *text = gnaw_hlo_lower(kase, &options, &error);
    g_auto(GStrv) parts = g_strsplit(text, "aten.gelu.impl_0", -1);
    g_assert_cmpuint(g_strv_length(parts), ==, 4);
    g_assert_true(options.has_drawn && strstr(text, "tensor<i64>) -> (tensor<?xf32>, tensor<i64>)"));
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/modules/loop", test_a_loop_keeps_only_its_counter_and_the_culprit);
    g_test_add_func("/modules/composites", test_like_composites_share_a_function_and_random_ops_a_state);
    return g_test_run();
}
