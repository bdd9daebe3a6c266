#include "graph/origin.h"

const GnawOrigin gnaw_no_origin;

static const char *text_of(const GnawArg *plain, const char *key) {
    return gnaw_arg_string(gnaw_arg_get(plain, key));
}

static bool is_in_torch(const GnawFrame *frame) {
    return strstr(frame->file, "-packages/torch/");
}

GnawOrigin gnaw_origin_read(GnawArena *arena, const GnawArg *plain) {
    const GnawArg *frames = gnaw_arg_get(plain, "stack"), *holders = gnaw_arg_get(plain, "modules");
    GnawFrame *stack = gnaw_arena_array(arena, GnawFrame, gnaw_arg_count(frames));
    GnawModule *modules = gnaw_arena_array(arena, GnawModule, gnaw_arg_count(holders));
    GnawOrigin origin = {.stack = stack, .modules = modules, .name = text_of(plain, "name")};
    gnaw_arg_foreach (item, frames) {
        GnawFrame frame = {text_of(item, "file"), text_of(item, "function"), text_of(item, "code"),
                           gnaw_arg_int(gnaw_arg_get(item, "line"))};
        stack[origin.n_frames++] = frame;
        if (frame.file &&
            (!is_in_torch(&frame) || !origin.user_frame.file || is_in_torch(&origin.user_frame)))
            origin.user_frame = frame;
    }
    gnaw_arg_foreach (item, holders)
        origin.module = modules[origin.n_modules++] =
            (GnawModule){text_of(item, "path"), text_of(item, "class")};
    return origin;
}

char *gnaw_origin_describe(const GnawOrigin *origin) {
    GString *text = g_string_new(NULL);
    if (origin->user_frame.file) {
        g_autofree char *file = g_path_get_basename(origin->user_frame.file);
        g_string_printf(text, "%s:%jd", file, (intmax_t)origin->user_frame.line);
    }
    if (origin->module.path && *origin->module.path)
        g_string_append_printf(text, "%sin %s", text->len ? ", " : "", origin->module.path);
    return g_string_free(text, text->len == 0);
}

json_t *gnaw_origin_add_to(json_t *object, const GnawOrigin *origin) {
    const GnawFrame *frame = &origin->user_frame;
    json_object_update_new(object, json_pack("{ss*so*ss*ss*}", "file", frame->file, "line",
                                             frame->line ? json_integer(frame->line) : NULL, "code",
                                             frame->code, "module", origin->module.path));
    return object;
}
