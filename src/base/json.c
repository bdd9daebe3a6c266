#include "base/json.h"

#include "base/file.h"

bool gnaw_json_prepare_text(const char **text, size_t *size, GError **error) {
    if (*size > GNAW_JSON_MAX_BYTES)
        return gnaw_bad_input(error, "%zu bytes of JSON are over the limit of %d", *size,
                              GNAW_JSON_MAX_BYTES);
    size_t byte_order_mark = *size >= 3 && memcmp(*text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    *text = *size ? *text + byte_order_mark : "";
    *size -= byte_order_mark;
    return true;
}

static bool is_within_depth(json_t *json, int levels) {
    const char *key;
    size_t index;
    json_t *item;
    json_array_foreach (json, index, item)
        if (!is_within_depth(item, levels - 1))
            return false;
    json_object_foreach (json, key, item)
        if (!is_within_depth(item, levels - 1))
            return false;
    return levels > 0 || !(json_is_array(json) || json_is_object(json));
}

json_t *gnaw_json_parse(const char *text, size_t size, GError **error) {
    json_error_t fault;
    if (!gnaw_json_prepare_text(&text, &size, error))
        return NULL;
    g_autoptr(json_t) json = json_loadb(text, size, JSON_DECODE_ANY, &fault);
    if (json && is_within_depth(json, GNAW_JSON_MAX_DEPTH))
        return g_steal_pointer(&json);
    if (json || json_error_code(&fault) == json_error_stack_overflow)
        (void)gnaw_bad_input(error, "its JSON is " GNAW_JSON_TOO_DEEP);
    else
        (void)gnaw_bad_input(error, "not valid JSON at line %d, column %d: %s", fault.line, fault.column,
                             fault.text);
    return NULL;
}

json_t *gnaw_json_read(const char *path, GError **error) {
    g_autoptr(GBytes) bytes = gnaw_file_map(path, GNAW_JSON_MAX_BYTES, error);
    if (!bytes)
        return NULL;
    json_t *json = gnaw_json_parse(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), error);
    if (!json)
        g_prefix_error(error, "%s: ", path);
    return json;
}

char *gnaw_json_text(const json_t *json) {
    return json_dumps(json, JSON_COMPACT | JSON_ENCODE_ANY);
}

bool gnaw_json_write(const char *path, const json_t *json, GError **error) {
    g_autofree char *text = json_dumps(json, JSON_INDENT(2));
    g_autofree char *line = g_strconcat(text, "\n", NULL);
    return gnaw_file_write(path, line, strlen(line), false, error);
}

json_t *gnaw_json_string(const char *bytes) {
    g_autofree char *text = g_utf8_make_valid(bytes, -1);
    return json_string(text);
}

json_t *gnaw_json_with(const json_t *object, const char *key, json_t *value) {
    json_t *copy = object ? json_copy((json_t *)object) : json_object();
    if (value)
        json_object_set_new(copy, key, value);
    else
        json_object_del(copy, key);
    return copy;
}

json_t *gnaw_json_words(char **words) {
    json_t *array = json_array();
    for (; words && *words; words++)
        json_array_append_new(array, gnaw_json_string(*words));
    return array;
}

GStrv gnaw_json_to_words(const json_t *array) {
    GStrv words = json_array_size(array) ? g_new0(char *, json_array_size(array) + 1) : NULL;
    for (size_t i = 0; words && i < json_array_size(array); i++)
        words[i] = g_strdup(json_string_value(json_array_get(array, i)));
    return words;
}
