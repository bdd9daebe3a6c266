/* Telling bugs apart, grouping them, and the changes that might avoid one. */
#include "support.h"
#include "toy.h"

#include "base/file.h"
#include "fix/fix.h"
#include "reduce/cause.h"
#include "triage/groups.h"

/* A chain of ops with these targets, each on its own line of `file`, in the function "inner". */
static GnawCase *new_chain(const char *targets, const char *file) {
    g_auto(GStrv) names = g_strsplit(targets, " ", -1);
    json_t *ops = json_array(), *origins = json_array();
    guint count = 0;
    for (; names[count]; count++) {
        json_array_append_new(ops, test_json("{'name': 'v%u', 'target': 'torch.%s', 'origin': %u, 'args': "
                                             "[{'node': 'v%u'}]}",
                                             count + 1, names[count], count, count));
        json_array_append_new(origins, test_json("{'stack': [{'file': '%s', 'line': 1, 'function': 'outer'}, "
                                                 "{'file': '%s', 'line': %u, 'function': 'inner'}]}",
                                                 file, file, count + 10));
    }
    g_autoptr(GnawCase) toy = toy_case(1, 1, false, test_folder());
    g_autoptr(json_t) json = test_json("{'format': 1, 'settings': {}, 'graph': {'inputs': [{'name': 'v0'}], "
                                       "'outputs': [{'node': 'v%u'}]}}",
                                       count);
    json_t *graph = json_object_get(json, "graph");
    json_object_set_new(json_array_get(json_object_get(graph, "inputs"), 0), "value",
                        gnaw_value_json(toy->graph->nodes[0].value));
    json_object_set_new(graph, "ops", ops);
    json_object_set_new(json, "origins", origins);
    g_autoptr(GError) error = NULL;
    GnawCase *kase = gnaw_case_from_json(json, toy->store, &error);
    g_assert_no_error(error);
    return kase;
}

typedef struct {
    const char *targets, *kind, *cures; /* the last are the members of a JSON object */
} Bug;

#define WRONG "wrong-result"
#define RAISES "compile-error"
#define CURE "'torch._inductor.config.cure': false"
#define OTHER "'torch._inductor.config.other': 1"

static char *save_reduction(const char *output, const char *name, Bug bug) {
    char *folder = g_build_filename(output, GNAW_TRIAGE_REDUCTIONS, name, NULL);
    g_autofree char *case_folder = g_build_filename(folder, "case", NULL);
    g_autofree char *path = g_build_filename(folder, "result.json", NULL);
    g_autoptr(GnawCase) kase = new_chain(bug.targets, "m.py");
    g_autoptr(json_t) result = test_json(
        "{'confirmed': true, 'backend': 'inductor', 'ops_after': %u, 'explanation': {'workarounds': {%s}}, "
        "'failure': {'kind': '%s', 'signature': 'planted', 'message': '<planted>'}}",
        gnaw_case_size(kase), bug.cures, bug.kind);
    g_assert_true(gnaw_file_make_folder(folder, NULL) && gnaw_case_save(kase, case_folder, false, NULL) &&
                  gnaw_json_write(path, result, NULL));
    return folder;
}

static GnawCause *new_cause(Bug bug) {
    g_autofree char *folder = save_reduction(test_folder(), "one", bug);
    return gnaw_cause_load(folder, NULL);
}

static void test_reductions_are_one_bug_by_their_ops_and_cures(void) {
    static const struct {
        Bug a, b;
        bool is_same;
    } pairs[] = {
        {{"mul sum", WRONG, ""}, {"sum mul_", WRONG, ""}, true},
        {{"mul", WRONG, CURE}, {"mul", WRONG, CURE "," OTHER}, true},
        {{"mul", WRONG, CURE}, {"mul sum", WRONG, CURE}, true},
        {{"mul", RAISES, CURE}, {"sum", RAISES, CURE}, true},
        {{"mul", WRONG, CURE}, {"mul", WRONG, OTHER}, false},
        {{"mul", WRONG, CURE}, {"mul", WRONG, ""}, false},
        {{"mul", WRONG, CURE}, {"sum", WRONG, CURE}, false},
        {{"mul", WRONG, ""}, {"mul sum", WRONG, ""}, false},
        {{"mul", RAISES, ""}, {"sum", RAISES, ""}, false},
        {{"mul", RAISES, CURE}, {"mul", WRONG, CURE}, false},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++) {
        g_autoptr(GnawCause) a = new_cause(pairs[i].a);
        g_autoptr(GnawCause) b = new_cause(pairs[i].b);
        g_assert_cmpint(gnaw_cause_is_same(a, b), ==, pairs[i].is_same);
        g_assert_cmpint(gnaw_cause_is_same(b, a), ==, pairs[i].is_same);
    }
}

static bool has_op(const GnawCase *kase, const char *target) {
    gnaw_foreach_op (op, kase->graph)
        if (g_str_equal(op->target, target))
            return true;
    return false;
}

/* mul with sum is wrong, and so are erf and a tanh that is joined to a sum, unless they are cured. Nothing
 * cures lgamma. */
static bool ask(G_GNUC_UNUSED GnawOracle *oracle, GnawQuery *queries, G_GNUC_UNUSED guint count,
                G_GNUC_UNUSED GError **error) {
    const GnawCase *kase = queries->subject;
    bool is_cured = gnaw_arg_get(&kase->settings.config, "torch._inductor.config.cure");
    bool is_joined = has_op(kase, "torch.tanh") && has_op(kase, "torch.sum") && kase->graph->n_inputs == 1;
    bool fails = has_op(kase, "torch.lgamma") ||
                 (!is_cured && (is_joined || has_op(kase, "torch.erf") ||
                                (has_op(kase, "torch.mul") && has_op(kase, "torch.sum"))));
    queries->verdict = fails ? gnaw_verdict_new(GNAW_WRONG_RESULT, "planted", "planted")
                             : gnaw_verdict_new(GNAW_OK, NULL, NULL);
    return true;
}

static void test_a_known_bug_explains_only_its_own_failures(void) {
    static const struct {
        Bug known;
        const char *graph;
        bool explains;
    } trials[] = {
        {{"mul sum", WRONG, CURE}, "cos mul relu sum", true},
        {{"mul sum", WRONG, CURE}, "mul sum lgamma", false}, /* a second bug is in the rest */
        {{"cos", WRONG, ""}, "cos erf", false},              /* its op is innocent here */
        {{"cos erf", WRONG, CURE}, "cos erf", false},        /* only one of its ops is needed */
        {{"lgamma", WRONG, CURE}, "cos lgamma", false},      /* its cure does not hold */
        {{"erf", RAISES, CURE}, "erf", false},
        {{"tanh sum", WRONG, CURE}, "cos tanh relu sum", true},
        {{"tanh sum", WRONG, ""}, "cos tanh relu sum", false}, /* it may be a bug of relu */
    };
    g_autoptr(Toy) toy = toy_new();
    toy->base.oracle.ask = ask;
    for (size_t i = 0; i < G_N_ELEMENTS(trials); i++) {
        g_autoptr(GnawCause) cause = new_cause(trials[i].known);
        g_autoptr(GnawCase) kase = new_chain(trials[i].graph, "m.py");
        g_autoptr(GnawJournal) journal = gnaw_journal_open(NULL, NULL);
        g_autoptr(GnawVerdict) verdict = gnaw_verdict_new(GNAW_WRONG_RESULT, "planted", "planted");
        GnawSearchOptions options = {&gnaw_graph_subject, &toy->base.oracle, journal, .limit = 1};
        g_autoptr(GnawSearch) search = gnaw_search_new(&options, kase, verdict);
        g_assert_cmpint(gnaw_cause_explains(cause, search), ==, trials[i].explains);
    }
}

static bool add(GnawGroups *groups, const char *input, const char *status, const char *reduction) {
    g_autoptr(json_t) outcome =
        test_json("{'input': '%s', 'path': '/%s', 'status': '%s'}", input, input, status);
    json_object_set_new(outcome, "reduction", json_string(reduction));
    return gnaw_groups_add(groups, outcome, NULL);
}

static void test_groups_do_not_join_by_a_chain_and_follow_changed_inputs(void) {
    const char *output = test_folder();
    g_free(save_reduction(output, "a", (Bug){"mul sum", WRONG, CURE}));
    g_free(save_reduction(output, "b", (Bug){"mul", WRONG, CURE}));
    g_free(save_reduction(output, "c", (Bug){"mul erf", WRONG, CURE}));
    GnawGroups *groups = gnaw_groups_new(output);
    g_assert_true(add(groups, "a", "reduced", "a") && add(groups, "b", "reduced", "b") &&
                  add(groups, "c", "reduced", "c") && add(groups, "<d>", "duplicate", "c") &&
                  add(groups, "a", "passed", NULL));
    g_assert_false(add(groups, "e", "reduced", "gone") || add(groups, "f", "duplicate", "gone"));
    g_autoptr(json_t) json = gnaw_groups_json(groups);
    g_autoptr(json_t) members = test_json("['c', '<d>']");
    const json_t *listed = json_object_get(json, "groups");
    g_assert_cmpuint(json_array_size(listed), ==, 2);
    g_assert_true(json_equal(json_object_get(json_array_get(listed, 0), "inputs"), members));
    g_assert_cmpstr(gnaw_json_get_string(json_array_get(listed, 1), "repro"), ==, "reductions/b/repro.py");
    g_autofree char *page = gnaw_triage_page(json, output);
    g_assert_true(strstr(page, "&lt;d&gt;") && !strstr(page, "<planted>"));
    gnaw_groups_free(groups);
}

static char *list_changes(const char *file, const char *backend) {
    g_autofree char *path = g_build_filename(test_folder(), file, NULL);
    g_autofree char *parent = g_path_get_dirname(path);
    g_assert_true(gnaw_file_make_folder(parent, NULL) && gnaw_file_write_text(path, "", NULL));
    g_autoptr(GnawCase) kase = new_chain("mul sum", path);
    g_autoptr(json_t) result = test_json("{'backend': '%s', 'versions': {'torch': '2'}, 'failure': "
                                         "{'kind': 'crash', 'signature': 'a\\nimport os'}}",
                                         backend);
    g_autoptr(json_t) settings = test_json("{" CURE "}");
    g_autoptr(json_t) code = test_json("{'functions': [{'file': '%s', 'function': 'outer'}]}", path);
    g_autoptr(json_t) changes =
        gnaw_fix_list_changes(&(GnawFixFacts){kase, result, settings, code, "train.py"});
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(changes); i++) {
        const json_t *edit = json_array_get(json_object_get(json_array_get(changes, i), "edits"), 0);
        g_assert_null(strchr(gnaw_json_get_string(edit, "comment"), '\n'));
        g_string_append_printf(text, "%s:%jd ", gnaw_json_get_string(edit, "kind"),
                               (intmax_t)gnaw_json_get_int(edit, "line"));
    }
    return g_string_free(text, FALSE);
}

static void test_changes_go_from_the_least_and_spare_libraries(void) {
    g_autofree char *own = list_changes("m.py", "inductor");
    g_autofree char *library = list_changes("site-packages/m.py", "inductor");
    g_autofree char *exported = list_changes("m.py", "aoti");
    g_assert_cmpstr(own, ==, "setting:0 eager:11 eager:10 break:11 disable:11 keyword:0 ");
    g_assert_cmpstr(library, ==, "setting:0 disable-in-library:11 keyword:0 ");
    g_assert_cmpstr(exported, ==, "setting:0 ");
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/causes/same", test_reductions_are_one_bug_by_their_ops_and_cures);
    g_test_add_func("/causes/explains", test_a_known_bug_explains_only_its_own_failures);
    g_test_add_func("/causes/groups", test_groups_do_not_join_by_a_chain_and_follow_changed_inputs);
    g_test_add_func("/causes/changes", test_changes_go_from_the_least_and_spare_libraries);
    return g_test_run();
}
