#include "reduce/passes/pass.h"

GnawCase *gnaw_pass_keep_live(GnawSearch *search, GnawDraft *draft) {
    g_autoptr(GnawCase) changed = gnaw_draft_finish(draft);
    GnawRecording *recording = gnaw_search_recording(search);
    if (!changed || !recording)
        return NULL;
    g_autoptr(GnawRecording) same_values = gnaw_recording_for(changed, recording);
    g_autofree bool *keep = g_memdup2(same_values->live, changed->graph->n_nodes + 1);
    gnaw_cut_add_needed(same_values, keep, GNAW_CUT_SCOPES);
    return gnaw_search_cut(search, same_values, keep, GNAW_CUT_SCOPES, true);
}

void gnaw_pass_list_inputs(GnawSearch *search, GnawMoves *moves, int way, bool each,
                           bool (*applies)(const GnawValue *value, int way)) {
    guint count = 0;
    gnaw_foreach_input (input, gnaw_best_case(search)->graph)
        if (applies(input->value, way) && ++count && each)
            gnaw_add_move(moves, ((GnawInputMove){input, way}), "%d %s", way, input->name);
    if (count > 1 && !each)
        gnaw_add_move(moves, ((GnawInputMove){NULL, way}), "%d", way);
}

GnawDraft gnaw_pass_change_inputs(GnawSearch *search, const GnawNode *only,
                                  void (*change)(const GnawInputEdit *edit, const void *move),
                                  const void *move) {
    const GnawGraph *graph = gnaw_best_case(search)->graph;
    GnawDraft draft = gnaw_draft_begin(search->best.subject);
    for (guint i = 0; i < graph->n_inputs && !search->error; i++)
        if (!only || only == &graph->nodes[i])
            change(&(GnawInputEdit){search, draft.kase.arena, &graph->nodes[i],
                                    gnaw_draft_value(&draft, &draft.graph.nodes[i])},
                   move);
    return draft;
}

GBytes *gnaw_pass_map(const GnawInputEdit *edit, GnawTensor *tensor) {
    return gnaw_case_map_input(edit->search->best.subject, edit->input, tensor, &edit->search->error);
}

void gnaw_pass_set_data(const GnawInputEdit *edit, const GnawTensor *layout, GBytes *bytes) {
    GnawValue *value = edit->value;
    char *hash = gnaw_arena_alloc(edit->arena, GNAW_HASH_SIZE);
    size_t size = g_bytes_get_size(bytes);
    if (!gnaw_store_put(gnaw_best_case(edit->search)->store, size ? g_bytes_get_data(bytes, NULL) : "", size,
                        hash, &edit->search->error))
        return;
    gnaw_value_set_layout(edit->arena, value, layout);
    value->offset = value->has_storage = 0;
    value->has_bytes = true;
    value->bytes = (int64_t)size;
    value->data = hash;
}

double gnaw_pass_shorten(double number) {
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    return g_ascii_strtod(g_ascii_formatd(text, sizeof text, "%.2g", number), NULL);
}
