/* Each pass over graphs by itself, against an oracle that looks at the text of the case's repro. */
#include "support.h"

#include "harness/repro.h"
#include "reduce/passes/pass.h"

#define TENSOR(name, rest) "{'name': '" name "', 'value': {'dtype': 'float32', " rest "}}"
#define STORED(shape) TENSOR("x", "'shape': " shape ", 'data': 'HASH', 'bytes': 24")
#define OP(name, target, args) "{'name': '" name "', 'target': '" target "', 'args': [" args "]}"
#define NODE(name) "{'node': '" name "'}"
#define GRAPH(inputs, ops, outputs) "'inputs': [" inputs "], 'ops': [" ops "], 'outputs': [" outputs "]"
#define ONE_OP(input, args) GRAPH(input, OP("y", "f", NODE("x") args), NODE("y"))
#define ONES TENSOR("x", "'shape': [2], 'fill': 1")
#define BODY(ops, output) ", 'subgraphs': {'body': {" GRAPH("{'name': 'a'}", ops, NODE(output)) "}}"

/* Patterns are searched for in the repro, which has ' for ". */
typedef struct {
    const char *name;
    const GnawPass *pass;
    const char *settings, *graph;
    const char *bug;      /* it fails while this matches */
    const char *invalid;  /* unless NULL, eager mode refuses it while this matches */
    const char *expected; /* the result matches this, and the original does not */
} Example;

static const Example examples[] = {
    {"sizes/with-a-tied-argument", &gnaw_pass_sizes, "",
     ONE_OP(TENSOR("x", "'shape': [6, 40], 'fill': 1"), ", 40"), "ones\\(\\d+, ([2-9]|\\d\\d)\\)", NULL,
     "f\\(x, 2\\).*ones\\(2, 2\\)"},
    {"sizes/where-an-argument-is-not-tied", &gnaw_pass_sizes, "",
     ONE_OP(TENSOR("x", "'shape': [40], 'fill': 1"), ", 40"), "f", "x, (?!40)", "f\\(x, 40\\).*ones\\(1\\)"},
    {"sizes/from-the-other-end", &gnaw_pass_sizes, "",
     ONE_OP(TENSOR("x", "'shape': [12], 'data': 'LONG', 'bytes': 48"), ""), "12\\.5", NULL,
     "tensor\\(\\[[^,]*(, [^,]*){0,5}\\]\\)"},
    {"axes/with-a-dim", &gnaw_pass_axes, "", ONE_OP(TENSOR("x", "'shape': [1, 3, 2], 'fill': 1"), ", 2"), "f",
     "x, 2\\).*ones\\(3", "f\\(x, 1\\).*ones\\(3, 2\\)"},
    {"axes/with-a-permutation", &gnaw_pass_axes, "",
     ONE_OP(TENSOR("x", "'shape': [3, 1, 2], 'fill': 1"), ", [7, 8, 9]"), "f", "8.*ones\\(3, 2",
     "f\\(x, \\[7, 9\\]\\).*ones\\(3, 2\\)"},
    {"values/filled", &gnaw_pass_values, "", ONE_OP(STORED("[6]"), ""), "f", NULL, "torch.ones\\(6\\)"},
    {"values/zeroed", &gnaw_pass_values, "", ONE_OP(STORED("[6]"), ""), "3\\.125", NULL,
     "\\[0.0, 0.0, 3.125, 0.0, 0.0, 0.0\\]"},
    {"values/shortened", &gnaw_pass_values, "", ONE_OP(STORED("[6]"), ""), "3\\.1", NULL, " 3\\.1, "},
    {"layout/row-major", &gnaw_pass_layout, "", ONE_OP(STORED("[2, 3], 'stride': [1, 2]"), ""), "f", NULL,
     "\\[\\[1.5, 3.125, 5.5\\], \\[2.5"},
    {"layout/without-gaps", &gnaw_pass_layout, "", ONE_OP(STORED("[2, 2], 'stride': [1, 3]"), ""),
     "as_strided", NULL, "as_strided\\(\\(2, 2\\), \\(1, 2\\), 0\\)"},
    {"flags", &gnaw_pass_flags, "",
     ONE_OP(TENSOR("x", "'shape': [2], 'fill': 1, 'parameter': true, 'requires_grad': true, 'neg': true"),
            ""),
     "_neg_view", NULL, "_neg_view\\(\\).detach\\(\\)\n    with"},
    {"settings", &gnaw_pass_settings, "'threads': 3, 'mode': 'm', 'options': {'a': 1, 'b': 2}",
     ONE_OP(ONES, ""), "'b'", NULL, "import torch\n\n\ndef.*True, options={'b': 2}\\)"},
    {"symbols", &gnaw_pass_symbols, "",
     ONE_OP("{'name': 'n', 'value': {'scalar': 3, 'sym': 's0'}}," TENSOR(
                "x", "'shape': [3, 4], 'sym': ['s0', 's1'], 'fill': 1"),
            ", " NODE("n")),
     "dynamic=True", NULL, "f\\(x, 3\\).*mark_static\\(x, 0\\)"},
    {"arguments", &gnaw_pass_arguments, "", ONE_OP(ONES, ", 0.123456, 5, 6"), "x, 0\\.12", NULL,
     "f\\(x, 0.12\\)"},
    {"keywords", &gnaw_pass_keywords, "", ONE_OP(ONES, ", 3, {'tuple': [0, 0]}, true"), "f", NULL,
     "f\\(x, kernel_size=3, ceil_mode=True\\)"},
    {"outputs", &gnaw_pass_outputs, "",
     GRAPH(ONES, OP("y", "f", NODE("x")) "," OP("z", "g", NODE("x")), NODE("y") "," NODE("z")), "f\\(x", NULL,
     "model\\(x\\):\n    return f\\(x\\)\n\n"},
    {"bypass", &gnaw_pass_bypass, "",
     GRAPH(ONES, OP("y", "f", NODE("x")) "," OP("z", "g", NODE("y")) "," OP("w", "h", NODE("z")), NODE("w")),
     "= f\\(x", NULL, "y = f\\(x\\)\n    return h\\(y\\)"},
    {"inline", &gnaw_pass_inline, "",
     GRAPH(ONES,
           OP("y", "loop", "{'graph': 'body'}," NODE("x")) "," OP("z", "operator.getitem", NODE("y") ", 0"),
           NODE("z")) BODY(OP("b", "f", NODE("a")), "b"),
     "f\\(", NULL, "model\\(x\\):\n    return f\\(x\\)"},
    {"bodies", &gnaw_pass_bodies, "",
     GRAPH(ONES, OP("y", "loop", "{'graph': 'body'}," NODE("x")), NODE("y"))
         BODY(OP("b", "g", NODE("a")) "," OP("c", "f", NODE("b")), "c"),
     " f\\(", NULL, "body\\(a\\):\n    c = f\\(a\\)"},
};

typedef struct {
    GnawCaseOracle base;
    const Example *example;
} Oracle;

static char *print_repro(const GnawCase *kase) {
    g_autoptr(GnawVerdict) verdict = gnaw_verdict_new(GNAW_COMPILE_ERROR, "bug", "");
    g_autofree char *path = g_build_filename(kase->store, "repro.py", NULL);
    char *text = NULL;
    g_assert_true(
        gnaw_repro_write(&(GnawRepro){.kase = kase, .verdict = verdict, .folder = kase->store}, NULL));
    g_assert_true(g_file_get_contents(path, &text, NULL, NULL));
    return g_strdelimit(text, "\"", '\'');
}

static bool matches(const char *pattern, const char *text) {
    return pattern && g_regex_match_simple(pattern, text, G_REGEX_DOTALL, 0);
}

static bool ask(GnawOracle *oracle, GnawQuery *query, G_GNUC_UNUSED guint count,
                G_GNUC_UNUSED GError **error) {
    const Example *example = ((Oracle *)oracle)->example;
    g_autofree char *text = print_repro(query->subject);
    GnawVerdictKind kind = matches(example->invalid, text) ? GNAW_INVALID
                           : matches(example->bug, text)   ? GNAW_COMPILE_ERROR
                                                           : GNAW_OK;
    query->verdict = gnaw_verdict_new(kind, kind == GNAW_COMPILE_ERROR ? "bug" : NULL, "");
    return true;
}

/* Every op gives a tensor of one element, and takes the arguments of a pooling. */
static json_t *record(G_GNUC_UNUSED GnawOracle *oracle, const GnawCase *kase,
                      G_GNUC_UNUSED const json_t *wanted, G_GNUC_UNUSED GError **error) {
    json_t *values = json_array(), *signatures = json_array();
    for (guint i = 0; i < kase->graph->n_nodes; i++) {
        json_array_append_new(values, test_json("{'dtype': 'float32', 'shape': [1]}"));
        json_array_append_new(
            signatures, test_json("[['input'], ['kernel_size'], ['padding', 0], ['ceil_mode', false]]"));
    }
    return json_pack("{soso}", "values", values, "signatures", signatures);
}

static GnawCase *make_case(const Example *example) {
    static const float numbers[] = {1.5F, 2.5F, 3.125F, 4.5F,  5.5F,  6.5F,
                                    7.5F, 8.5F, 9.5F,   10.5F, 11.5F, 12.5F};
    const char *store = test_folder();
    g_autoptr(GString) graph = g_string_new(example->graph);
    for (size_t halves = 1; halves <= 2; halves++) {
        char hash[GNAW_HASH_SIZE];
        g_assert_true(gnaw_store_put(store, numbers, halves * sizeof numbers / 2, hash, NULL));
        g_string_replace(graph, halves == 1 ? "HASH" : "LONG", hash, 0);
    }
    g_autoptr(json_t) json =
        test_json("{'format': 1, 'settings': {%s}, 'graph': {%s}}", example->settings, graph->str);
    g_autoptr(GError) error = NULL;
    GnawCase *kase = gnaw_case_from_json(json, store, &error);
    g_assert_no_error(error);
    return kase;
}

static void test_example(gconstpointer data) {
    const Example *example = data;
    g_autoptr(GnawCase) kase = make_case(example);
    g_autoptr(GnawJournal) journal = gnaw_journal_open(NULL, NULL);
    GnawSubjectType type = gnaw_graph_subject;
    type.cutting = (const GnawPass *const[]){NULL};
    type.shrinking = (const GnawPass *const[]){example->pass, NULL};
    Oracle oracle = {{.oracle = {.ask = ask, .width = 1, .steady = true}, .record = record}, example};
    g_autoptr(GnawSearch) search = gnaw_search_new(
        &(GnawSearchOptions){.type = &type, .oracle = &oracle.base.oracle, .journal = journal}, kase, NULL);
    g_assert_true(gnaw_search_find_failure(search, 1, NULL) && gnaw_verdict_is_failure(search->best.verdict));
    gnaw_search_refine(search);
    g_assert_no_error(search->error);
    g_autofree char *before = print_repro(kase);
    g_autofree char *after = print_repro(search->best.subject);
    if (matches(example->expected, before) || !matches(example->expected, after))
        g_test_fail_printf("%s is not new in\n%s", example->expected, after);
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(examples); i++) {
        g_autofree char *name = g_strconcat("/passes/", examples[i].name, NULL);
        g_test_add_data_func(name, &examples[i], test_example);
    }
    return g_test_run();
}
