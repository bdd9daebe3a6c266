/* The Python that gnaw's own Python package runs in. */
#pragma once

#include "base/json.h"

typedef struct {
    char *executable;
    char *package;      /* the folder of gnaw's Python package */
    char **environment; /* gnaw's environment, extended so that any Python can import that package */
} GnawPython;

/* Prefix for code run by `python -c`. It takes the working directory off sys.path, so that a file there
 * cannot shadow a module. */
#define GNAW_PYTHON_PRELUDE "import sys; sys.path[:] = filter(None, sys.path); import gnaw.call; "

/* `executable` is the user's choice, or NULL for the Python that gnaw was installed with. */
GnawPython *gnaw_python_find(const char *executable, GError **error);
void gnaw_python_free(GnawPython *python);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GnawPython, gnaw_python_free)

/* Calls `function` ("gnaw.module:name") with `request` in a new Python, and returns its result. A
 * gnaw.GnawError that it raises keeps its code and message; any other end is GNAW_ERROR_SYSTEM. */
json_t *gnaw_python_call(const GnawPython *python, const char *function, const json_t *request,
                         GError **error);

/* True if `answer` has no "error"; otherwise sets `error` from it. */
bool gnaw_python_answered(const json_t *answer, GError **error);

/* The end of a log, fit for an error message. */
char *gnaw_python_log_tail(const char *path);
