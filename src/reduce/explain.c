/* Where in the compiler a failure comes from, and what makes it go. */
#include "graph/draft.h"
#include "harness/backend.h"
#include "reduce/subject.h"

/* Settings of torch._inductor.config, each with the value that turns something off. The narrowest come first.
 */
#define OFF                                                                                                  \
    { .kind = GNAW_ARG_BOOL }
#define ON                                                                                                   \
    { .kind = GNAW_ARG_BOOL, .integer = 1 }
#define AT(number)                                                                                           \
    { .kind = GNAW_ARG_INT, .integer = (number) }
static const struct {
    const char *name;
    GnawArg value;
} switches[] = {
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
};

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

static json_t *find_workarounds(GnawSearch *search) {
    enum { COUNT = G_N_ELEMENTS(switches) };
    json_t *found = json_object();
    void *cases[COUNT];
    char names[COUNT][80];
    for (guint i = 0; i < COUNT; i++) {
        g_snprintf(names[i], sizeof names[i], "torch._inductor.config.%s", switches[i].name);
        cases[i] = gnaw_case_with_config(search->best.subject, names[i], switches[i].value);
    }
    for (guint i = 0; i < COUNT; i++) {
        g_autoptr(GnawVerdict) verdict = gnaw_search_try_instead(search, cases + i, COUNT - i);
        if (gnaw_verdict_is(verdict, GNAW_OK) && !verdict->message)
            json_object_set_new(found, names[i], gnaw_arg_json(&switches[i].value));
        gnaw_case_unref(cases[i]);
    }
    return found;
}

json_t *gnaw_search_explain(GnawSearch *search, GError **error) {
    search->best.verdict->early = false; /* A workaround must hold all the way to the result. */
    search->phase = "explaining";
    search->short_timeout = search->best.verdict->kind == GNAW_HANG;
    const char *stage = gnaw_search_find_first_backend(search);
    const GnawBackend *backend = gnaw_backend_for(&gnaw_best_case(search)->settings, false);
    g_autoptr(json_t) workarounds =
        backend->has_kernels && g_str_equal(stage, backend->name) ? find_workarounds(search) : NULL;
    return gnaw_search_is_sound(search, error)
               ? json_pack("{sssO*}", "stage", stage, "workarounds", workarounds)
               : NULL;
}
