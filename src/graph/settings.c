#include "graph/settings.h"

#include "graph/devices.h"

static bool is_flag(const GnawArg *arg) {
    return arg->kind == GNAW_ARG_BOOL;
}

static bool is_text(const GnawArg *arg) {
    return arg->kind == GNAW_ARG_STRING;
}

static bool is_count(const GnawArg *arg) {
    return gnaw_arg_int(arg) > 0 && gnaw_arg_int(arg) <= 65536;
}

static bool is_strictness(const GnawArg *arg) {
    return is_flag(arg) || g_strcmp0(gnaw_arg_string(arg), "warn") == 0;
}

static bool is_dtype(const GnawArg *arg) {
    return gnaw_dtype_find(gnaw_arg_string(arg));
}

static bool is_module(const GnawArg *arg) {
    return gnaw_is_dotted_name(gnaw_arg_string(arg));
}

static bool is_word(const GnawArg *arg) {
    return gnaw_is_identifier(gnaw_arg_string(arg));
}

static bool is_device(const GnawArg *arg) {
    return gnaw_device_is_name(gnaw_arg_string(arg));
}

static bool is_constant(const GnawArg *plain) {
    return gnaw_arg_decode_constant(plain, NULL);
}

static bool is_backend(const GnawArg *arg) {
    g_auto(GStrv) parts = g_strsplit(is_text(arg) ? arg->text : "", ":", 2);
    return parts[0] && (!parts[1] || (gnaw_is_dotted_name(parts[0]) && gnaw_is_dotted_name(parts[1])));
}

#define ROW(field, type, is_sound)                                                                           \
    { #field, GNAW_SETTING_##type, offsetof(GnawSettings, field), is_sound }

/* In the order in which a search tries to drop them. */
const GnawSetting gnaw_all_settings[] = {
    ROW(torch, TEXT, is_text),
    ROW(backend, TEXT, is_backend),
    ROW(backward, FLAG, is_flag),
    ROW(grad, FLAG, is_flag),
    ROW(inference, FLAG, is_flag),
    ROW(autocast, DICT, is_dtype),
    ROW(mode, TEXT, is_text),
    ROW(options, DICT, is_constant),
    ROW(config, DICT, is_constant),
    ROW(threads, COUNT, is_count),
    ROW(default_dtype, TEXT, is_dtype),
    ROW(matmul_precision, TEXT, is_text),
    ROW(fp32_precision, DICT, is_text),
    ROW(deterministic, ARG, is_strictness),
    ROW(imports, LIST, is_module),
    ROW(path, LIST, is_text),
    ROW(device, TEXT, is_device),
    ROW(flags, DICT, is_constant),
    ROW(sdpa_in_order, FLAG, is_flag),
    ROW(sdpa, LIST, is_word),
    ROW(flush_denormal, FLAG, is_flag),
    ROW(definitions, LIST, is_text),
    {0},
};

GnawArg gnaw_settings_get(const GnawSettings *settings, const GnawSetting *setting) {
    const void *field = (const char *)settings + setting->offset;
    switch (setting->type) {
    case GNAW_SETTING_TEXT:
        return GNAW_ARG_OF_TEXT(*(const char *const *)field ? GNAW_ARG_STRING : GNAW_ARG_NONE,
                                *(const char *const *)field);
    case GNAW_SETTING_FLAG:
        return *(const bool *)field ? GNAW_ARG_OF_BOOL(true) : (GnawArg){0};
    case GNAW_SETTING_COUNT:
        return *(const int64_t *)field ? GNAW_ARG_OF_INT(*(const int64_t *)field) : (GnawArg){0};
    default:
        return *(const GnawArg *)field;
    }
}

void gnaw_settings_set(GnawSettings *settings, const GnawSetting *setting, GnawArg arg) {
    void *field = (char *)settings + setting->offset;
    if (setting->type == GNAW_SETTING_TEXT)
        *(const char **)field = gnaw_arg_string(&arg);
    else if (setting->type == GNAW_SETTING_FLAG)
        *(bool *)field = gnaw_arg_is_true(&arg);
    else if (setting->type == GNAW_SETTING_COUNT)
        *(int64_t *)field = gnaw_arg_int(&arg);
    else
        *(GnawArg *)field = arg;
}

static bool is_sound(const GnawSetting *setting, const GnawArg *plain) {
    bool is_dict = setting->type == GNAW_SETTING_DICT;
    if (!is_dict && setting->type != GNAW_SETTING_LIST)
        return setting->is_sound(plain);
    if (plain->kind != (is_dict ? GNAW_ARG_DICT : GNAW_ARG_LIST))
        return false;
    gnaw_arg_foreach (item, plain)
        if ((is_dict && !gnaw_is_dotted_name(item->key)) || !setting->is_sound(item))
            return false;
    return true;
}

bool gnaw_settings_read(const GnawArg *plain, GnawSettings *settings, GError **error) {
    *settings = (GnawSettings){0};
    if (!gnaw_arg_is(plain, GNAW_ARG_DICT))
        return gnaw_bad_input(error, "a case needs the object \"settings\"");
    gnaw_arg_foreach (given, plain) {
        const GnawSetting *setting = gnaw_all_settings;
        while (setting->key && !g_str_equal(setting->key, given->key))
            setting++;
        if (!setting->key)
            return gnaw_bad_input(error, "unknown setting \"%.40s\"", given->key);
        g_autoptr(json_t) json = gnaw_arg_plain_json(given);
        g_autofree char *text = gnaw_json_text(json);
        if (!is_sound(setting, given))
            return gnaw_bad_input(error, "the setting \"%s\" cannot be %.80s", given->key, text);
        gnaw_settings_set(settings, setting, json_is_false(json) ? (GnawArg){0} : *given);
    }
    return true;
}

bool gnaw_settings_from_json(GnawArena *arena, const json_t *json, GnawSettings *settings, GError **error) {
    GnawArg plain = gnaw_arg_from_json(arena, json);
    return gnaw_settings_read(&plain, settings, error);
}

json_t *gnaw_settings_json(const GnawSettings *settings) {
    json_t *json = json_object();
    for (const GnawSetting *setting = gnaw_all_settings; setting->key; setting++) {
        GnawArg arg = gnaw_settings_get(settings, setting);
        if (arg.kind != GNAW_ARG_NONE)
            json_object_set_new(json, setting->key, gnaw_arg_items_json(&arg));
    }
    return json;
}

static GnawArg join(GnawArena *arena, GnawArg own, const GnawArg *given) {
    if (own.kind == GNAW_ARG_DICT) {
        gnaw_arg_foreach (item, given)
            own = gnaw_arg_with(arena, &own, item->key, item);
        return own;
    }
    GnawArg *items = gnaw_arena_array(arena, GnawArg, own.count + given->count);
    for (guint i = 0; i < own.count + given->count; i++)
        items[i] = i < own.count ? own.items[i] : given->items[i - own.count];
    return (GnawArg){.kind = GNAW_ARG_LIST, .count = own.count + given->count, .items = items};
}

void gnaw_settings_override(GnawArena *arena, GnawSettings *settings, const GnawSettings *overrides) {
    if (overrides->backend && !g_str_equal(overrides->backend, gnaw_settings_backend(settings))) {
        settings->mode = NULL;
        settings->options = (GnawArg){0};
    }
    for (const GnawSetting *setting = gnaw_all_settings; setting->key; setting++) {
        GnawArg own = gnaw_settings_get(settings, setting), given = gnaw_settings_get(overrides, setting);
        if (given.kind != GNAW_ARG_NONE)
            gnaw_settings_set(settings, setting, own.count ? join(arena, own, &given) : given);
    }
}
