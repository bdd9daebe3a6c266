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
