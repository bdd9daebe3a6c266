/* triage.html. */
#include "report/facts.h"
#include "report/report.h"
#include "triage/groups.h"

enum { LONGEST_REPRO = 1 << 15, LONGEST_MESSAGE = 1000 };

static void append_link(GString *page, const char *path, const char *text) {
    g_autofree char *escaped = g_uri_escape_string(path, "/", FALSE);
    g_string_append_printf(page, "<a href=\"./%s\">%s</a> ", escaped, text);
}

static void append_message(GString *page, const char *message) {
    g_autofree char *start = g_utf8_substring(message, 0, MIN(g_utf8_strlen(message, -1), LONGEST_MESSAGE));
    gnaw_page_element(page, "pre", start);
}

/* Each item is a name, or has one as its "input". */
static void append_inputs(GString *page, const char *what, const json_t *inputs) {
    size_t index, count = json_array_size(inputs);
    json_t *input;
    if (!count)
        return;
    g_string_append_printf(page, "<details%s><summary>%s: %zu</summary><ul>\n", count <= 10 ? " open" : "",
                           what, count);
    json_array_foreach (inputs, index, input) {
        g_string_append(page, "<li>");
        gnaw_page_element(page, "code",
                          json_is_string(input) ? json_string_value(input)
                                                : gnaw_json_get_string(input, "input"));
        if (json_object_get(input, "log"))
            append_link(page, gnaw_json_get_string(input, "log"), "log");
        if (json_object_get(input, "message"))
            append_message(page, gnaw_json_get_string(input, "message"));
    }
    g_string_append(page, "</ul></details>\n");
}

static void append_group(GString *page, const json_t *group, const char *folder) {
    const json_t *failure = json_object_get(group, "failure");
    g_autofree char *title = gnaw_triage_title(group);
    gnaw_page_element(page, "h2", title);
    g_string_append(page, "<p>");
    append_link(page, gnaw_json_get_string(group, "repro"), "repro.py");
    append_link(page, gnaw_json_get_string(group, "issue"), "issue.md");
    append_link(page, gnaw_json_get_string(group, "report"), "report.html");
    g_string_append_printf(page, "%s</p>\n", json_object_get(group, "limit") ? GNAW_LIMIT_SENTENCE : "");
    append_message(page, gnaw_json_get_string(failure, "message"));
    g_autofree char *path = g_build_filename(folder, gnaw_json_get_string(group, "repro"), NULL);
    g_autofree char *repro = NULL;
    gsize size;
    if (g_file_get_contents(path, &repro, &size, NULL) && size <= LONGEST_REPRO &&
        g_utf8_validate(repro, -1, NULL))
        gnaw_page_element(page, "pre", repro);
    g_autofree char *settings = gnaw_report_settings(json_object_get(group, "workarounds"));
    if (*settings)
        gnaw_page_element(g_string_append(page, "<p>Each of these settings makes it go away:</p>\n"), "pre",
                          settings);
    append_inputs(page, "Inputs", json_object_get(group, "inputs"));
}

char *gnaw_triage_title(const json_t *group) {
    size_t count = json_array_size(json_object_get(group, "inputs"));
    g_auto(GStrv) names = gnaw_json_to_words(json_object_get(group, "ops"));
    g_autofree char *ops = names ? g_strjoinv(", ", names) : g_strdup("");
    return g_strdup_printf("%zu input%s: %s%s%s", count, count == 1 ? "" : "s",
                           gnaw_json_get_string(json_object_get(group, "failure"), "kind"),
                           *ops ? " in " : "", ops);
}

char *gnaw_triage_page(const json_t *triage, const char *folder) {
    size_t index, count = json_array_size(json_object_get(triage, "groups"));
    g_autofree char *title = g_strdup_printf("%zu distinct failure%s", count, count == 1 ? "" : "s");
    GString *page = gnaw_page_begin(title);
    if (gnaw_json_get_int(triage, "pending"))
        g_string_append_printf(page, "<p>Inputs that are still to do: %jd.</p>\n",
                               (intmax_t)gnaw_json_get_int(triage, "pending"));
    json_t *group;
    json_array_foreach (json_object_get(triage, "groups"), index, group)
        append_group(page, group, folder);
    gnaw_page_element(page, "h2", "The other inputs");
    append_inputs(page, "Could not be checked or reduced", json_object_get(triage, "errors"));
    append_inputs(page, "Nothing fails", json_object_get(triage, "passed"));
    append_inputs(page, "Of those, checked only in part", json_object_get(triage, "partly_checked"));
    return g_string_free(g_string_append(page, "</html>\n"), FALSE);
}
