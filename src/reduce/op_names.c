#include "reduce/op_names.h"

#include "base/text.h"

char *gnaw_op_name(const GnawNode *op) {
    char *name = gnaw_node_short_name(op);
    if (g_str_has_suffix(name, "_"))
        name[strlen(name) - 1] = '\0';
    return name;
}

char *gnaw_op_name_and_place(const GnawNode *op) {
    const GnawFrame *frame = &op->origin->user_frame;
    g_autofree char *name = gnaw_op_name(op);
    /* After a graph break Dynamo goes on in a function of its own making. */
    g_autofree char *function = gnaw_text_replace(g_strdup(frame->function ? frame->function : ""),
                                                  "^torch_dynamo_resume_in_|_at_\\d+$", "");
    return g_strjoin(" ", name, function, frame->file, NULL);
}

static void add_called_names(json_t *names, const char *source) {
    g_autoptr(GMatchInfo) match = NULL;
    if (strstr(source, " @ "))
        json_object_set_new(names, "matmul", json_true());
    for (g_regex_match(gnaw_text_pattern("\\b([A-Za-z]\\w*?)_?\\("), source, 0, &match);
         g_match_info_matches(match); g_match_info_next(match, NULL)) {
        g_autofree char *name = g_match_info_fetch(match, 1);
        g_autofree char *binding = g_strdup_printf("\\b(def|class) %s\\b|\\b%s = ", name, name);
        if (!g_regex_match_simple(binding, source, 0, 0) &&
            !g_regex_match_simple(
                "^(compile|load|super|no_grad|manual_seed|tensor|array|ones|zeros|full|empty|"
                "rand|randn|randint)$",
                name, 0, 0))
            json_object_set_new(names, name, json_true());
    }
}

json_t *gnaw_case_op_names(const GnawCase *kase, GnawNamer namer) {
    json_t *names = json_object();
    if (kase->source)
        add_called_names(names, kase->source);
    gnaw_foreach_op (op, kase->graph) {
        g_autofree char *name = namer(op);
        json_object_set_new(names, name, json_true());
    }
    return names;
}

bool gnaw_names_within(const json_t *part, const json_t *whole) {
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)part, name, value)
        if (!json_object_get(whole, name))
            return false;
    return json_object_size(part) > 0;
}

json_t *gnaw_names_with_links(const GnawGraph *graph, const json_t *names, GnawNamer namer) {
    json_t *all = json_deep_copy(names);
    g_autofree bool *is_named = g_new0(bool, graph->n_nodes + 1), *follows = g_new0(bool, graph->n_nodes + 1);
    for (guint i = graph->n_inputs; i < graph->n_nodes; i++) {
        g_autofree char *name = namer(&graph->nodes[i]);
        is_named[i] = json_object_get(names, name);
        for (guint k = 0; k < graph->nodes[i].n_operands; k++) {
            guint operand = graph->nodes[i].operands[k];
            follows[i] |= is_named[operand];
            g_autofree char *link = is_named[i] && follows[operand] ? namer(&graph->nodes[operand]) : NULL;
            if (link)
                json_object_set_new(all, link, json_true());
        }
    }
    return all;
}

GnawCase *gnaw_search_cut_by_names(GnawSearch *search, const json_t *names, GnawNamer namer, bool only_those,
                                   bool *is_empty) {
    const GnawGraph *graph = gnaw_best_case(search)->graph;
    g_autofree bool *keep = g_new0(bool, graph->n_nodes + 1);
    *is_empty = true;
    for (guint i = graph->n_inputs; i < graph->n_nodes; i++) {
        g_autofree char *name = namer(&graph->nodes[i]);
        keep[i] = (json_object_get(names, name) != NULL) == only_those;
        *is_empty &= !keep[i];
    }
    GnawRecording *recording = *is_empty ? NULL : gnaw_search_recording(search);
    if (!recording)
        return NULL;
    gnaw_cut_add_needed(recording, keep, GNAW_CUT_SCOPES);
    return gnaw_search_cut(search, recording, keep, GNAW_CUT_SCOPES, true);
}

GnawVerdict *gnaw_search_try_names(GnawSearch *search, const json_t *names, GnawNamer namer,
                                   bool only_those) {
    bool is_empty;
    g_autoptr(GnawCase) cut = gnaw_search_cut_by_names(search, names, namer, only_those, &is_empty);
    if (is_empty)
        return gnaw_verdict_new(GNAW_OK, NULL, NULL);
    return cut ? gnaw_search_try_instead(search, (void *[]){cut}, 1) : NULL;
}
