#include "base/json.h"

#include "base/file.h"

static bool too_deep(json_t *json, int room) {
    const char *key;
    size_t index;
    json_t *child;
    if (room < 0)
        return true;
    json_array_foreach (json, index, child)
        if (too_deep(child, room - 1))
            return true;
    json_object_foreach (json, key, child)
        if (too_deep(child, room - 1))
            return true;
    return false;
}

json_t *gnaw_json_parse(const char *text, size_t size, GError **error) {
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    size_t skip = size >= 3 && memcmp(text, byte_order_mark, 3) == 0 ? 3 : 0;
    json_error_t problem;
    g_autoptr(json_t) json = json_loadb(size ? text + skip : "", size - skip, JSON_DECODE_ANY, &problem);
    if (!json)
        g_set_error(error, GNAW_ERROR, GNAW_ERROR_INPUT, "not valid JSON at line %d, column %d: %s",
                    problem.line, problem.column, problem.text);
    else if (too_deep(json, GNAW_JSON_MAX_DEPTH))
        g_set_error(error, GNAW_ERROR, GNAW_ERROR_INPUT, "nested deeper than the limit of %d levels",
                    GNAW_JSON_MAX_DEPTH);
    else
        return g_steal_pointer(&json);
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
    return gnaw_file_write_text(path, line, error);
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
