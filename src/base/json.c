#include "base/json.h"

#include "base/file.h"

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
