/* Shorthands over jansson. Getters accept NULL and values of the wrong type, and then give the default. */
#pragma once

#include "base/error.h"

#include <jansson.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

enum { GNAW_JSON_MAX_BYTES = 512 << 20 };
#define GNAW_JSON_MAX_DEPTH 128
#define GNAW_JSON_TOO_DEEP "nested deeper than the limit of " G_STRINGIFY(GNAW_JSON_MAX_DEPTH) " levels"

/* Call before parsing: rejects text that is too long, and skips a byte order mark. */
bool gnaw_json_prepare_text(const char **text, size_t *size, GError **error);

/* Text that is not JSON, or is past the limits, is GNAW_ERROR_INPUT. */
json_t *gnaw_json_parse(const char *text, size_t size, GError **error);
json_t *gnaw_json_read(const char *path, GError **error);

/* Serialises to a single line. Free the result with g_free. */
char *gnaw_json_text(const json_t *json);
/* Indented, for people to read. */
bool gnaw_json_write(const char *path, const json_t *json, GError **error);

/* A string from any bytes: what is not UTF-8 becomes U+FFFD. */
json_t *gnaw_json_string(const char *bytes);
/* Convert between a string vector and a JSON array. NULL gives an empty array, and the reverse. */
json_t *gnaw_json_words(char **words);
GStrv gnaw_json_to_words(const json_t *array);

static inline const char *gnaw_json_get_string(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

static inline int64_t gnaw_json_get_int(const json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}

static inline double gnaw_json_get_number(const json_t *object, const char *key) {
    return json_number_value(json_object_get(object, key));
}

static inline bool gnaw_json_get_bool(const json_t *object, const char *key) {
    return json_is_true(json_object_get(object, key));
}

static inline int64_t gnaw_json_int_at(const json_t *array, size_t index) {
    return json_integer_value(json_array_get(array, index));
}

/* A shallow copy of `object` in which `key` is `value` (stolen), or is absent if `value` is NULL. */
json_t *gnaw_json_with(const json_t *object, const char *key, json_t *value);
