/* gnaw's error domain. An error of any other domain is treated as GNAW_ERROR_SYSTEM. */
#pragma once

#include "gnaw.h"

#include <glib.h>

#define GNAW_ERROR gnaw_error_quark()

typedef enum {
    GNAW_ERROR_INPUT,       /* bad usage or bad input */
    GNAW_ERROR_SYSTEM,      /* gnaw itself cannot go on */
    GNAW_ERROR_INTERRUPTED, /* a signal asked gnaw to end */
    GNAW_ERROR_OUT_OF_TIME, /* the user's time budget is spent */
} GnawErrorCode;

GQuark gnaw_error_quark(void);

/* Each sets `error` and evaluates to false, so that a caller can `return gnaw_bad_input(...)`. */
#define gnaw_bad_input(error, ...) (g_set_error(error, GNAW_ERROR, GNAW_ERROR_INPUT, __VA_ARGS__), false)
#define gnaw_cannot(error, ...) (g_set_error(error, GNAW_ERROR, GNAW_ERROR_SYSTEM, __VA_ARGS__), false)
/* Reads errno, and says "cannot <action> <path>: <reason>". */
#define gnaw_cannot_do(error, action, path)                                                                  \
    gnaw_cannot(error, "cannot %s %s: %s", action, path, g_strerror(errno))
