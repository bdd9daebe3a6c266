/* Writing a trace from inside the traced program; docs/tracing.md describes the index.
 *
 * A process has one recorder, which reads its options from GNAW_TRACE at the first launch. Any thread may
 * call, and launches may nest. The callers are generated code that cannot handle an error, so a recorder that
 * cannot go on says why on stderr and ends the process with GNAW_GAVE_UP. */
#pragma once

#include "base/process.h"
#include "tensor/tensor.h"

enum { GNAW_RECORDER_STOPPED = 112 }; /* the exit status of a process that --stop-at-nan ended */

typedef struct GnawLaunch GnawLaunch;

/* Counts a launch, and returns NULL if the options leave it out. `site` is the base64 of the JSON that
 * describes this place in the generated code. */
GnawLaunch *gnaw_launch_begin(const char *site);

int64_t gnaw_launch_number(const GnawLaunch *launch);

/* If not, the launch need not be given its tensors. */
bool gnaw_launch_wants_tensors(const GnawLaunch *launch);

/* Gives the site's next tensor, in host memory of which `room` bytes belong to its storage. */
void gnaw_launch_add(GnawLaunch *launch, const GnawTensor *tensor, int64_t room, const char *device);

/* Stands for the site's next tensor where that cannot be read. With `warn`, the user is told once on stderr.
 */
void gnaw_launch_add_unread(GnawLaunch *launch, const char *reason, bool warn);

/* Call this right before the kernel, then add the tensors again. */
void gnaw_launch_start(GnawLaunch *launch);

/* Frees the launch. `checks` is NULL, or the JSON of blame's checks of its outputs. */
void gnaw_launch_end(GnawLaunch *launch, const char *checks);

/* How many launches this process has counted. */
int64_t gnaw_launch_count(void);
