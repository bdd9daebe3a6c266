/* What the passes over Python source propose. tests/python/test_lifting.py keeps the table of the source
 * true. */
#include "source/edit.h"
#include "support.h"

typedef struct {
    GnawCaseOracle base;
    json_t *table;
    GPtrArray *asked;
} Refuser;

static bool ask(GnawOracle *oracle, GnawQuery *queries, G_GNUC_UNUSED guint count,
                G_GNUC_UNUSED GError **error) {
    g_ptr_array_add(((Refuser *)oracle)->asked, gnaw_case_ref(queries->subject));
    queries->verdict = gnaw_verdict_new(GNAW_INVALID, NULL, "so that each variant of a move is tried");
    return true;
}

static json_t *describe(GnawOracle *oracle, G_GNUC_UNUSED const GnawCase *kase,
                        G_GNUC_UNUSED GError **error) {
    return json_incref(((Refuser *)oracle)->table);
}

static json_t *read_table(void) {
    json_t *table = gnaw_json_read(g_test_get_filename(G_TEST_DIST, "data", "source.json", NULL), NULL);
    g_assert_nonnull(table);
    return table;
}

static GPtrArray *list_candidates(const char *check) {
    g_autoptr(json_t) table = read_table();
    g_autoptr(json_t) json = test_json("{'format': 2, 'settings': {}, 'source': {'check': '%s', 'lines': "
                                       "[]}, 'graph': {'ops': [], 'outputs': [],"
                                       "'inputs': [{'name': 't', 'value': {'dtype': 'uint8', 'shape': [192], "
                                       "'data': '0123456789abcdef0123456789abcdef'}}]}}",
                                       check);
    json_array_append(json_object_get(json_object_get(json, "source"), "lines"),
                      json_object_get(table, "text"));
    g_autoptr(GnawCase) kase = gnaw_case_from_json(json, test_folder(), NULL);
    Refuser oracle = {{.oracle = {.ask = ask, .width = 1}, .describe_source = describe},
                      table,
                      g_ptr_array_new_with_free_func((GDestroyNotify)gnaw_case_unref)};
    g_autoptr(GnawJournal) journal = gnaw_journal_open(NULL, NULL);
    g_autoptr(GnawVerdict) failure = gnaw_verdict_new(GNAW_WRONG_RESULT, "differs", "");
    g_autoptr(GnawSearch) search = gnaw_search_new(
        &(GnawSearchOptions){.type = &gnaw_source_subject, .oracle = &oracle.base.oracle, .journal = journal},
        kase, failure);
    g_assert_false(gnaw_search_refine(search));
    return oracle.asked;
}

/* The first that has the one text and lacks the other. */
static const GnawCase *find(const GPtrArray *candidates, const char *with, const char *without) {
    for (guint i = 0; i < candidates->len; i++) {
        const GnawCase *kase = candidates->pdata[i];
        if (strstr(kase->source, with) && !strstr(kase->source, without))
            return kase;
    }
    return NULL;
}

static void test_each_pass_proposes_its_edit(void) {
    static const char *const edits[][2] = {
        {"import math\npass\n", "import os"},
        {"    y = x.sin()\n    return (y + 1, y)", "math"}, /* the import goes with its last use */
        {"    else:\n        y = x.cos()\n    return", "elif"},
        {"    if math.pi:\n        y = x.cos()\n    else:", "x.sin"},
        {"    else: pass\n", "elif"},
        {"\n    output = compile(", "no_grad"},
        {"y = (x)\n", "x.sin"},
        {"return ( y,)", "y + 1"},
        {"compile(helper, )(rows, view)", "dynamic"},
        {"def helper(x, ):", "as_strided"}, /* with its argument, and the variable of that */
        {"(rows, (torch.randn(40).as_strided((2, 3), (3, 1))))", "view ="},
        {"view = torch.randn(2, 3)\n", "as_strided"},
        {"copy_(torch.randn(2))", "0.12345"},
        {"(2, 3), torch.float32", "(16, 3)"},
    };
    g_autoptr(GPtrArray) candidates = list_candidates("results");
    for (size_t i = 0; i < G_N_ELEMENTS(edits); i++)
        if (!find(candidates, edits[i][0], edits[i][1]))
            g_test_fail_printf("no candidate has %s", edits[i][0]);
    const GnawCase *random =
        find(candidates, "    torch.manual_seed(0)\n    rows = torch.randn(16, 3)\n", "load(");
    g_assert_cmpuint(random->graph->n_inputs, ==, 0);
    g_assert_cmpuint(find(candidates, "load(", "import os")->graph->n_inputs, ==, 1);
    g_assert_null(find(candidates, "", "compile(helper"));
}

static void test_a_program_keeps_its_own_tensors(void) {
    g_autoptr(GPtrArray) candidates = list_candidates("program");
    g_assert_nonnull(find(candidates, "def helper", "no_grad"));
    g_assert_null(find(candidates, "torch.randn(16, 3)", "load("));
}

static void test_a_damaged_table_is_refused(void) {
    static const int changes[][2] = {{2, 9999}, {2, -1}, {3, -1}, {4, 9999}};
    for (size_t i = 0; i < G_N_ELEMENTS(changes); i++) {
        g_autoptr(json_t) table = read_table();
        json_array_set_new(json_array_get(json_object_get(table, "nodes"), 3), changes[i][0],
                           json_integer(changes[i][1]));
        g_assert_null(gnaw_source_table_new(table));
    }
    g_assert_null(gnaw_source_table_new(NULL));
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/source/edits", test_each_pass_proposes_its_edit);
    g_test_add_func("/source/program", test_a_program_keeps_its_own_tensors);
    g_test_add_func("/source/damaged", test_a_damaged_table_is_refused);
    return g_test_run();
}
