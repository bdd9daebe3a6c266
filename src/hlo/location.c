#include "hlo/location.h"

struct HloLocations {
    HloBuilder *builder;
    GString *text;
    GHashTable *origins; /* GnawOrigin -> Origin */
    GHashTable *aliases; /* a location -> its alias */
};

typedef struct {
    const char *scope; /* "Sequential[stem]/Linear[0]/" */
    const char *stack; /* an alias, or "unknown" */
} Origin;

HloLocations *hlo_locations_new(HloBuilder *b) {
    HloLocations *locations = g_new(HloLocations, 1);
    *locations = (HloLocations){b, g_string_new(NULL), g_hash_table_new(NULL, NULL),
                                g_hash_table_new(g_str_hash, g_str_equal)};
    return locations;
}

void hlo_locations_free(HloLocations *locations) {
    g_string_free(locations->text, TRUE);
    g_hash_table_unref(locations->origins);
    g_hash_table_unref(locations->aliases);
    g_free(locations);
}

static const char *alias_of(HloLocations *locations, const char *location) {
    const char *alias = g_hash_table_lookup(locations->aliases, location);
    if (!alias) {
        alias = hlo_format(locations->builder, "#loc%u", g_hash_table_size(locations->aliases));
        g_string_append_printf(locations->text, "%s = loc(%s)\n", alias, location);
        g_hash_table_insert(locations->aliases, (char *)location, (char *)alias);
    }
    return alias;
}

static const char *stack_of(HloLocations *locations, const GnawOrigin *origin) {
    HloBuilder *b = locations->builder;
    const char *stack = "unknown";
    for (guint depth = 0; depth < origin->n_frames; depth++) {
        const GnawFrame *frame = &origin->stack[depth];
        const char *function = hlo_quote(b, frame->function);
        const char *file = hlo_quote(b, frame->file);
        int line = CLAMP(frame->line, 0, INT32_MAX);
        stack = alias_of(locations,
                         depth ? hlo_format(b, "callsite(%s(%s:%d:0) at %s)", function, file, line, stack)
                               : hlo_format(b, "%s(%s:%d:0)", function, file, line));
    }
    return stack;
}

static const char *scope_of(HloBuilder *b, const GnawOrigin *origin) {
    g_autoptr(GString) scope = g_string_new(NULL);
    const char *parent = "", *name = origin->name;
    for (guint depth = 0; depth < origin->n_modules; depth++) {
        const char *path = origin->modules[depth].path, *class = origin->modules[depth].class_name;
        g_string_append(scope, class ? class : "");
        if (path && *path) {
            bool inside = g_str_has_prefix(path, parent) && path[strlen(parent)] == '.';
            g_string_append_printf(scope, "[%s]", inside ? path + strlen(parent) + 1 : path);
            parent = path;
        }
        g_string_append_c(scope, '/');
    }
    return hlo_format(b, "%s%s%s", scope->str, name ? name : "", name ? "/" : "");
}

/* "aten__add" for torch.ops.aten.add.Tensor. */
static const char *type_of(HloBuilder *b, const char *target) {
    const char *prefix = "torch.ops.";
    const char *space = g_str_has_prefix(target, prefix) ? target + strlen(prefix) : target;
    int length = (int)strcspn(space, ".");
    const char *name = space + length + (space[length] == '.');
    return hlo_format(b, "%.*s__%.*s", length, space, (int)strcspn(name, "."), name);
}

const char *hlo_location_of(HloLocations *locations, const GnawNode *node) {
    HloBuilder *b = locations->builder;
    Origin *origin = g_hash_table_lookup(locations->origins, node->origin);
    if (!origin) {
        origin = hlo_alloc(b, sizeof *origin);
        *origin = (Origin){scope_of(b, node->origin), stack_of(locations, node->origin)};
        g_hash_table_insert(locations->origins, (void *)node->origin, origin);
    }
    const char *type = type_of(b, node->target);
    const char *name = hlo_quote(b, hlo_format(b, "%s%s", origin->scope, type));
    const char *location = hlo_format(b, "\"%s:\"(%s(%s))", type, name, origin->stack);
    return hlo_format(b, " loc(%s)", alias_of(locations, location));
}

const char *hlo_locations_text(const HloLocations *locations) {
    return locations->text->str;
}
