/* One `gnaw triage`: many reductions, and their groups. */
#pragma once

#include "session/session.h"

/* Of `options` it takes those that docs/triage.md lists. `ray` is an address, or NULL for this machine;
 * `device` is that of --device, or NULL. Gives the contents of triage.json, and if it was cut short sets
 * `error` too. */
json_t *gnaw_triage(const GnawSessionOptions *options, char **paths, const char *ray, const char *device,
                    GError **error);
