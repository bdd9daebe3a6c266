/* Drops modes, options and imports. */
#include "reduce/passes/pass.h"

typedef struct {
    const GnawSetting *setting; /* NULL for all that can go */
    const GnawArg *entry;       /* of a dict or a list, or NULL for all of it */
} Move;

static bool can_go(const GnawSearch *search, const GnawSetting *setting) {
    const GnawSettings *settings = &gnaw_best_case(search)->settings;
    const char *key = setting->key;
    if (gnaw_settings_get(settings, setting).kind == GNAW_ARG_NONE || g_str_equal(key, "torch") ||
        g_str_equal(key, "backend"))
        return false;
    if (g_str_equal(key, "path"))
        return !strchr(gnaw_settings_backend(settings), ':') && settings->imports.kind == GNAW_ARG_NONE;
    return search->best.verdict->wrong.what != GNAW_GRADIENT ||
           !(g_str_equal(key, "backward") || g_str_equal(key, "grad"));
}

static void list(GnawSearch *search, GnawMoves *moves) {
    guint count = 0;
    for (const GnawSetting *setting = gnaw_all_settings; setting->key; setting++)
        count += can_go(search, setting);
    if (count > 1)
        gnaw_add_move(moves, (Move){0}, "all");
    for (const GnawSetting *setting = gnaw_all_settings; setting->key; setting++) {
        GnawArg value = gnaw_settings_get(&gnaw_best_case(search)->settings, setting);
        if (!can_go(search, setting))
            continue;
        gnaw_add_move(moves, ((Move){setting, NULL}), "%s", setting->key);
        for (guint i = 0; value.kind == GNAW_ARG_DICT && value.count > 1 && i < value.count; i++)
            gnaw_add_move(moves, ((Move){setting, &value.items[i]}), "%s %s", setting->key,
                          value.items[i].key);
        /* The last first, since a statement may need those before it. */
        for (guint i = value.count; g_str_equal(setting->key, "definitions") && value.count > 1 && i-- > 0;)
            gnaw_add_move(moves, ((Move){setting, &value.items[i]}), "%s", value.items[i].text);
    }
}

static void *apply(GnawSearch *search, const void *data, G_GNUC_UNUSED int variant) {
    const Move *move = data;
    GnawDraft draft = gnaw_draft_begin(search->best.subject);
    GnawSettings *settings = &draft.kase.settings;
    for (const GnawSetting *setting = gnaw_all_settings; setting->key; setting++) {
        GnawArg value = gnaw_settings_get(settings, setting);
        if (move->setting ? setting == move->setting : can_go(search, setting))
            gnaw_settings_set(settings, setting,
                              move->entry ? gnaw_arg_without(draft.kase.arena, &value, move->entry)
                                          : (GnawArg){0});
    }
    bool loses_grad = gnaw_best_case(search)->settings.grad && !settings->grad;
    settings->backward &= !loses_grad;
    for (guint i = 0; loses_grad && i < draft.graph.n_inputs; i++) {
        GnawValue *value = gnaw_draft_value(&draft, &draft.graph.nodes[i]);
        value->requires_grad = value->non_leaf = false;
    }
    return gnaw_draft_finish(&draft);
}

const GnawPass gnaw_pass_settings = {.phase = "dropping settings", .list = list, .apply = apply};
