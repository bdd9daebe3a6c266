/* Arguments and values, which stay in the JSON form that docs/case-format.md describes. */
#pragma once

#include "base/json.h"
#include "tensor/tensor.h"

/* The name in {"node": name}, or NULL for any other argument. */
static inline const char *gnaw_arg_node(const json_t *arg) {
    return gnaw_json_get_string(arg, "node");
}

/* The array of a list or a tuple, or NULL for any other argument. */
json_t *gnaw_arg_items(const json_t *arg);

/* Visits `arg` and, depth first, each argument inside it, until `visit` gives false. */
bool gnaw_arg_walk(const json_t *arg, bool (*visit)(const json_t *arg, void *data), void *data);

/* A new reference to `arg` with parts replaced. `replace` gives a new reference to what stands for a part, or
 * NULL to keep it and look inside. What has not changed is shared. */
json_t *gnaw_arg_map(const json_t *arg, json_t *(*replace)(const json_t *arg, void *data), void *data);

/* Checks one argument's own form, not that of the arguments inside it. */
bool gnaw_arg_verify(const json_t *arg, GError **error);

static inline bool gnaw_value_is_tensor(const json_t *value) {
    return json_object_get(value, "dtype");
}

/* The dtype, shape and strides of a verified tensor value; `data` is NULL. */
GnawTensor gnaw_value_layout(const json_t *value);

/* The expression of a symbolic axis, or NULL for a static one. */
static inline const char *gnaw_value_symbol(const json_t *value, size_t axis) {
    return json_string_value(json_array_get(json_object_get(value, "sym"), axis));
}

/* The bytes of the storage that a tensor value is a view of. */
int64_t gnaw_value_bytes(const json_t *value);

bool gnaw_value_verify(const json_t *value, GError **error);

/* Whether text may stand in Python source: an identifier, or identifiers joined by dots. */
bool gnaw_is_identifier(const char *text);
bool gnaw_is_dotted_name(const char *text);
