/* What run prints of --fix. */
#include "cli/reducing.h"
#include "fix/fix.h"
#include "print/print.h"

#include <math.h>
#include <stdio.h>

static void print_patch(const char *path) {
    g_autofree char *text = NULL;
    g_auto(GStrv) lines = g_strsplit(g_file_get_contents(path, &text, NULL, NULL) ? text : "", "\n", -1);
    for (char **line = lines; *line; line++) {
        g_autofree char *valid = g_strchomp(g_utf8_make_valid(*line, -1));
        gnaw_cli_print_line("", valid);
    }
}

static void print_speed(const json_t *workaround) {
    static const char *const ways[][2] = {
        {"workaround", "with it"}, {"compiled", "compiled as before"}, {"eager", "in eager mode"}};
    const json_t *share = json_object_get(workaround, "compiled_share");
    if (json_is_number(share))
        printf("%.0f%% of the ops are still compiled.\n", floor(100 * json_number_value(share)));
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(ways); i++) {
        const json_t *seconds = json_object_get(json_object_get(workaround, "step_seconds"), ways[i][0]);
        if (seconds)
            g_string_append_printf(text, "%s%.2f ms %s", text->len ? ", " : "",
                                   1000 * json_number_value(seconds), ways[i][1]);
    }
    if (text->len)
        printf("A step takes %s.\n", text->str);
    else
        puts("No step was timed: that takes a call through torch.compile which can be repeated.");
}

void gnaw_cli_print_workaround(const char *folder, const json_t *workaround) {
    putchar('\n');
    if (!gnaw_json_get_bool(workaround, "verified")) {
        gnaw_cli_print_line("There is no workaround: ", gnaw_json_get_string(workaround, "why"));
        putchar('\n');
        return;
    }
    g_autofree char *path = g_build_filename(folder, GNAW_PATCH_FILE, NULL);
    const char *within = gnaw_json_get_string(workaround, "folder");
    g_autofree char *quoted = g_shell_quote(path);
    print_patch(path);
    gnaw_cli_print_line("The program passes with this workaround, which ",
                        gnaw_json_get_string(workaround, "what"));
    print_speed(workaround);
    bool is_here = g_str_equal(within, ".");
    printf("To apply it: patch %s%s%s-p1 < %s\n\n", is_here ? "" : "-d ", is_here ? "" : within,
           is_here ? "" : " ", g_regex_match_simple("^[\\w./-]+$", path, G_REGEX_RAW, 0) ? path : quoted);
}
