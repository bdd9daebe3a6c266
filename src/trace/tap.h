/* The tap: where the hooks in C++ that Inductor generated reach the recorder. They load the library that
 * GNAW_TAP names, and packages keep calling these functions, so their types must never change. Tensors are
 * handles of AOTInductor's C interface, which the tap finds in the libtorch that the program has loaded. */
#pragma once

#include "trace/recorder.h"

/* Returns what gnaw_tap_after takes. */
GnawLaunch *gnaw_tap_before(const char *site, void *const *tensors, int count);

/* `key` is "", or names the site to blame. A NULL `launch` shows the tensors to blame alone. */
void gnaw_tap_after(GnawLaunch *launch, const char *key, void *const *tensors, int count);

/* Blame lives in Python. It is given the tensors, as new handles that it owns, and ends the launch. */
typedef void (*GnawTapObserver)(GnawLaunch *launch, const char *key, void **tensors, int count);
void gnaw_tap_observe(GnawTapObserver observer);
