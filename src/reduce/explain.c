/* Where in the compiler a failure comes from, and what makes it go. */
#include "graph/settings.h"
#include "reduce/steps.h"

/* Settings of torch._inductor.config, each with the value that turns something off. The narrowest come first.
 */
static const struct {
    const char *name, *value;
} switches[] = {
    {"constant_and_index_propagation", "false"},
    {"joint_graph_constant_folding", "false"},
    {"inplace_buffers", "false"},
    {"allow_buffer_reuse", "false"},
    {"comprehensive_padding", "false"},
    {"layout_optimization", "false"},
    {"reorder_for_locality", "false"},
    {"loop_ordering_after_fusion", "false"},
    {"split_reductions", "false"},
    {"unroll_reductions_threshold", "1"},
    {"epilogue_fusion", "false"},
    {"emulate_precision_casts", "true"},
    {"cpp.enable_tiling_heuristics", "false"},
    {"cpp.enable_loop_tail_vec", "false"},
    {"cpp.threads", "1"},
    {"pattern_matcher", "false"},
    {"use_pre_grad_passes", "false"},
    {"use_joint_graph_passes", "false"},
    {"use_post_grad_passes", "false"},
    {"max_fusion_size", "1"},
    {"realize_opcount_threshold", "0"},
    {"cpp.simdlen", "1"},
};

typedef enum { PASSES, SAME_BUG, OTHER_TROUBLE } Outcome;

/* Of the first case, over as many runs as the search would give it. */
static Outcome find_outcome(GnawSearch *search, GnawCase *const *cases, guint count) {
    for (guint attempt = 0; attempt < search->tries; attempt++) {
        g_autoptr(json_t) verdict =
            gnaw_search_ask(search, cases, count, attempt, search->tries - 1 - attempt);
        /* An "ok" with a message is a failure that lacks the text of --check-str. */
        if (!gnaw_verdict_is(verdict, "ok") || json_object_get(verdict, "message"))
            return verdict && gnaw_verdict_may_be_same_bug(verdict, search->best.verdict) ? SAME_BUG
                                                                                          : OTHER_TROUBLE;
    }
    return PASSES;
}

json_t *gnaw_search_try_instead(GnawSearch *search, GnawCase *kase, GError **error) {
    json_t *verdict = NULL;
    for (guint attempt = 0; attempt < search->tries && (!attempt || gnaw_verdict_is(verdict, "ok"));
         attempt++) {
        json_decref(verdict);
        verdict = gnaw_search_ask(search, &kase, 1, attempt, search->tries - 1 - attempt);
    }
    if (!verdict)
        g_propagate_error(error, g_steal_pointer(&search->error));
    return verdict;
}

static const char *find_stage(GnawSearch *search) {
    static const char *const stages[] = {"eager", "aot_eager"};
    g_autoptr(GnawCase) no_mode = gnaw_case_with_setting(search->best.kase, "mode", NULL);
    g_autoptr(GnawCase) plain = gnaw_case_with_setting(no_mode, "options", NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(stages); i++) {
        g_autoptr(GnawCase) kase = gnaw_case_with_setting(plain, "backend", json_string(stages[i]));
        if (find_outcome(search, &kase, 1) == SAME_BUG)
            return stages[i];
    }
    return gnaw_settings_backend(search->best.kase->settings);
}

static void find_workarounds(GnawSearch *search, json_t *found) {
    enum { COUNT = G_N_ELEMENTS(switches) };
    GnawCase *cases[COUNT];
    json_t *settings[COUNT];
    for (guint i = 0; i < COUNT; i++) {
        g_autofree char *name = g_strconcat("torch._inductor.config.", switches[i].name, NULL);
        settings[i] = json_pack("{so}", name, json_loads(switches[i].value, JSON_DECODE_ANY, NULL));
        json_t *config = json_copy(settings[i]);
        json_object_update_missing(config, json_object_get(search->best.kase->settings, "config"));
        cases[i] = gnaw_case_with_setting(search->best.kase, "config", config);
    }
    for (guint i = 0; i < COUNT; i++) {
        if (find_outcome(search, cases + i, COUNT - i) == PASSES)
            json_object_update(found, settings[i]);
        json_decref(settings[i]);
        gnaw_case_unref(cases[i]);
    }
}

json_t *gnaw_search_explain(GnawSearch *search, GError **error) {
    /* A workaround must hold all the way to the result. */
    g_autoptr(json_t) verdict = gnaw_json_with(search->best.verdict, "early", NULL);
    gnaw_finding_set(&search->best, search->best.kase, verdict);
    search->phase = "explaining";
    search->hasty = gnaw_verdict_is(verdict, "hang");
    const char *stage = find_stage(search);
    const GnawBackend *backend = gnaw_settings_traits(search->best.kase->settings);
    g_autoptr(json_t) workarounds =
        backend->has_kernels && g_str_equal(stage, backend->name) ? json_object() : NULL;
    if (workarounds)
        find_workarounds(search, workarounds);
    if (!search->error)
        return json_pack("{sssO*}", "stage", stage, "workarounds", workarounds);
    g_propagate_error(error, g_steal_pointer(&search->error));
    return NULL;
}
