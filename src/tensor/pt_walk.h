/* What the files that go through the pickle of a .pt share. */
#pragma once

#include "tensor/archive.h"
#include "tensor/pickle.h"
#include "tensor/pt.h"

typedef struct {
    GnawArchive *archive; /* NULL for the older format, */
    GHashTable *storages; /* which fills this with GBytes by key */
    GPtrArray *found, *values;
    GString *name;
    GHashTable *entered; /* the containers around the current value, and all objects so far -> their names */
    GHashTable *copies;  /* data that had to be decoded -> its GBytes, which all its views share */
    int depth, steps;
} GnawPtWalk;

/* The id of a storage is ("storage", class, key, device, count). */
enum { GNAW_PT_ID_CLASS = 1, GNAW_PT_ID_KEY, GNAW_PT_ID_DEVICE };

/* Takes the arguments and the state of a call whose meaning gnaw knows. */
typedef bool (*GnawPtBuilder)(GnawPtWalk *walk, const GnawPickleValue *call, GError **error);

/* pt_walk.c */

bool gnaw_pt_visit(GnawPtWalk *walk, const GnawPickleValue *value, GError **error);
/* Visits it with `part` added to the name. */
bool gnaw_pt_visit_as(GnawPtWalk *walk, const char *part, const GnawPickleValue *value, GError **error);

/* Add something under the present name. */
GnawSavedTensor *gnaw_pt_add_tensor(GnawPtWalk *walk, GError **error);
void gnaw_pt_add_unread(GnawPtWalk *walk, const char *what);

/* Sets the rank and the shape from a sequence of integers. */
bool gnaw_pt_read_shape(const GnawPickleValue *shape, GnawTensor *tensor, GError **error);

/* pt_torch.c and pt_numpy.c. Each gives NULL for a call that is not one of its own. */

GnawPtBuilder gnaw_pt_torch_builder(const GnawPickleValue *call);
GnawPtBuilder gnaw_pt_numpy_builder(const GnawPickleValue *call);
