#include "base/arena.h"

enum { FIRST_BLOCK = 1 << 10, LARGEST_BLOCK = 1 << 20 };

typedef struct {
    void *thing;
    GDestroyNotify destroy;
} Owned;

struct GnawArena {
    GArray *owned; /* its blocks, its parent and whatever else it was given */
    char *next;
    size_t left, block_size;
};

GnawArena *gnaw_arena_new(GnawArena *parent) {
    GnawArena *arena = g_rc_box_new(GnawArena);
    *arena = (GnawArena){.owned = g_array_new(FALSE, FALSE, sizeof(Owned)), .block_size = FIRST_BLOCK};
    if (parent)
        gnaw_arena_own(arena, gnaw_arena_ref(parent), (GDestroyNotify)gnaw_arena_unref);
    return arena;
}

GnawArena *gnaw_arena_ref(GnawArena *arena) {
    return g_rc_box_acquire(arena);
}

static void clear(gpointer data) {
    GArray *owned = ((GnawArena *)data)->owned;
    for (guint i = owned->len; i-- > 0;)
        g_array_index(owned, Owned, i).destroy(g_array_index(owned, Owned, i).thing);
    g_array_unref(owned);
}

void gnaw_arena_unref(GnawArena *arena) {
    g_rc_box_release_full(arena, clear);
}

void *gnaw_arena_own(GnawArena *arena, void *thing, GDestroyNotify destroy) {
    g_array_append_val(arena->owned, ((Owned){thing, destroy}));
    return thing;
}

void *gnaw_arena_alloc(GnawArena *arena, size_t size) {
    size = (MAX(size, 1) + 7) & ~(size_t)7;
    if (size > arena->left) {
        arena->left = MAX(size, arena->block_size);
        arena->next = gnaw_arena_own(arena, g_malloc0(arena->left), g_free);
        arena->block_size = MIN(2 * arena->block_size, LARGEST_BLOCK);
    }
    arena->left -= size;
    return (arena->next += size) - size;
}

void *gnaw_arena_copy(GnawArena *arena, const void *data, size_t size) {
    return memcpy(gnaw_arena_alloc(arena, size), size ? data : "", size);
}

char *gnaw_arena_printf(GnawArena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return gnaw_arena_copy(arena, text, strlen(text) + 1);
}
