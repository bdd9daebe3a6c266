/* Which changes to the user's files might avoid a bug. The reduced case needs each of its ops in one graph,
 * so a change that takes one out, or parts them, needs no query before it is tried on the program. */
#include "fix/fix.h"
#include "graph/symbols.h"
#include "print/print.h"
#include "reduce/op_names.h"

enum { MOST_SETTINGS = 3, MOST_LINES = 2, MOST_FUNCTIONS = 3 };

/* Where an op of the reduced case is, or may be. */
typedef struct {
    GnawFrame frame;
    char *op;
    double weight;
} Place;

typedef struct {
    const GnawFixFacts *facts;
    json_t *changes;
    char *comment;
    GnawFrame site;    /* the user's line that compiles; `file` may be NULL */
    GArray *lines;     /* Place, the likeliest first */
    GArray *functions; /* GnawFrame: a line in each, from the innermost out */
} Lister;

static void clear_place(gpointer place) {
    g_free(((Place *)place)->op);
}

static bool is_in_library(const GnawFrame *frame) {
    return strstr(frame->file, "-packages/");
}

static bool can_change(const GnawFrame *frame) {
    return frame->file && frame->line && !strstr(frame->file, "-packages/torch/") &&
           g_file_test(frame->file, G_FILE_TEST_IS_REGULAR);
}

static GnawFrame frame_of(const json_t *json) {
    return (GnawFrame){.file = gnaw_json_get_string(json, "file"),
                       .function = gnaw_json_get_string(json, "function"),
                       .line = gnaw_json_get_int(json, "line")};
}

static bool is_same_function(const GnawFrame *a, const GnawFrame *b) {
    return g_strcmp0(a->file, b->file) == 0 && g_strcmp0(a->function, b->function) == 0;
}

/* torch.compile sees through a `disable` on the very function that it is given, though not on a method. */
static void add_function(Lister *lister, GnawFrame frame) {
    GnawFrame first = frame_of(json_array_get(json_object_get(lister->facts->code, "functions"), 0));
    if (can_change(&frame) &&
        (!is_same_function(&frame, &first) || g_strcmp0(frame.function, "forward") == 0))
        g_array_append_val(lister->functions, frame);
}

static void find_in_graph(Lister *lister) {
    const GnawGraph *graph = lister->facts->reduced->graph;
    for (guint i = graph->n_nodes; i-- > graph->n_inputs;) {
        const GnawOrigin *origin = graph->nodes[i].origin;
        if (can_change(&origin->user_frame))
            g_array_append_val(lister->lines,
                               ((Place){origin->user_frame, gnaw_op_name(&graph->nodes[i]), 0}));
        for (guint depth = lister->functions->len ? 0 : origin->n_frames; depth-- > 0;)
            add_function(lister, origin->stack[depth]);
    }
}

static bool uses_name(const json_t *function, const char *name) {
    size_t index;
    json_t *own;
    json_array_foreach (json_object_get(function, "names"), index, own) {
        const char *text = json_string_value(own);
        if (g_str_has_prefix(text, name) && strspn(text + strlen(name), "_") == strlen(text + strlen(name)))
            return true;
    }
    return false;
}

static int compare_weights(gconstpointer a, gconstpointer b) {
    double x = ((const Place *)a)->weight, y = ((const Place *)b)->weight;
    return (x < y) - (x > y);
}

/* Reduced source has lost its lines, but a name that it still calls points to the few functions that use it.
 */
static void find_in_source(Lister *lister) {
    const json_t *functions = json_object_get(lister->facts->code, "functions");
    g_autoptr(json_t) names = gnaw_case_op_names(lister->facts->reduced, gnaw_op_name);
    GnawFrame raised = frame_of(json_object_get(lister->facts->result, "line"));
    if (can_change(&raised))
        g_array_append_val(lister->lines, ((Place){raised, g_strdup("?"), 2}));
    const char *name;
    size_t index;
    json_t *value, *function;
    json_object_foreach (names, name, value) {
        guint users = 0;
        json_array_foreach (functions, index, function)
            users += uses_name(function, name);
        json_array_foreach (functions, index, function) {
            GnawFrame frame = frame_of(function);
            if (uses_name(function, name) && can_change(&frame))
                g_array_append_val(lister->lines, ((Place){frame, g_strdup(name),
                                                           (is_in_library(&frame) ? 0.5 : 1) / users}));
        }
    }
    g_array_sort(lister->lines, compare_weights);
    for (guint i = 0; i < MIN(lister->lines->len, MOST_LINES); i++)
        add_function(lister, g_array_index(lister->lines, Place, i).frame);
    add_function(lister, frame_of(json_array_get(functions, 0)));
}

static json_t *new_edit(const Lister *lister, const char *kind, const GnawFrame *at, const char *name,
                        const char *value) {
    return json_pack("{sssssIss*ss*ss}", "kind", kind, "file", at->file, "line", (json_int_t)at->line, "name",
                     name, "value", value, "comment", lister->comment);
}

/* Steals the edit, which is NULL if it has no file. */
static void add_change(Lister *lister, json_t *edit, json_t *more, json_t *share) {
    g_autoptr(json_t) change = json_pack("{s[oo*]so*}", "edits", edit, more, "share", share);
    size_t index;
    json_t *earlier;
    json_array_foreach (lister->changes, index, earlier)
        if (json_equal(earlier, change))
            return;
    json_array_append(lister->changes, change);
}

static json_t *allow_breaks(const Lister *lister, bool is_optional) {
    json_t *edit = new_edit(lister, "keyword", &lister->site, "fullgraph", "False");
    json_object_update_new(edit, json_pack("{sbsb}", "only_replaces", true, "optional", is_optional));
    return edit;
}

static void add_breaking(Lister *lister, json_t *edit) {
    add_change(lister, edit, allow_breaks(lister, true), NULL);
}

static void add_settings(Lister *lister) {
    const char *name;
    json_t *value;
    guint count = 0;
    json_object_foreach ((json_t *)lister->facts->settings, name, value) {
        g_autoptr(GString) text = g_string_new(NULL);
        gnaw_print_json_constant(text, value);
        if (count++ < MOST_SETTINGS)
            add_change(lister, new_edit(lister, "setting", &lister->site, name, text->str), NULL,
                       g_str_has_prefix(name, "torch._dynamo.") ? NULL : json_real(1));
    }
}

static void add_eager_ops(Lister *lister) {
    for (guint i = 0; i < MIN(lister->lines->len, MOST_LINES); i++) {
        const Place *place = &g_array_index(lister->lines, Place, i);
        if (!is_in_library(&place->frame))
            add_breaking(lister, new_edit(lister, "eager", &place->frame, place->op, NULL));
    }
}

static void add_static_sizes(Lister *lister) {
    const GnawCase *reduced = lister->facts->reduced;
    if (gnaw_case_is_dynamic(reduced) || (reduced->source && strstr(reduced->source, "dynamic=True")))
        add_change(lister, new_edit(lister, "keyword", &lister->site, "dynamic", "False"), NULL, NULL);
}

static void add_graph_break(Lister *lister) {
    const Place *places = (const Place *)lister->lines->data;
    for (guint i = 1; !lister->facts->reduced->source && i < lister->lines->len; i++)
        if (!is_in_library(&places[0].frame) && (places[i].frame.line != places[0].frame.line ||
                                                 !is_same_function(&places[i].frame, &places[0].frame)))
            add_breaking(lister, new_edit(lister, "break", &places[0].frame, NULL, NULL));
}

static void add_disabled_functions(Lister *lister) {
    for (guint i = 0; i < MIN(lister->functions->len, MOST_FUNCTIONS); i++) {
        const GnawFrame *frame = &g_array_index(lister->functions, GnawFrame, i);
        GnawFrame at = {.file = is_in_library(frame) ? lister->site.file : frame->file, .line = frame->line};
        json_t *edit =
            new_edit(lister, is_in_library(frame) ? "disable-in-library" : "disable", &at, NULL, NULL);
        if (is_in_library(frame))
            json_object_set_new(edit, "library", json_string(frame->file));
        add_breaking(lister, edit);
    }
}

static char *make_comment(const json_t *result) {
    const json_t *failure = json_object_get(result, "failure");
    g_autofree char *whole = g_strdup_printf(
        "# Works around a %s of torch %s (%s: %s", json_object_get(result, "limit") ? "limit" : "bug",
        gnaw_json_get_string(json_object_get(result, "versions"), "torch"),
        gnaw_json_get_string(failure, "kind"), gnaw_json_get_string(failure, "signature"));
    if (json_object_get(result, "user_op"))
        return g_strdup("# Works around a custom op that breaks its own declaration.");
    g_autofree char *start = g_utf8_substring(whole, 0, MIN(g_utf8_strlen(whole, -1), 110));
    GString *comment = g_string_new(NULL);
    gnaw_print_one_line(comment, start);
    return g_string_free(g_string_append(comment, ")."), FALSE);
}

json_t *gnaw_fix_list_changes(const GnawFixFacts *facts) {
    g_autofree char *comment = make_comment(facts->result);
    g_autoptr(GArray) lines = g_array_new(FALSE, FALSE, sizeof(Place));
    g_autoptr(GArray) functions = g_array_new(FALSE, FALSE, sizeof(GnawFrame));
    g_array_set_clear_func(lines, clear_place);
    Lister lister = {facts, json_array(), comment, frame_of(json_object_get(facts->code, "site")),
                     lines, functions};
    lister.site.file = lister.site.file ? lister.site.file : facts->script;
    (facts->reduced->source ? find_in_source : find_in_graph)(&lister);
    add_settings(&lister);
    /* An export has to be one graph. */
    const char *backend = gnaw_json_get_string(facts->result, "backend");
    if (g_str_equal(backend, "export") || g_str_equal(backend, "aoti"))
        return lister.changes;
    if (json_object_get(facts->result, "limit"))
        add_change(&lister, allow_breaks(&lister, false), NULL, NULL);
    add_eager_ops(&lister);
    add_static_sizes(&lister);
    add_graph_break(&lister);
    add_disabled_functions(&lister);
    add_change(&lister, new_edit(&lister, "keyword", &lister.site, "disable", "True"), NULL, json_real(0));
    return lister.changes;
}
