/* report.html: one file, with no script and nothing to fetch. */
#include "report/facts.h"
#include "report/report.h"

static const char head[] =
    "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src "
    "'unsafe-inline'\">\n"
    "<style>\n"
    "body { font: 15px/1.5 system-ui, sans-serif; color: #1f2328; background: #fff; max-width: 64rem;\n"
    "  margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }\n"
    "h1 { font-size: 1.5rem; line-height: 1.25 }\n"
    "h2 { font-size: 1.15rem; margin-top: 2rem; border-bottom: 1px solid #d1d9e0 }\n"
    "pre, code, #values td { font: 13px/1.45 ui-monospace, monospace }\n"
    "pre { background: #f6f8fa; padding: .75rem; border-radius: 6px; overflow: auto; max-height: 36rem }\n"
    "#failure pre, #versions pre { white-space: pre-wrap }\n"
    "table { border-collapse: collapse }\n"
    "th, td { text-align: left; vertical-align: top; padding: .2rem .75rem; border-top: 1px solid #d1d9e0 }\n"
    "thead th { position: sticky; top: 0; background: #fff; border: 0 }\n"
    "#graph td:first-child { white-space: nowrap }\n"
    "#graph table { width: 100% }\n"
    "#values td, #values th { text-align: right }\n"
    "tr:target { background: #fff8c5 }\n"
    ".wrong { background: #ffebe9; color: #a40e26; font-weight: bold }\n"
    ".scroll { max-height: 28rem; overflow: auto }\n"
    ".faint, summary { color: #59636e }\n"
    "svg { max-width: 100%; height: auto; display: block; margin: 1rem auto }\n"
    "</style>\n";

void gnaw_page_text(GString *page, const char *text) {
    g_autofree char *anonymous = gnaw_report_anonymise(text ? text : "");
    g_autofree char *escaped = g_markup_escape_text(anonymous, -1);
    g_string_append(page, escaped);
}

void gnaw_page_element(GString *page, const char *tag, const char *text) {
    g_string_append_printf(page, "<%s>", tag);
    gnaw_page_text(page, text);
    g_string_append_printf(page, "</%s>\n", tag);
}

GString *gnaw_page_begin(const char *title) {
    GString *page = g_string_new(head);
    gnaw_page_element(page, "title", title);
    gnaw_page_element(page, "h1", title);
    return page;
}

static void append_frame(GString *page, const GnawFrame *frame, bool whole_path) {
    const char *file = frame->file;
    g_autofree char *name = g_path_get_basename(file ? file : "");
    gnaw_page_text(g_string_append(page, "<div><span class=\"faint\">"), whole_path ? file : name);
    g_string_append_printf(page, ":%jd</span> ", (intmax_t)frame->line);
    gnaw_page_element(page, "code", frame->code);
    g_string_append(page, "</div>");
}

static void append_op(GString *page, const GnawCase *kase, guint index, const char *variable) {
    const GnawNode *op = &kase->graph->nodes[index];
    const GnawOrigin *origin = op->origin;
    g_string_append_printf(page, "<tr id=\"op-%u\"><td>", index);
    gnaw_page_element(page, "code", variable);
    gnaw_page_element(g_string_append(page, "<td>"), "code", op->target);
    gnaw_page_element(g_string_append(page, "<td>"), "code", origin->module.path);
    gnaw_page_text(g_string_append(page, "<span class=\"faint\">"), origin->module.class_name);
    g_string_append(page, "</span><td>");
    if (!origin->user_frame.file)
        return;
    append_frame(page, &origin->user_frame, false);
    g_string_append(page, "<details><summary>Call stack</summary>");
    for (size_t depth = 0; depth < origin->n_frames; depth++)
        append_frame(page, &origin->stack[depth], true);
    g_string_append(page, "</details>\n");
}

static void append_failure(GString *page, const GnawFacts *facts) {
    g_autofree char *workarounds = gnaw_report_workarounds(facts);
    gnaw_page_element(page, "p", facts->lead);
    gnaw_page_element(page, "pre", gnaw_json_get_string(facts->failure, "message"));
    const json_t *line = json_object_get(facts->result, "line");
    if (line)
        append_frame(page,
                     &(GnawFrame){.file = gnaw_json_get_string(line, "file"),
                                  .code = gnaw_json_get_string(line, "code"),
                                  .line = gnaw_json_get_int(line, "line")},
                     false);
    g_autofree char *opcheck = gnaw_report_opcheck(facts);
    g_autofree char *call = gnaw_report_call(json_object_get(facts->result, "call"));
    if (opcheck)
        gnaw_page_element(g_string_append(page, "<p><code>torch.library.opcheck</code> says:</p>\n"), "pre",
                          opcheck);
    if (call) {
        gnaw_page_text(g_string_append(page, "<p>The program first failed in "), call);
        g_string_append(page, ".</p>\n");
    }
    if (*workarounds)
        gnaw_page_element(g_string_append(page, "<p>Each of these settings makes it go away:</p>\n"), "pre",
                          workarounds);
}

static void append_graph(GString *page, const GnawFacts *facts) {
    enum { MAX_ROWS = 1000 };
    if (facts->kase->source)
        return;
    const GnawGraph *graph = facts->kase->graph;
    g_autoptr(GnawPrinted) printed = gnaw_case_print(facts->kase, 0);
    gnaw_page_drawing(page, facts, printed);
    g_string_append(page, "<table><thead><tr><th>Value<th>Op<th>Module<th>Line of the model<tbody>\n");
    for (guint i = graph->n_inputs; i < MIN(graph->n_nodes, graph->n_inputs + MAX_ROWS); i++)
        append_op(page, facts->kase, i, printed->variables[i]);
    g_string_append(page, "</table>\n");
    if (gnaw_graph_count_ops(graph) > MAX_ROWS)
        g_string_append_printf(page, "<p>These are the first %d ops; result.json has all.</p>\n", MAX_ROWS);
}

static void append_values(GString *page, const GnawFacts *facts) {
    enum { CONTEXT = 2, FEW = 16 };
    const json_t *difference = json_object_get(facts->failure, "difference");
    g_autoptr(GArray) array = gnaw_report_elements(difference);
    const GnawElement *elements = (GnawElement *)array->data;
    if (!array->len)
        return;
    g_string_append_printf(page,
                           "<p>Around the element that is furthest off. Wrong values in all: %jd.</p>\n"
                           "<div class=\"scroll\"><table><thead><tr><th>Element<th>Expected (%s)"
                           "<th>Actual (compiled)<th><tbody>\n",
                           (intmax_t)gnaw_json_get_int(difference, "wrong"),
                           facts->module ? "unoptimised" : "eager");
    bool skipping = false;
    for (guint i = 0; i < array->len; i++) {
        bool shown = array->len <= FEW;
        for (guint near = MAX(i, CONTEXT) - CONTEXT; near < MIN(i + CONTEXT + 1, array->len); near++)
            shown |= elements[near].wrong;
        const GnawElement *element = &elements[i];
        if (shown)
            g_string_append_printf(page, "<tr%s><td>%s<td>%s<td>%s<td>%s\n",
                                   element->wrong ? " class=\"wrong\"" : "", element->index,
                                   element->expected, element->actual,
                                   element->worst   ? "worst"
                                   : element->wrong ? "wrong"
                                                    : "");
        else if (!skipping)
            g_string_append(page, "<tr class=\"faint\"><td>&vellip;<td><td><td>\n");
        skipping = !shown;
    }
    g_string_append(page, "</table></div>\n");
}

static void append_kernel(GString *page, const GnawFacts *facts) {
    const json_t *blame = json_object_get(facts->result, "blame");
    if (!gnaw_json_get_string(blame, "kernel"))
        return;
    gnaw_page_element(g_string_append(page, "<p>"), "code", gnaw_json_get_string(blame, "kernel"));
    g_string_append(page, "</p>\n");
    gnaw_page_element(page, "pre", gnaw_json_get_string(blame, "source"));
}

static void append_repro(GString *page, const GnawFacts *facts) {
    enum { LONGEST = 1 << 17 };
    if (strlen(facts->repro) > LONGEST)
        g_string_append(page, "<p>The script is too long to show, and is in repro.py.</p>\n");
    else
        gnaw_page_element(page, "pre", facts->repro);
    if (facts->module && strlen(facts->module) <= LONGEST)
        gnaw_page_element(g_string_append(page, "<p>repro.mlir:</p>\n"), "pre", facts->module);
}

static void append_history(GString *page, const GnawFacts *facts) {
    g_string_append_printf(page, "<p>%jd queries in %.0f s.</p>\n",
                           (intmax_t)gnaw_json_get_int(facts->result, "queries"),
                           gnaw_json_get_number(facts->result, "seconds"));
    gnaw_page_history(page, json_object_get(facts->result, "history"),
                      gnaw_json_get_number(facts->result, "seconds"));
}

static void append_platform(GString *page, const GnawFacts *facts) {
    gnaw_page_element(page, "pre", facts->platform);
}

/* A section that has nothing to show is left out. */
static const struct {
    const char *id, *heading;
    void (*append)(GString *page, const GnawFacts *facts);
} sections[] = {
    {"failure", "Failure", append_failure},    {"graph", "Reduced graph", append_graph},
    {"values", "Values", append_values},       {"kernel", "Blamed kernel", append_kernel},
    {"repro", "Repro", append_repro},          {"history", "Size over time", append_history},
    {"versions", "Versions", append_platform},
};

char *gnaw_report_page(const GnawFacts *facts) {
    GString *page = gnaw_page_begin(facts->title);
    for (size_t i = 0; i < G_N_ELEMENTS(sections); i++) {
        g_autoptr(GString) body = g_string_new(NULL);
        sections[i].append(body, facts);
        if (body->len)
            g_string_append_printf(page, "<section id=\"%s\"><h2>%s</h2>\n%s</section>\n", sections[i].id,
                                   sections[i].heading, body->str);
    }
    return g_string_free(g_string_append(page, "</html>\n"), FALSE);
}
