#include "support.h"

#include "base/file.h"

static void remove_folder(gpointer path) {
    gnaw_file_remove_tree(path);
    g_free(path);
}

const char *test_folder(void) {
    char *path = g_dir_make_tmp("gnaw-test-XXXXXX", NULL);
    g_assert_nonnull(path);
    g_test_queue_destroy(remove_folder, path);
    return path;
}

json_t *test_json(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdelimit(g_strdup_vprintf(format, arguments), "'", '"');
    va_end(arguments);
    g_autoptr(GError) error = NULL;
    json_t *json = gnaw_json_parse(text, strlen(text), &error);
    g_assert_no_error(error);
    return json;
}

void test_expect_bad_input(GError **error, const char *part) {
    g_assert_error(*error, GNAW_ERROR, GNAW_ERROR_INPUT);
    if (!strstr((*error)->message, part))
        g_error("\"%s\" is not in \"%s\"", part, (*error)->message);
    g_clear_error(error);
}
