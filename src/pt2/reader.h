/* What the files that read a .pt2 share. Its JSON follows torch/_export/serde/schema.py, in which a union is
 * an object with one key. */
#pragma once

#include "pt2/pt2.h"
#include "tensor/archive.h"
#include "tensor/pt.h"

/* Only the first error is kept. After it, functions return placeholders, so only loops need to check it. */
typedef struct {
    GError *error;
    GnawArchive *archive;
    const char *model; /* the name of the program in the archive */
    const char *store;
    json_t *origins;
    GHashTable *origin_numbers; /* a node's metadata as text -> its index in `origins` */
} GnawPt2Reader;

void gnaw_pt2_fail(GnawPt2Reader *reader, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* NULL after an error. */
json_t *gnaw_pt2_read_json(GnawPt2Reader *reader, const char *entry);

static inline const char *gnaw_pt2_tag(const json_t *choice) {
    const char *tag = json_object_iter_key(json_object_iter((json_t *)choice));
    return tag ? tag : "";
}

static inline json_t *gnaw_pt2_inside(const json_t *choice) {
    return json_object_iter_value(json_object_iter((json_t *)choice));
}

/* The name of the value that an argument stands for, or NULL for a constant or a list. */
const char *gnaw_pt2_name(const json_t *arg);

/* The rest give new references, in the forms of docs/case-format.md. */

/* An argument that is neither a list nor named. */
json_t *gnaw_pt2_constant(GnawPt2Reader *reader, const char *tag, const json_t *inside);

/* A size, stride or offset, as it was in the example. */
int64_t gnaw_pt2_example(const json_t *number);
json_t *gnaw_pt2_tensor_type(GnawPt2Reader *reader, const json_t *meta);
json_t *gnaw_pt2_type(GnawPt2Reader *reader, const json_t *graph, const char *name);

/* The index of a node's origin, or NULL. */
json_t *gnaw_pt2_origin(GnawPt2Reader *reader, const json_t *metadata);

/* The GnawSavedTensor objects of the example, which must outlive this, sorted by the input that they are for.
 */
typedef struct GnawPt2Examples GnawPt2Examples;
GnawPt2Examples *gnaw_pt2_examples_new(const json_t *module, const GPtrArray *tensors);
void gnaw_pt2_examples_free(GnawPt2Examples *examples);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GnawPt2Examples, gnaw_pt2_examples_free)
/* `input` counts the user's inputs, constant ones too. NULL if it has no example of this dtype and rank. */
const GnawSavedTensor *gnaw_pt2_examples_take(GnawPt2Examples *examples, guint input, const GnawTensor *type);

/* For each of the signature's inputs its value with its data, or null if the graph needs no input for it. */
json_t *gnaw_pt2_input_values(GnawPt2Reader *reader, const json_t *module);

json_t *gnaw_pt2_graph(GnawPt2Reader *reader, const json_t *module, const json_t *input_values);
