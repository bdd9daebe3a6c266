/* Saying what was checked, what was not, and what was not compiled at all. */
#include "session/state.h"

/* Of each list; result.json has them all. */
enum { MOST_SHOWN = 8 };

static const char *text_of(const json_t *entry, const char *key) {
    const char *text = gnaw_json_get_string(entry, key);
    return text ? text : "";
}

static void describe_skipped(GString *text, const json_t *entry) {
    const char *what = gnaw_json_get_string(entry, "what"), *where = text_of(entry, "where");
    if (!what || g_str_equal(what, "call"))
        g_string_printf(text, "only the graphs of the function at %s are checked, not its whole call", where);
    else if (g_str_equal(what, "op"))
        g_string_printf(text, "the op %s is not checked", where);
    else
        g_string_printf(text, "a %s%s%s is not %s", what, *where ? " at " : "", where,
                        g_str_equal(what, "failure") ? "reduced" : "checked");
    g_string_append_printf(text, ": %.400s", text_of(entry, "reason"));
    if (gnaw_json_get_int(entry, "count") > 1)
        g_string_append_printf(text, " (%jd times)", (intmax_t)gnaw_json_get_int(entry, "count"));
    if (json_object_get(entry, "option"))
        g_string_append_printf(text, "; %s checks it", text_of(entry, "option"));
}

static void describe_uncompiled(GString *text, const json_t *entry) {
    g_string_printf(text,
                    g_str_equal(text_of(entry, "what"), "graph-break")
                        ? "not compiled: there is a graph break at %s: %.200s"
                        : "not compiled: the function at %s hit the recompile limit, since this guard kept "
                          "failing: %.200s",
                    text_of(entry, "where"), text_of(entry, "reason"));
}

static void describe_non_finite(GString *text, const json_t *entry) {
    if (gnaw_json_get_int(entry, "call"))
        g_string_printf(text, "call %jd", (intmax_t)gnaw_json_get_int(entry, "call"));
    else
        g_string_assign(text, "a call");
    g_string_append_printf(text,
                           " has a new %s in its %s. Eager mode gives it too, so it is the model's own: ",
                           text_of(entry, "value"), text_of(entry, "in"));
    if (!json_object_get(entry, "op"))
        g_string_append_printf(text, "the input %s already holds it", text_of(entry, "input"));
    else
        g_string_append_printf(text, "it is first made by %s%s",
                               g_str_equal(text_of(entry, "in"), "gradients") ? "the backward pass of " : "",
                               text_of(entry, "op"));
    if (json_object_get(entry, "where"))
        g_string_append_printf(text, " at %s: %.200s", text_of(entry, "where"), text_of(entry, "code"));
}

static void tell_each(const GnawSession *session, const json_t *entries,
                      void (*describe)(GString *, const json_t *)) {
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < MIN(json_array_size(entries), MOST_SHOWN); i++) {
        describe(text, json_array_get(entries, i));
        gnaw_session_note(session, "%s", text->str);
    }
    if (json_array_size(entries) > MOST_SHOWN)
        gnaw_session_note(session, "and %zu more like that", json_array_size(entries) - MOST_SHOWN);
}

void gnaw_session_tell_coverage(const GnawSession *session, const json_t *coverage) {
    bool every_call = session->options->every_call;
    intmax_t graphs = gnaw_json_get_int(coverage, "graphs_checked"),
             calls = gnaw_json_get_int(coverage, "calls_checked");
    intmax_t graphs_seen = gnaw_json_get_int(coverage, "graphs_seen"),
             calls_seen = gnaw_json_get_int(coverage, "calls_seen");
    g_autofree char *of_all = graphs < graphs_seen ? g_strdup_printf(" of %jd", graphs_seen) : g_strdup("");
    bool has_stopped = json_object_get(session->capture, "verdict") && !session->options->keep_going;
    gnaw_session_note(session, "checked %s of %jd%s graph%s, and %jd of %jd whole calls%s",
                      every_call ? "every call" : "the first calls", graphs, of_all,
                      graphs_seen == 1 ? "" : "s", calls, calls_seen,
                      has_stopped           ? ", up to the first failure; --keep-going goes on after it"
                      : calls == calls_seen ? ""
                      : every_call          ? "; --call N checks another"
                                            : "; --every-call checks more");
    tell_each(session, json_object_get(coverage, "skipped"), describe_skipped);
    tell_each(session, json_object_get(coverage, "uncompiled"), describe_uncompiled);
    tell_each(session, json_object_get(coverage, "non_finite"), describe_non_finite);
}
