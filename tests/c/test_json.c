/* Both readers of JSON: jansson, and the quicker one for cases. */
#include "support.h"

static void numbers_and_text_survive(void) {
    g_autoptr(json_t) json =
        test_json("\xef\xbb\xbf{'a': [-9223372036854775808, 9223372036854775807, -0.0, 5e-324, 1.0],\r\n"
                  " 'b\\n': ['\\ud83d\\ude00 é', null, true, {}]}");
    g_autofree char *text = gnaw_json_text(json);
    g_assert_cmpstr(g_strdelimit(text, "\"", '\''), ==,
                    "{'a':[-9223372036854775808,9223372036854775807,-0.0,4.9406564584124654e-324,1.0],"
                    "'b\\n':['😀 é',null,true,{}]}");
    g_autoptr(GnawArena) arena = gnaw_arena_new(NULL);
    g_autofree char *written = gnaw_json_text(json);
    g_autoptr(json_t) again = gnaw_arg_plain_json(gnaw_arg_parse(arena, written, strlen(written), NULL));
    g_assert_true(json_equal(json, again));
    g_autoptr(json_t) bare = test_json("7");
    g_assert_cmpint(json_integer_value(bare), ==, 7);
}

static void faults_are_placed(void) {
    static const char *const faults[][2] = {
        {"", "line 1, column 0"},
        {"[1,\n 2,]", "line 2, column 4"},
        {"{\"a\": [1", "premature EOF"},
        {"{} {}", "trailing garbage"},
        {"[NaN]", "line 1"},
        {"[9223372036854775808]", "out of range"},
        {"[1e999]", "out of range"},
        {"[\"\\u0000\"]", "holds a NUL"},
        {"{\"\xc0\x80\": 1}", "not UTF-8"},
    };
    g_autoptr(GnawArena) arena = gnaw_arena_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(faults); i++) {
        GError *error = NULL;
        g_assert_null(gnaw_arg_parse(arena, faults[i][0], strlen(faults[i][0]), &error));
        test_expect_bad_input(&error, faults[i][1]);
        g_assert_null(gnaw_json_parse(faults[i][0], strlen(faults[i][0]), &error));
        test_expect_bad_input(&error, i == 1 ? "not valid JSON at line 2" : "not valid JSON at line 1");
    }
}

static void limits_are_kept(void) {
    g_autoptr(GnawArena) arena = gnaw_arena_new(NULL);
    g_autofree char *opening = g_strnfill(GNAW_JSON_MAX_DEPTH, '[');
    g_autofree char *closing = g_strnfill(GNAW_JSON_MAX_DEPTH, ']');
    json_decref(test_json("%s1%s", opening, closing));
    g_autofree char *deeper = g_strconcat("[", opening, closing, "]", NULL);
    GError *error = NULL;
    g_assert_nonnull(gnaw_arg_parse(arena, deeper + 1, strlen(deeper) - 2, &error));
    g_assert_null(gnaw_arg_parse(arena, deeper, strlen(deeper), &error));
    test_expect_bad_input(&error, "column 129: nested deeper than the limit of 128 levels");
    g_assert_null(gnaw_json_parse(deeper, strlen(deeper), &error));
    test_expect_bad_input(&error, "nested deeper than the limit of 128 levels");
    g_assert_null(gnaw_json_parse("", GNAW_JSON_MAX_BYTES + 1, &error));
    test_expect_bad_input(&error, "over the limit of 536870912");
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/json/numbers-and-text-survive", numbers_and_text_survive);
    g_test_add_func("/json/faults-are-placed", faults_are_placed);
    g_test_add_func("/json/limits-are-kept", limits_are_kept);
    return g_test_run();
}
