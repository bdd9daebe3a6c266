/* Drops modes, options and imports. */
#include "reduce/passes/pass.h"

static const char *const optional[] = {
    "backward", "grad",          "inference",        "autocast",       "mode",           "options", "config",
    "threads",  "default_dtype", "matmul_precision", "fp32_precision", "deterministic",  "imports", "path",
    "device",   "flags",         "sdpa_in_order",    "sdpa",           "flush_denormal",
};

static bool is_plainly_needed(const GnawSearch *search, const char *key) {
    const json_t *settings = search->best.kase->settings;
    const char *backend = gnaw_json_get_string(settings, "backend");
    const char *wrong = gnaw_json_get_string(json_object_get(search->best.verdict, "difference"), "what");
    if (g_str_equal(key, "path"))
        return (backend && strchr(backend, ':')) || json_object_get(settings, "imports");
    return (g_str_equal(key, "backward") || g_str_equal(key, "grad")) && g_strcmp0(wrong, "gradient") == 0;
}

static void list(GnawSearch *search, json_t *moves) {
    g_autoptr(json_t) all = json_array();
    g_autoptr(json_t) single = json_array();
    for (size_t i = 0; i < G_N_ELEMENTS(optional); i++) {
        json_t *setting = json_object_get(search->best.kase->settings, optional[i]), *entry;
        const char *name;
        if (!setting || is_plainly_needed(search, optional[i]))
            continue;
        json_array_append_new(all, json_string(optional[i]));
        json_array_append_new(single, json_pack("{s[s]}", "keys", optional[i]));
        json_object_foreach (json_object_size(setting) > 1 ? setting : NULL, name, entry)
            json_array_append_new(single, json_pack("{ssss}", "in", optional[i], "entry", name));
    }
    if (json_array_size(all) > 1)
        json_array_append_new(moves, json_pack("{sssO}", "id", "all", "keys", all));
    json_array_extend(moves, single);
}

static json_t *without_gradient(G_GNUC_UNUSED GnawSearch *search, const GnawNode *input,
                                G_GNUC_UNUSED const json_t *move) {
    json_t *value = gnaw_json_with(input->value, "requires_grad", NULL);
    json_object_del(value, "non_leaf");
    return value;
}

static GnawCase *apply(GnawSearch *search, const json_t *move, G_GNUC_UNUSED int variant) {
    const GnawCase *kase = search->best.kase;
    const char *holder = gnaw_json_get_string(move, "in");
    if (holder)
        return gnaw_case_with_setting(kase, holder,
                                      gnaw_json_with(json_object_get(kase->settings, holder),
                                                     gnaw_json_get_string(move, "entry"), NULL));
    json_t *settings = json_copy((json_t *)kase->settings), *key;
    size_t index;
    json_array_foreach (json_object_get(move, "keys"), index, key)
        json_object_del(settings, json_string_value(key));
    bool loses_grad = json_object_get(kase->settings, "grad") && !json_object_get(settings, "grad");
    if (loses_grad)
        json_object_del(settings, "backward");
    g_autoptr(GnawCase) base =
        loses_grad ? gnaw_pass_change_inputs(search, move, without_gradient) : gnaw_case_ref(kase);
    g_autoptr(json_t) json = gnaw_json_with(base->json, "settings", settings);
    return gnaw_case_new(json, kase->store, NULL);
}

const GnawPass gnaw_pass_settings = {"dropping settings", list, apply, 1, false};
