/* The tensors of a file, whatever its format. */
#pragma once

#include "tensor/tensor.h"

typedef struct {
    char *name;        /* its path, as in "model.layers.0.weight"; "" if the file is just this tensor */
    GnawTensor tensor; /* a view of `storage` that is known to lie within it, at any alignment */
    GBytes *storage;   /* the same object for all views of one storage */
    int64_t offset;    /* of the view, in elements */
    char *device;      /* where it was when it was saved */
    bool requires_grad;
    bool conj, neg; /* the values are the conjugates or the negatives of those in memory */
    char *form;     /* NULL, or what else gives the numbers their meaning: "qint8, scale 0.1, zero point 3" */
} GnawSavedTensor;

typedef enum { GNAW_SAVED_TEXT, GNAW_SAVED_FLOAT, GNAW_SAVED_UNREAD } GnawSavedKind;

/* Something in a file that is not among its tensors. */
typedef struct {
    char *name;
    GnawSavedKind kind;
    char *text; /* equal for equal values. Of one that is unread, what it is: "a tensor without data" */
    double real;
} GnawSavedValue;

enum { GNAW_SAVED_MAX_VALUES = 1 << 18 }; /* one unread value stands for all further ones */

/* An empty array that owns the GnawSavedTensor objects in it. */
GPtrArray *gnaw_saved_list_new(void);

/* Adds a tensor on the CPU, for the caller to fill in. */
GnawSavedTensor *gnaw_saved_add(GPtrArray *tensors, const char *name);

/* Likewise for GnawSavedValue objects. A reader's `values` is NULL if its caller wants only tensors. */
GPtrArray *gnaw_saved_values_new(void);
void gnaw_saved_add_value(GPtrArray *values, GnawSavedValue value); /* copies the strings */
/* Adds text or bytes, of which a long or unprintable one is cut short and told apart by its hash. */
void gnaw_saved_add_bytes(GPtrArray *values, const char *name, const char *bytes, size_t size);

/* Reads a .pt, .npy, .npz or .safetensors file, told apart by content, into an array of tensors, with `conj`
 * and `neg` applied to the values. Failing is GNAW_ERROR_INPUT, and the message names the file. */
GPtrArray *gnaw_saved_read(const char *path, GPtrArray *values, GError **error);

/* Whether the bytes start like a file of one of those formats. */
bool gnaw_saved_recognises(GBytes *bytes);
