/* Drops outputs, with the ops and inputs that only they needed. */
#include "reduce/passes/pass.h"

static void list(GnawSearch *search, json_t *moves) {
    const json_t *outputs = search->best.kase->graph->outputs;
    const json_t *difference = json_object_get(search->best.verdict, "difference");
    json_t *wrong = g_strcmp0(gnaw_json_get_string(difference, "what"), "output") == 0
                        ? json_array_get(outputs, gnaw_json_int_at(json_object_get(difference, "path"), 0))
                        : NULL;
    if (json_array_size(outputs) > 1)
        json_array_append_new(
            moves,
            json_pack("{sO}", "only", wrong ? wrong : json_array_get(outputs, json_array_size(outputs) - 1)));
    json_array_append_new(moves, json_object());
    size_t index;
    json_t *output;
    json_array_foreach (outputs, index, output)
        if (output != wrong)
            json_array_append_new(moves, json_pack("{sO}", "without", output));
}

static GnawCase *apply(GnawSearch *search, const json_t *move, G_GNUC_UNUSED int variant) {
    const GnawGraph *graph = search->best.kase->graph;
    const json_t *only = json_object_get(move, "only");
    json_t *outputs = json_array(), *output;
    size_t index;
    json_array_foreach (graph->outputs, index, output)
        if (only ? json_equal(output, only) : !json_equal(output, json_object_get(move, "without")))
            json_array_append(outputs, output);
    json_t *changed = gnaw_json_with(graph->json, "outputs", outputs);
    json_object_del(changed, "bare_output");
    return gnaw_pass_keep_live(search, changed);
}

const GnawPass gnaw_pass_outputs = {"dropping outputs", list, apply, 1};
