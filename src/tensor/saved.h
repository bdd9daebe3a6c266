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
} GnawSavedTensor;

/* An empty array that owns the GnawSavedTensor objects in it. */
GPtrArray *gnaw_saved_list_new(void);

/* Reads a .pt or a .npy file, told apart by content, into such an array, with `conj` and `neg` applied to the
 * values. Failing is GNAW_ERROR_INPUT, and the message names the file. */
GPtrArray *gnaw_saved_read(const char *path, GError **error);

/* Whether the bytes start like a file of either format. */
bool gnaw_saved_recognises(GBytes *bytes);
