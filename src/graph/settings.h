/* How a case is run: the "settings" object of docs/case-format.md. */
#pragma once

#include "graph/value.h"

bool gnaw_settings_verify(const json_t *settings, GError **error);

/* A backend's name, or "module:function". */
const char *gnaw_settings_backend(const json_t *settings);

/* False for the backends that compile only the forward pass. */
bool gnaw_settings_has_gradients(const json_t *settings);
