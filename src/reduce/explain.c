/* Where in the compiler a failure comes from, and what makes it go. */
#include "graph/draft.h"
#include "harness/backend.h"
#include "reduce/subject.h"

#define OFF                                                                                                  \
    { .kind = GNAW_ARG_BOOL }
#define ON                                                                                                   \
    { .kind = GNAW_ARG_BOOL, .integer = 1 }
#define AT(number)                                                                                           \
    { .kind = GNAW_ARG_INT, .integer = (number) }

/* A setting, with the value that turns something off. */
typedef struct {
    const char *name;
    GnawArg value;
} Switch;

/* Of torch._inductor.config. In each table the narrowest come first. */
static const Switch of_inductor[] = {
    {"constant_and_index_propagation", OFF},
    {"joint_graph_constant_folding", OFF},
    {"inplace_buffers", OFF},
    {"allow_buffer_reuse", OFF},
    {"comprehensive_padding", OFF},
    {"layout_optimization", OFF},
    {"reorder_for_locality", OFF},
    {"loop_ordering_after_fusion", OFF},
    {"split_reductions", OFF},
    {"unroll_reductions_threshold", AT(1)},
    {"epilogue_fusion", OFF},
    {"emulate_precision_casts", ON},
    {"cpp.enable_tiling_heuristics", OFF},
    {"cpp.enable_loop_tail_vec", OFF},
    {"cpp.threads", AT(1)},
    {"pattern_matcher", OFF},
    {"use_pre_grad_passes", OFF},
    {"use_joint_graph_passes", OFF},
    {"use_post_grad_passes", OFF},
    {"max_fusion_size", AT(1)},
    {"realize_opcount_threshold", AT(0)},
    {"cpp.simdlen", AT(1)},
    {0},
};

static const Switch of_autograd[] = {
    {"view_replay_for_aliased_outputs", OFF}, {"donated_buffer", OFF}, {"cse", OFF}, {0}};

static const Switch of_dynamo[] = {
    {"specialize_float", ON},
    {"capture_scalar_outputs", OFF},
    {"capture_scalar_outputs", ON},
    {"capture_dynamic_output_shape_ops", OFF},
    {"capture_dynamic_output_shape_ops", ON},
    {"automatic_dynamic_shapes", OFF},
    {"trace_numpy", OFF},
    {0},
};

/* A package keeps its constants in its own way. */
static const Switch of_aoti[] = {
    {"always_keep_tensor_constants", ON}, {"aot_inductor.use_runtime_constant_folding", ON}, {0}};

const char *gnaw_search_find_first_backend(GnawSearch *search) {
    GnawSettings settings = gnaw_best_case(search)->settings;
    const char *own = gnaw_settings_backend(&settings);
    const char *const *earlier = gnaw_backend_for(&settings, false)->earlier;
    settings.mode = NULL;
    settings.options = (GnawArg){0};
    for (; earlier && *earlier && !g_str_equal(*earlier, own); earlier++) {
        settings.backend = *earlier;
        g_autoptr(GnawCase) kase = gnaw_case_with_settings(search->best.subject, &settings);
        g_autoptr(GnawVerdict) verdict = gnaw_search_try_instead(search, (void *[]){kase}, 1);
        if (gnaw_verdict_may_be_same_bug(verdict, search->best.verdict))
            return *earlier;
    }
    return own;
}

typedef struct {
    char name[96];
    GnawArg value;
} Candidate;

static void add_candidates(GArray *candidates, const char *module, const Switch *switches) {
    for (; switches->name; switches++) {
        Candidate candidate = {.value = switches->value};
        g_snprintf(candidate.name, sizeof candidate.name, "torch.%s.config.%s", module, switches->name);
        g_array_append_val(candidates, candidate);
    }
}

/* The settings of the stage that fails. A graph has been through Dynamo already. */
static GArray *list_candidates(const GnawCase *kase, const char *stage) {
    GArray *candidates = g_array_new(FALSE, FALSE, sizeof(Candidate));
    const GnawBackend *backend = gnaw_backend_for(&kase->settings, false);
    bool has_kernels = backend->has_kernels && g_str_equal(stage, backend->name);
    if (has_kernels && backend->exports)
        add_candidates(candidates, "_inductor", of_aoti);
    if (has_kernels)
        add_candidates(candidates, "_inductor", of_inductor);
    if (g_str_equal(stage, "aot_eager"))
        add_candidates(candidates, "_functorch", of_autograd);
    if (kase->source && !backend->exports)
        add_candidates(candidates, "_dynamo", of_dynamo);
    return candidates;
}

static json_t *find_workarounds(GnawSearch *search, const GArray *candidates, guint most) {
    json_t *found = json_object();
    guint count = candidates->len;
    /* Each that does not end a hang costs a wait, so for those the broadest come first. */
    bool backwards = most && search->short_timeout;
    g_autofree const Candidate **order = g_new(const Candidate *, count);
    g_autofree void **cases = g_new(void *, count);
    for (guint i = 0; i < count; i++) {
        order[i] = &g_array_index(candidates, Candidate, backwards ? count - 1 - i : i);
        cases[i] = gnaw_case_with_config(search->best.subject, order[i]->name, order[i]->value);
    }
    for (guint i = 0; i < count && (!most || json_object_size(found) < (backwards ? 1 : most)); i++) {
        g_autoptr(GnawVerdict) verdict = gnaw_search_try_instead(search, cases + i, count - i);
        if (gnaw_verdict_passes(verdict))
            json_object_set_new(found, order[i]->name, gnaw_arg_json(&order[i]->value));
    }
    for (guint i = 0; i < count; i++)
        gnaw_case_unref(cases[i]);
    return found;
}

json_t *gnaw_search_explain(GnawSearch *search, guint most, GError **error) {
    search->best.verdict->early = false; /* A workaround must hold all the way to the result. */
    search->phase = "explaining";
    search->short_timeout = search->best.verdict->kind == GNAW_HANG;
    const char *stage = gnaw_search_find_first_backend(search);
    g_autoptr(GArray) candidates = list_candidates(search->best.subject, stage);
    g_autoptr(json_t) workarounds = candidates->len ? find_workarounds(search, candidates, most) : NULL;
    return gnaw_search_is_sound(search, error)
               ? json_pack("{sssO*}", "stage", stage, "workarounds", workarounds)
               : NULL;
}
