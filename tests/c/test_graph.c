/* Verifying, saving and printing cases. */
#include "base/file.h"
#include "print/print.h"
#include "support.h"

#define X "{'name': 'x', 'value': {'dtype': 'float32', 'shape': [2], 'fill': 1}}"
#define CASE(settings, inputs, ops, rest)                                                                    \
    "{'format': 1, 'settings': {" settings "}, 'graph': {'inputs': [" inputs "], 'ops': [" ops "], " rest "}}"
#define WITH_OP(op) CASE("", X, "{'name': 'y', " op "}", "'outputs': [{'node': 'y'}]")
#define WITH_ARG(arg) WITH_OP("'target': 'f', 'args': [" arg "]")
#define WITH_VALUE(value)                                                                                    \
    CASE("", "{'name': 'x', 'value': {'dtype': 'float32', " value "}}", "", "'outputs': []")
#define WITH_SETTING(setting) CASE(setting, X, "", "'outputs': []")

static GnawCase *sound_case(json_t *stolen, const char *store) {
    g_autoptr(json_t) json = stolen;
    g_autoptr(GError) error = NULL;
    GnawCase *kase = gnaw_case_from_json(json, store, &error);
    g_assert_no_error(error);
    return kase;
}

static void expect_refusal(json_t *stolen, const char *message) {
    g_autoptr(json_t) json = stolen;
    GError *error = NULL;
    g_assert_null(gnaw_case_from_json(json, NULL, &error));
    test_expect_bad_input(&error, message);
}

static void unsound_cases_are_refused(void) {
    static const char *const faults[][2] = {
        {"[]", "not a gnaw case"},
        {"{'format': 4}", "upgrade gnaw"},
        {"{'format': 1, 'settings': {}}", "needs the arrays"},
        {WITH_SETTING("'colour': 1"), "unknown setting \"colour\""},
        {WITH_SETTING("'threads': 0"), "\"threads\" cannot be 0"},
        {WITH_SETTING("'options': {'a': {'node': 'x'}}"), "\"options\" cannot be"},
        {CASE("", X ", " X, "", "'outputs': []"), "node x: an earlier node has the same name"},
        {CASE("", X, "", "'outputs': [{'node': 'z'}]"), "outputs: it uses z"},
        {CASE("", X, "",
              "'outputs': [], 'subgraphs': {'body': {'inputs': [], 'ops': [], 'outputs': [{'node': 'x'}]}}"),
         "subgraph body: outputs: it uses x"},
        {WITH_ARG("[{'tuple': [{'node': 'y'}]}]"), "node y: it uses y, which no earlier node defines"},
        {WITH_ARG("{'graph': 'body'}"), "there is no subgraph body"},
        {WITH_ARG("{'slice': [1, 2]}"), "is not an argument"},
        {WITH_OP("'target': '.sin'"), "needs an argument"},
        {WITH_VALUE("'shape': [2]"), "input x has no \"data\""},
        {WITH_VALUE("'shape': [2], 'stride': [1, 1], 'fill': 0"), "one entry for each axis"},
        {WITH_VALUE("'shape': [-1], 'fill': 0"), "do not fit"},
        {WITH_VALUE("'shape': [2], 'offset': 1, 'bytes': 8, 'fill': 0"), "do not fit"},
        {WITH_VALUE("'shape': [4294967296, 4294967296], 'fill': 0"), "do not fit"},
        {WITH_VALUE("'shape': [2], 'data': '../../case.json'"), "is not a hash"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(faults); i++)
        expect_refusal(test_json("%s", faults[i][0]), faults[i][1]);
}

static void code_is_no_name(void) {
    static const char *const faults[][2] = {
        {CASE("", "{'name': 'x=f()', 'value': {'scalar': 1}}", "", "'outputs': []"),
         "no name that is an identifier"},
        {CASE("", X, "", "'outputs': [], 'subgraphs': {'a():pass': {}}"), "is not an identifier"},
        {WITH_OP("'target': 'f();g'"), "not the name of a function"},
        {WITH_OP("'target': 'f', 'kwargs': {'a=f(),b': 1}"), "is not an identifier"},
        {WITH_ARG("{'object': 'f()'}"), "is not an argument"},
        {WITH_ARG("{'dtype': 'int8,f()'}"), "is not an argument"},
        {WITH_ARG("{'int': '1\\n'}"), "is not an argument"},
        {WITH_ARG("{'float': 'f()'}"), "is not an argument"},
        {WITH_SETTING("'imports': ['os; f()']"), "\"imports\" cannot be"},
        {WITH_SETTING("'config': {'f().a': 1}"), "\"config\" cannot be"},
        {WITH_SETTING("'backend': 'os:f()'"), "\"backend\" cannot be"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(faults); i++)
        expect_refusal(test_json("%s", faults[i][0]), faults[i][1]);
}

static void limits_are_kept(void) {
    g_autoptr(GString) ones = g_string_new("1");
    for (int axis = 1; axis < GNAW_MAX_RANK; axis++)
        g_string_append(ones, ", 1");
    gnaw_case_unref(sound_case(test_json(WITH_VALUE("'shape': [%s], 'fill': 0"), ones->str), NULL));
    expect_refusal(test_json(WITH_VALUE("'shape': [%s, 1], 'fill': 0"), ones->str),
                   "65 axes are over the limit of 64");
    json_t *json = test_json(WITH_SETTING(""));
    for (int i = 0; i < GNAW_MAX_NODES; i++)
        json_array_append(json_object_get(json_object_get(json, "graph"), "ops"), json_null());
    expect_refusal(json, "2000001 nodes are over the limit");
}

static void operands_are_indexed(void) {
    g_autoptr(GnawCase) kase = sound_case(
        test_json(CASE(
            "", X,
            "{'name': 'y', 'target': 'f'}, {'name': 'z', 'target': 'g', 'args': [[{'node': 'y'}, 'x']],"
            "'kwargs': {'k': {'dict': {'node': {'node': 'x'}, 'b': {'slice': [null, {'node': 'y'}, 1]}}}}}",
            "'outputs': []")),
        NULL);
    const GnawNode *z = &kase->graph->nodes[gnaw_graph_find(kase->graph, "z")];
    g_assert_cmpmem(z->operands, z->n_operands * sizeof(guint), ((guint[]){1, 0, 1}), 3 * sizeof(guint));
}

/* A case whose one op comes from the second of two origins. */
static GnawCase *stored_case(const char *store, const char bytes[4], char hash[GNAW_HASH_SIZE]) {
    g_assert_true(gnaw_store_put(store, bytes, 4, hash, NULL));
    return sound_case(
        test_json(
            "{'format': 1, 'settings': {'grad': true}, 'origins': [{'name': 'a'}, {'name': 'b'}], 'graph': {"
            "'inputs': [{'name': 'x', 'value': {'dtype': 'uint8', 'shape': [3], 'offset': 1, 'data': '%s'}}],"
            "'ops': [{'name': 'y', 'target': 'f', 'args': [0.1, {'graph': 'body'}], 'origin': 1}], "
            "'outputs': [],"
            "'subgraphs': {'body': {'inputs': [], 'ops': [], 'outputs': [1], 'bare_output': true}}}}",
            hash),
        store);
}

static void a_folder_holds_the_whole_case(void) {
    const char *store = test_folder();
    g_autofree char *folder = g_build_filename(test_folder(), "ma casé", NULL);
    char hash[GNAW_HASH_SIZE], key[GNAW_HASH_SIZE], loaded_key[GNAW_HASH_SIZE];
    g_autoptr(GnawCase) first = stored_case(store, "1234", hash);
    g_autoptr(GnawCase) second = stored_case(store, "abcd", hash);
    g_assert_true(gnaw_case_save(first, folder, false, NULL) && gnaw_case_save(second, folder, true, NULL));
    gnaw_file_remove_tree(store);

    g_autoptr(GnawCase) loaded = gnaw_case_load(folder, NULL);
    gnaw_case_key(second, key);
    gnaw_case_key(loaded, loaded_key);
    g_assert_cmpstr(key, ==, loaded_key);
    g_assert_cmpuint(gnaw_store_size(loaded->store), ==, 4);
    g_assert_cmpuint(gnaw_arg_count(loaded->plain_origins), ==, 1);
    g_assert_cmpstr(loaded->graph->nodes[1].origin->name, ==, "b");
    GnawTensor tensor;
    g_autoptr(GBytes) bytes = gnaw_case_map_input(loaded, &loaded->graph->nodes[0], &tensor, NULL);
    g_assert_cmpmem(tensor.data, 3, "bcd", 3);
}

static void a_damaged_folder_names_the_damage(void) {
    const char *folder = test_folder();
    char hash[GNAW_HASH_SIZE];
    g_autoptr(GnawCase) kase = stored_case(test_folder(), "1234", hash);
    g_autofree char *tensor = g_build_filename(folder, "tensors", hash, NULL);
    g_autofree char *text = g_build_filename(folder, "case.json", NULL);
    GError *error = NULL;
    g_assert_true(gnaw_case_save(kase, folder, false, NULL) && gnaw_file_write_text(tensor, "1235", NULL));
    g_assert_null(gnaw_case_load(folder, &error));
    test_expect_bad_input(&error, "is corrupt");
    gnaw_file_remove_tree(tensor);
    g_assert_null(gnaw_case_load(folder, &error));
    test_expect_bad_input(&error, "the tensor of input x: cannot read");
    g_assert_true(gnaw_file_write_text(text, "{\"format\": 1,\n", NULL));
    g_assert_null(gnaw_case_load(folder, &error));
    test_expect_bad_input(&error, "case.json: not valid JSON at line 2");
}

/* `expected` is written with ' for ". */
static void expect_source(json_t *stolen, GnawPrintFlags flags, const char *expected) {
    g_autoptr(GnawCase) kase = sound_case(stolen, NULL);
    g_autoptr(GnawPrinted) printed = gnaw_case_print(kase, flags);
    g_assert_cmpstr(g_strdelimit(printed->source, "\"", '\''), ==, expected);
}

static void ops_read_as_users_write_them(void) {
    static const char *const forms[][2] = {
        {"'target': 'operator.pow', 'args': [-2, {'node': 'x'}]", "(-2) ** x"},
        {"'target': 'operator.getitem', 'args': [{'node': 'x'}, {'tuple': [{'ellipsis': null}, {'slice': [1, "
         "null, 2]}, null]}]",
         "x[..., 1::2, None]"},
        {"'target': '.to', 'args': [{'node': 'x'}, {'device': 'cpu'}], 'kwargs': {'dtype': {'dtype': "
         "'int8'}}",
         "x.to(torch.device('cpu'), dtype=torch.int8)"},
        {"'target': 'getattr', 'args': [{'node': 'x'}, 'T']", "x.T"},
        {"'target': 'f', 'args': [1.0, -0.0, 1e-30, {'float': '-inf'}, {'tuple': [true]}]",
         "f(1.0, -0.0, 1e-30, -torch.inf, (True,))"},
        {"'target': 'f', 'kwargs': {'from': 1}", "f(**{'from': 1})"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(forms); i++) {
        g_autofree char *expected = g_strdup_printf("def model(x):\n    return %s\n", forms[i][1]);
        expect_source(test_json(WITH_OP("%s"), forms[i][0]), 0, expected);
    }
}

static void sizes_and_modes_are_printed(void) {
    expect_source(
        test_json(CASE(
            "",
            "{'name': 's0', 'value': {'scalar': 3, 'sym': 's0'}},"
            "{'name': 'l_x_', 'value': {'dtype': 'int8', 'shape': [2, 3], 'sym': [null, 's0'], 'fill': 0}}",
            "{'name': 'on', 'target': 'torch.amp.autocast_mode._enter_autocast', 'args': ['cpu']},"
            "{'name': 'iadd', 'target': 'operator.iadd', 'args': [{'node': 'l_x_'}, {'node': 's0'}]},"
            "{'name': 'off', 'target': 'torch.amp.autocast_mode._exit_autocast', 'args': [{'node': 'on'}]}",
            "'outputs': [{'node': 'iadd'}]")),
        GNAW_PRINT_TYPES,
        "def model(x: 'int8[2, s0=3]'):\n"
        "    s0 = x.size(1)\n"
        "    with torch.autocast('cpu'):\n"
        "        x += s0\n"
        "    return x\n");
}

static void text_stays_text(void) {
    expect_source(
        test_json(
            "{'format': 1, 'settings': {}, 'graph': {"
            "'inputs': [{'name': 'torch', 'value': {'dtype': 'int8', 'shape': [2], 'sym': ['\\'): f(\\''], "
            "'fill': 0}}],"
            "'ops': [{'name': 'lambda', 'target': 'getattr', 'args': [{'node': 'torch'}, '\\');f(\\n\\\\'], "
            "'origin': 0}],"
            "'outputs': [{'node': 'lambda'}]},"
            "'origins': [{'stack': [{'file': 'a\\nf()', 'line': 1}], 'modules': [{'path': 'b\\rf()'}]}]}"),
        GNAW_PRINT_TYPES | GNAW_PRINT_ORIGINS,
        "def model(torch_1: 'int8[\\'): f(\\'=2]'):\n"
        "    return getattr(torch_1, '\\');f(\\n\\\\')  # a f():1, in b f()\n");
}

static void a_key_covers_the_ranges(void) {
    char keys[2][GNAW_HASH_SIZE];
    for (int i = 0; i < 2; i++) {
        json_t *json = test_json(WITH_SETTING(""));
        json_object_set_new(json, "ranges", test_json("{'s0': [2, %d]}", 8 + i));
        g_autoptr(GnawCase) kase = sound_case(json, NULL);
        gnaw_case_key(kase, keys[i]);
    }
    g_assert_cmpstr(keys[0], !=, keys[1]);
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/verify/unsound", unsound_cases_are_refused);
    g_test_add_func("/verify/names", code_is_no_name);
    g_test_add_func("/verify/limits", limits_are_kept);
    g_test_add_func("/verify/operands", operands_are_indexed);
    g_test_add_func("/key/ranges", a_key_covers_the_ranges);
    g_test_add_func("/folder/whole", a_folder_holds_the_whole_case);
    g_test_add_func("/folder/damaged", a_damaged_folder_names_the_damage);
    g_test_add_func("/print/ops", ops_read_as_users_write_them);
    g_test_add_func("/print/sizes-and-modes", sizes_and_modes_are_printed);
    g_test_add_func("/print/text", text_stays_text);
    return g_test_run();
}
