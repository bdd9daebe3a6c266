/* Where an op came from. A text that is not known is NULL. */
#pragma once

#include "graph/arg.h"

typedef struct {
    const char *file, *function, *code;
    int64_t line;
} GnawFrame;

typedef struct {
    const char *path, *class_name;
} GnawModule;

typedef struct {
    const GnawFrame *stack; /* from the outermost in, like `modules` */
    const GnawModule *modules;
    guint n_frames, n_modules;
    const char *name; /* one that the user gave */

    /* The innermost frame that lies outside torch itself, and the innermost module. Either may be all NULL.
     */
    GnawFrame user_frame;
    GnawModule module;
} GnawOrigin;

/* Stands for an origin of which nothing is known. */
extern const GnawOrigin gnaw_no_origin;

GnawOrigin gnaw_origin_read(GnawArena *arena, const GnawArg *plain);

/* "model.py:41, in encoder.layers.3", or NULL if nothing is known. */
char *gnaw_origin_describe(const GnawOrigin *origin);

/* Adds "file", "line", "code" and "module" to an object of result.json, where they are known. Returns it. */
json_t *gnaw_origin_add_to(json_t *object, const GnawOrigin *origin);
