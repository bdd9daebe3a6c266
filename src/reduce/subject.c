#include "graph/symbols.h"
#include "harness/backend.h"
#include "reduce/passes/pass.h"

static const GnawPass *const cutting[] = {&gnaw_pass_outputs,
                                          &gnaw_pass_kinds,
                                          &gnaw_pass_ops,
                                          &gnaw_pass_bypass,
                                          &gnaw_pass_inline,
                                          &gnaw_pass_bodies,
                                          NULL};
static const GnawPass *const shrinking[] = {
    &gnaw_pass_settings, &gnaw_pass_flags,  &gnaw_pass_symbols,  &gnaw_pass_layout,    &gnaw_pass_sizes,
    &gnaw_pass_axes,     &gnaw_pass_values, &gnaw_pass_keywords, &gnaw_pass_arguments, NULL};

static const GnawGraph *graph_of(const GnawParts *parts) {
    return ((const GnawRecording *)parts->data)->kase->graph;
}

static guint size(const void *kase) {
    return gnaw_case_size(kase);
}

static void *cut(GnawSearch *search, const GnawParts *parts, bool *keep, bool urgent) {
    gnaw_cut_add_needed(parts->data, keep, GNAW_CUT_SCOPES);
    return gnaw_search_cut(search, parts->data, keep, GNAW_CUT_SCOPES, urgent);
}

static char *kind(const GnawParts *parts, guint part) {
    return gnaw_rank_kind(&graph_of(parts)->nodes[part]);
}

static void find_neighbours(const GnawParts *parts, const bool *keep, bool *neighbours) {
    const GnawNode *nodes = graph_of(parts)->nodes;
    for (guint i = parts->first; i < parts->end; i++)
        for (guint k = 0; k < nodes[i].n_operands; k++) {
            neighbours[i] |= keep[nodes[i].operands[k]];
            neighbours[nodes[i].operands[k]] |= keep[i];
        }
}

static bool has_part(const GnawParts *parts, guint part, const void *smaller) {
    const GnawGraph *graph = ((const GnawCase *)smaller)->graph;
    return gnaw_graph_find(graph, graph_of(parts)->nodes[part].name) >= (int)graph->n_inputs;
}

static bool *slice(const GnawSearch *search, const GnawParts *parts) {
    return gnaw_rank_slice(parts->data, search->best.subject, search->best.verdict);
}

static bool is_bulky(const void *kase) {
    return gnaw_case_input_bytes(kase) > 1024;
}

static void *decompose(GnawSearch *search) {
    GnawCaseOracle *oracle = (GnawCaseOracle *)search->options.oracle;
    const GnawCase *kase = gnaw_best_case(search);
    /* Tracing would lose the backward pass and the symbols. */
    if (!oracle->decompose || kase->settings.backward || gnaw_case_is_dynamic(kase))
        return NULL;
    search->phase = "decomposing";
    g_autoptr(json_t) json = oracle->decompose(&oracle->oracle, kase, &search->error);
    return json ? gnaw_case_from_json(json, kase->store, NULL) : NULL;
}

static void *make_judgeable(GnawSearch *search) {
    return gnaw_case_with_config(search->best.subject, GNAW_EAGER_RANDOMNESS, GNAW_ARG_OF_BOOL(true));
}

/* Gives the ops the values that they have after all that was done to their inputs. */
static void *refresh(GnawSearch *search) {
    const GnawRecording *recording = gnaw_search_recording(search);
    if (!recording)
        return NULL;
    GnawDraft draft = gnaw_draft_begin(recording->kase);
    gnaw_arena_own(draft.kase.arena, gnaw_arena_ref(recording->arena), (GDestroyNotify)gnaw_arena_unref);
    for (guint i = draft.graph.n_inputs; i < draft.graph.n_nodes; i++)
        *gnaw_draft_value(&draft, &draft.graph.nodes[i]) = gnaw_recording_value(recording, i);
    return gnaw_draft_finish(&draft);
}

static void *with_backend(const GnawSearch *search, const char *backend) {
    GnawSettings settings = gnaw_best_case(search)->settings;
    settings.backend = backend;
    return gnaw_case_with_settings(search->best.subject, &settings);
}

static void *make_quicker(GnawSearch *search) {
    bool compiles = search->options.oracle->part_cost > 0;
    const char *quicker = gnaw_backend_for(&gnaw_best_case(search)->settings, !compiles)->quicker;
    return quicker ? with_backend(search, quicker) : NULL;
}

static void *make_as_original(GnawSearch *search) {
    const GnawCase *original = search->original.subject;
    return with_backend(search, gnaw_backend_for(&original->settings, false)->name);
}

const GnawSubjectType gnaw_graph_subject = {
    .ref = (void *(*)(const void *))gnaw_case_ref,
    .unref = (GDestroyNotify)gnaw_case_unref,
    .key = (void (*)(const void *, char *))gnaw_case_key,
    .size = size,
    .split = gnaw_search_split_case,
    .free_parts = (GDestroyNotify)gnaw_recording_free,
    .cut = cut,
    .cutting = cutting,
    .shrinking = shrinking,
    .kind = kind,
    .find_neighbours = find_neighbours,
    .has_part = has_part,
    .rank = gnaw_rank,
    .slice = slice,
    .is_bulky = is_bulky,
    .decompose = decompose,
    .begin = gnaw_search_drop_repeats,
    .make_judgeable = make_judgeable,
    .refresh = refresh,
    .make_quicker = make_quicker,
    .make_as_original = make_as_original,
};

/* A bisection of the whole module costs less than one for each level of calls. */
static void open_calls(GnawSearch *search) {
    GnawCaseOracle *oracle = (GnawCaseOracle *)search->options.oracle;
    const GnawCase *kase = gnaw_best_case(search);
    search->phase = "inlining calls";
    g_autoptr(json_t) json = oracle->decompose(&oracle->oracle, kase, &search->error);
    gnaw_search_try_one(search, json ? gnaw_case_from_json(json, kase->store, NULL) : NULL);
}

/* An op's attributes spell out its sizes, so those stay as they are. */
const GnawSubjectType gnaw_module_subject = {
    .ref = (void *(*)(const void *))gnaw_case_ref,
    .unref = (GDestroyNotify)gnaw_case_unref,
    .key = (void (*)(const void *, char *))gnaw_case_key,
    .size = size,
    .split = gnaw_search_split_case,
    .free_parts = (GDestroyNotify)gnaw_recording_free,
    .cut = cut,
    .cutting = (const GnawPass *const[]){&gnaw_pass_outputs, &gnaw_pass_kinds, &gnaw_pass_ops,
                                         &gnaw_pass_bypass, &gnaw_pass_inline, &gnaw_pass_regions, NULL},
    .shrinking = (const GnawPass *const[]){&gnaw_pass_values, NULL},
    .kind = kind,
    .find_neighbours = find_neighbours,
    .has_part = has_part,
    .rank = gnaw_rank,
    .slice = slice,
    .begin = open_calls,
};
