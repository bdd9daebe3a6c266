/* issue.md: its headings are the fields of PyTorch's form for bugs of torch.compile. */
#include "report/facts.h"
#include "report/report.h"

/* GitHub limits an issue to 65,536 characters. */
enum { MAX_REPRO = 40000, MAX_MODULE = 12000, MAX_LOG = 8000, MAX_KERNEL = 8000, MAX_ELEMENTS = 8 };

/* Appends a fenced code block. All text that gnaw did not write goes in one, so Markdown cannot alter it. */
static void append_block(GString *issue, const char *language, const char *text, glong limit) {
    g_autofree char *whole = g_strchomp(gnaw_report_anonymise(text ? text : ""));
    g_autoptr(GString) fence = g_string_new("```");
    while (strstr(whole, fence->str))
        g_string_append_c(fence, '`');
    glong length = g_utf8_strlen(whole, -1);
    g_autofree char *head = g_utf8_substring(whole, 0, length > limit ? limit / 2 : length);
    g_string_append_printf(issue, "%s%s\n%s\n", fence->str, language, head);
    if (length > limit)
        g_string_append_printf(issue, "[...]\n%s\n", g_utf8_offset_to_pointer(whole, length - limit / 2));
    g_string_append_printf(issue, "%s\n\n", fence->str);
}

/* Anonymising turns a home folder into "~", which sys.path does not expand, so this adds expanduser. */
static char *anonymise_repro(const char *repro) {
    g_autofree char *hidden = gnaw_report_anonymise(repro);
    g_autoptr(GRegex) path =
        g_regex_new("^sys\\.path\\[:0\\] = (\\[.*[\"']~.*\\])$", G_REGEX_MULTILINE, 0, NULL);
    return g_regex_replace(path, hidden, -1, 0, "import os\nsys.path[:0] = map(os.path.expanduser, \\1)", 0,
                           NULL);
}

static void append_repro(GString *issue, const GnawFacts *facts) {
    g_autofree char *repro = strlen(facts->repro) > MAX_REPRO ? NULL : anonymise_repro(facts->repro);
    if (!repro || strlen(repro) > MAX_REPRO)
        g_string_append(issue, "The script is too long to paste, and is attached as `repro.py`.\n\n");
    else
        append_block(issue, "python", repro, MAX_REPRO);
    if (facts->module && strlen(facts->module) > MAX_MODULE)
        g_string_append(issue, "It reads the attached `repro.mlir`, which goes beside it.\n\n");
    else if (facts->module)
        append_block(g_string_append(issue, "It reads this `repro.mlir`:\n\n"), "mlir", facts->module,
                     MAX_MODULE);
    if (strstr(facts->repro, facts->module ? "INPUTS / " : ".parent / \"inputs\""))
        g_string_append(issue,
                        "It loads tensors from the attached folder `inputs`, which goes beside it.\n\n");
}

static void append_causes(GString *issue, const GnawFacts *facts) {
    g_autofree char *opcheck = gnaw_report_opcheck(facts);
    g_autofree char *call = gnaw_report_call(json_object_get(facts->result, "call"));
    g_autofree char *workarounds = gnaw_report_workarounds(facts);
    if (opcheck)
        append_block(g_string_append(issue, "`torch.library.opcheck` says:\n\n"), "", opcheck, MAX_LOG);
    if (call)
        append_block(g_string_append(issue, "The program first failed in:\n\n"), "", call, MAX_LOG);
    if (*workarounds)
        append_block(g_string_append(issue, "Each of these settings makes it go away:\n\n"), "python",
                     workarounds, MAX_LOG);
    const char *source = gnaw_json_get_string(json_object_get(facts->result, "blame"), "source");
    if (!source || !*source)
        return;
    g_string_append(issue, "<details><summary>The first kernel that goes wrong</summary>\n\n");
    append_block(issue, "", source, MAX_KERNEL);
    g_string_append(issue, "</details>\n\n");
}

static void append_values(GString *issue, const json_t *difference) {
    g_autoptr(GArray) elements = gnaw_report_elements(difference);
    for (guint i = 0, shown = 0; i < elements->len; i++) {
        const GnawElement *element = &g_array_index(elements, GnawElement, i);
        if (!element->wrong || (shown >= MAX_ELEMENTS && !element->worst))
            continue;
        if (shown++ == 0)
            g_string_append_printf(issue, "| Element | %s | Compiled |\n|---|---|---|\n",
                                   gnaw_json_get_bool(difference, "unoptimised") ? "Unoptimised" : "Eager");
        g_string_append_printf(issue, "| %s | %s | %s |\n", element->index, element->expected,
                               element->actual);
    }
    if (elements->len)
        g_string_append_c(issue, '\n');
}

char *gnaw_report_issue(const GnawFacts *facts) {
    GString *issue = g_string_new("### Title\n\n");
    append_block(issue, "", facts->title, MAX_LOG);
    g_string_append_printf(issue, "### Describe the bug\n\n%s\n\n", facts->lead);
    append_repro(issue, facts);
    append_causes(issue, facts);
    append_block(g_string_append(issue, "### Error logs\n\n"), "",
                 gnaw_json_get_string(facts->failure, "message"), MAX_LOG);
    append_values(issue, json_object_get(facts->failure, "difference"));
    append_block(g_string_append(issue, "### Versions\n\n"), "", facts->platform, MAX_LOG);
    return g_string_free(g_string_truncate(issue, issue->len - 1), FALSE);
}
