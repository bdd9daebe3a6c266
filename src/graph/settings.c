#include "graph/settings.h"

#include "graph/devices.h"

static bool is_flag(const json_t *json) {
    return json_is_boolean(json);
}

static bool is_text(const json_t *json) {
    return json_is_string(json);
}

static bool is_count(const json_t *json) {
    return json_integer_value(json) > 0 && json_integer_value(json) <= 65536;
}

static bool is_strictness(const json_t *json) {
    return is_flag(json) || g_strcmp0(json_string_value(json), "warn") == 0;
}

static bool is_dtype(const json_t *json) {
    return gnaw_dtype_find(json_string_value(json));
}

static bool is_module(const json_t *json) {
    return gnaw_is_dotted_name(json_string_value(json));
}

static bool is_word(const json_t *json) {
    return gnaw_is_identifier(json_string_value(json));
}

static bool is_device(const json_t *json) {
    return gnaw_device_is_name(json_string_value(json));
}

static bool is_argument(const json_t *arg, G_GNUC_UNUSED void *data) {
    return gnaw_arg_verify(arg, NULL) && !gnaw_arg_node(arg) && !json_object_get(arg, "graph");
}

static bool is_constant(const json_t *json) {
    return gnaw_arg_walk(json, is_argument, NULL);
}

static bool is_backend(const json_t *json) {
    if (!json_is_string(json))
        return false;
    g_auto(GStrv) parts = g_strsplit(json_string_value(json), ":", 2);
    return parts[0] && (!parts[1] || (gnaw_is_dotted_name(parts[0]) && gnaw_is_dotted_name(parts[1])));
}

typedef struct {
    const char *key;
    enum { ONE, LIST, MAP } holder; /* the keys of a map are dotted names */
    bool (*is_sound)(const json_t *json);
} Setting;

static const Setting known[] = {
    {"backend", ONE, is_backend},     {"mode", ONE, is_text},
    {"options", MAP, is_constant},    {"grad", ONE, is_flag},
    {"backward", ONE, is_flag},       {"inference", ONE, is_flag},
    {"autocast", MAP, is_dtype},      {"threads", ONE, is_count},
    {"default_dtype", ONE, is_dtype}, {"matmul_precision", ONE, is_text},
    {"fp32_precision", MAP, is_text}, {"deterministic", ONE, is_strictness},
    {"config", MAP, is_constant},     {"imports", LIST, is_module},
    {"path", LIST, is_text},          {"torch", ONE, is_text},
    {"device", ONE, is_device},       {"flags", MAP, is_constant},
    {"sdpa", LIST, is_word},          {"sdpa_in_order", ONE, is_flag},
    {"flush_denormal", ONE, is_flag},
};

static bool is_sound(const Setting *setting, json_t *json) {
    const char *key;
    size_t index;
    json_t *item;
    if (setting->holder == ONE)
        return setting->is_sound(json);
    json_array_foreach (json, index, item)
        if (!setting->is_sound(item))
            return false;
    json_object_foreach (json, key, item)
        if (!gnaw_is_dotted_name(key) || !setting->is_sound(item))
            return false;
    return setting->holder == LIST ? json_is_array(json) : json_is_object(json);
}

bool gnaw_settings_verify(const json_t *settings, GError **error) {
    const char *key;
    json_t *json;
    if (!json_is_object(settings))
        return gnaw_bad_input(error, "a case needs the object \"settings\"");
    json_object_foreach ((json_t *)settings, key, json) {
        size_t i = 0;
        while (i < G_N_ELEMENTS(known) && !g_str_equal(known[i].key, key))
            i++;
        if (i == G_N_ELEMENTS(known))
            return gnaw_bad_input(error, "unknown setting \"%.40s\"", key);
        if (!is_sound(&known[i], json)) {
            g_autofree char *text = gnaw_json_text(json);
            return gnaw_bad_input(error, "the setting \"%s\" cannot be %.80s", key, text);
        }
    }
    return true;
}

const char *gnaw_settings_backend(const json_t *settings) {
    const char *backend = gnaw_json_get_string(settings, "backend");
    return backend ? backend : "inductor";
}

static const GnawBackend backends[] = {
    {"inductor", .has_kernels = true, .has_gradients = true, .warm_up = "inductor"},
    {"aoti", .has_kernels = true, .warm_up = "inductor"},
    {"xla", .warm_up = "stablehlo"},
    {NULL, .has_gradients = true, .warm_up = "aot_eager"},
};

const GnawBackend *gnaw_settings_traits(const json_t *settings) {
    const GnawBackend *backend = backends;
    while (backend->name && !g_str_equal(backend->name, gnaw_settings_backend(settings)))
        backend++;
    return backend;
}

bool gnaw_settings_has_gradients(const json_t *settings) {
    return gnaw_settings_traits(settings)->has_gradients;
}

json_t *gnaw_settings_override(const json_t *settings, const json_t *overrides) {
    json_t *result = json_copy((json_t *)settings), *given;
    const char *key, *backend = gnaw_json_get_string(overrides, "backend");
    if (backend && !g_str_equal(backend, gnaw_settings_backend(settings))) {
        json_object_del(result, "mode");
        json_object_del(result, "options");
    }
    json_object_foreach ((json_t *)overrides, key, given) {
        json_t *own = json_object_get(result, key);
        bool joins = json_is_array(own) || json_is_object(own);
        json_t *merged = json_copy(joins ? own : given);
        if (joins)
            (json_is_array(own) ? json_array_extend : json_object_update)(merged, given);
        json_object_set_new(result, key, merged);
    }
    return result;
}

json_t *gnaw_settings_with_eager_randomness(const json_t *settings) {
    g_autoptr(json_t) overrides =
        json_pack("{s{sb}}", "config", "torch._inductor.config.fallback_random", true);
    return gnaw_settings_override(settings, overrides);
}
