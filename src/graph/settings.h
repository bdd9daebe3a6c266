/* How a case is run: the "settings" object of docs/case-format.md. */
#pragma once

#include "graph/value.h"

bool gnaw_settings_verify(const json_t *settings, GError **error);

/* A backend's name, or "module:function". */
const char *gnaw_settings_backend(const json_t *settings);

typedef struct {
    const char *name;    /* NULL for any other backend of torch.compile */
    bool has_kernels;    /* Inductor's, with its switches */
    bool has_gradients;  /* false if it compiles only the forward pass */
    const char *warm_up; /* what the workers' parent compiles with before it forks */
} GnawBackend;

const GnawBackend *gnaw_settings_traits(const json_t *settings);
bool gnaw_settings_has_gradients(const json_t *settings);

/* A copy of `settings` with `overrides` on top. Lists and objects are joined, and another backend loses the
 * "mode" and "options" of the one before. */
json_t *gnaw_settings_override(const json_t *settings, const json_t *overrides);

/* A copy in which Inductor draws the random numbers that eager mode does, so that values can be judged. */
json_t *gnaw_settings_with_eager_randomness(const json_t *settings);
