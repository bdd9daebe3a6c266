#include "report/report.h"

#include "base/file.h"
#include "harness/repro.h"
#include "report/facts.h"

enum { OPS_IN_TITLE = 4, ERROR_IN_TITLE = 80 };

static const struct {
    const char *kind, *title, *lead;
} kinds[] = {
    {"compile-error", NULL, "cannot be compiled"},
    {"runtime-error", NULL, "fails once it is compiled"},
    {"wrong-result", "Wrong result", "gives another result once it is compiled"},
    {"crash", "Crash", "crashes when it is compiled and run"},
    {"hang", "Hang", "does not finish when it is compiled and run"},
};

static size_t find_kind(const json_t *failure) {
    size_t row = G_N_ELEMENTS(kinds) - 1;
    while (row && g_strcmp0(kinds[row].kind, gnaw_json_get_string(failure, "kind")) != 0)
        row--;
    return row;
}

static void append_ops(GString *title, const GnawCase *kase) {
    const GnawGraph *graph = kase->graph;
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = graph->n_inputs; i < graph->n_nodes && g_hash_table_size(seen) <= OPS_IN_TITLE; i++) {
        if (kase->module && gnaw_node_picks(&graph->nodes[i]))
            continue;
        char *name = gnaw_node_short_name(&graph->nodes[i]);
        if (g_hash_table_add(seen, name))
            g_string_append_printf(title, "%s%s", i == graph->n_inputs ? " in " : ", ",
                                   g_hash_table_size(seen) > OPS_IN_TITLE ? "..." : name);
    }
}

static bool is_by_command(const json_t *result) {
    return g_strcmp0(gnaw_json_get_string(result, "backend"), "command") == 0;
}

static char *make_title(const GnawCase *kase, const json_t *result) {
    const json_t *failure = json_object_get(result, "failure");
    const char *message = gnaw_json_get_string(failure, "message");
    const char *what = gnaw_json_get_string(json_object_get(failure, "difference"), "what");
    g_autofree char *line = message ? g_strndup(message, strcspn(message, "\n")) : NULL;
    g_autofree char *error = gnaw_report_anonymise(line && *line ? line : "Failure");
    g_autofree char *start = g_utf8_substring(error, 0, MIN(g_utf8_strlen(error, -1), ERROR_IN_TITLE));
    const char *fixed = g_strcmp0(what, "gradient") == 0 ? "Wrong gradient" : kinds[find_kind(failure)].title;
    GString *title = g_string_new(NULL);
    if (!is_by_command(result))
        g_string_printf(title, "[%s] ", gnaw_settings_backend(&kase->settings));
    gnaw_print_one_line(title, fixed ? fixed : start);
    if (!fixed && strlen(start) < strlen(error))
        g_string_append(title, "...");
    append_ops(title, kase);
    return g_string_free(title, FALSE);
}

static char *make_lead(const json_t *result) {
    GString *lead = g_string_new(NULL);
    bool is_source = g_strcmp0(gnaw_json_get_string(result, "subject"), "source") == 0;
    g_string_printf(lead,
                    is_source ? "This code runs in eager mode, but %s. It was reduced from %jd lines to %jd."
                              : "This graph runs in eager mode, but %s. It was reduced from %jd ops to %jd.",
                    is_by_command(result) ? "shows the bug that a test command looks for"
                                          : kinds[find_kind(json_object_get(result, "failure"))].lead,
                    (intmax_t)gnaw_json_get_int(result, "ops_before"),
                    (intmax_t)gnaw_json_get_int(result, "ops_after"));
    if (g_str_has_prefix(gnaw_json_get_string(json_object_get(result, "failure"), "signature"),
                         "only eager mode raises"))
        g_string_replace(lead, "runs in eager mode, but gives another result once",
                         "raises in eager mode, but not once", 1);
    if (json_object_get(result, "language")) {
        g_string_replace(lead, "graph runs in eager mode", "module is valid StableHLO", 1);
        g_string_replace(lead, "once it is compiled. It was",
                         json_object_get(json_object_get(result, "failure"), "difference")
                             ? "when XLA optimises it. It was"
                             : "on XLA. It was",
                         1);
    }
    const char *fault = gnaw_json_get_string(json_object_get(result, "user_op"), "explanation");
    if (fault)
        g_string_append_printf(lead, " It has a custom op that %s. " GNAW_USER_OP_SENTENCE, fault);
    if (json_object_get(result, "limit"))
        g_string_append(lead, " " GNAW_LIMIT_SENTENCE " The message below has PyTorch's own hint.");
    if (g_strcmp0(gnaw_json_get_string(result, "status"), "stopped") == 0)
        g_string_append(lead, " The reduction was stopped early, so it may get smaller still.");
    if (json_object_get(result, "failure_rate") && gnaw_json_get_number(result, "failure_rate") < 1)
        g_string_append_printf(lead, " It fails in about %.0f%% of runs, so the script tries many times.",
                               100 * gnaw_json_get_number(result, "failure_rate"));

    const json_t *on_cpu = json_object_get(json_object_get(result, "on_cpu"), "fails");
    if (json_is_boolean(on_cpu))
        g_string_append(lead, json_is_true(on_cpu) ? " It fails in the same way on the CPU."
                                                   : " It does not fail in this way on the CPU.");
    const char *stage = gnaw_json_get_string(json_object_get(result, "explanation"), "stage");
    if (!fault && stage && gnaw_is_identifier(stage))
        g_string_append_printf(lead, " The first backend that shows the failure is %s.", stage);
    else if (!fault && is_source && (stage = gnaw_json_get_string(result, "stage")) && !strchr(stage, ':'))
        g_string_append_printf(lead, " The first stage that fails is %s.", stage);
    return g_string_free(lead, FALSE);
}

char *gnaw_report_settings(const json_t *settings) {
    GString *text = g_string_new(NULL);
    const char *setting;
    json_t *value;
    json_object_foreach ((json_t *)settings, setting, value) {
        g_string_append_printf(text, "%s = ", setting);
        gnaw_print_json_constant(text, value);
        g_string_append_c(text, '\n');
    }
    return g_string_free(text, FALSE);
}

char *gnaw_report_workarounds(const GnawFacts *facts) {
    return gnaw_report_settings(
        json_object_get(json_object_get(facts->result, "explanation"), "workarounds"));
}

char *gnaw_report_opcheck(const GnawFacts *facts) {
    const json_t *user_op = json_object_get(facts->result, "user_op");
    return user_op ? g_strdup_printf("%s: %s", gnaw_json_get_string(user_op, "op"),
                                     gnaw_json_get_string(user_op, "message"))
                   : NULL;
}

static bool write_file(const GnawFacts *facts, const char *name, char *(*make)(const GnawFacts *),
                       GError **error) {
    g_autofree char *path = g_build_filename(facts->folder, name, NULL);
    g_autofree char *text = make(facts);
    return gnaw_file_write(path, text, strlen(text), false, error);
}

bool gnaw_report_write(const GnawCase *kase, const json_t *result, const char *script, const char *folder,
                       GError **error) {
    g_autofree char *repro = NULL;
    if (!g_file_get_contents(script, &repro, NULL, error))
        return false;
    const json_t *failure = json_object_get(result, "failure");
    g_autofree char *title = make_title(kase, result);
    g_autofree char *lead = make_lead(result);
    g_autofree char *platform = gnaw_report_platform(json_object_get(result, "versions"));
    g_autofree char *beside = g_path_get_dirname(script);
    g_autofree char *path = g_build_filename(beside, GNAW_MODULE_FILE, NULL);
    g_autofree char *module = NULL;
    if (kase->module && !g_file_get_contents(path, &module, NULL, error))
        return false;
    GnawFacts facts = {kase, result, failure, folder, title, lead, repro, module, platform};
    return write_file(&facts, "issue.md", gnaw_report_issue, error) &&
           write_file(&facts, "report.html", gnaw_report_page, error);
}
