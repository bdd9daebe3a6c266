/* Memory that is freed all at once. An arena is reference-counted, and is used by one thread at a time. */
#pragma once

#include "base/error.h"

typedef struct GnawArena GnawArena;

/* The new arena keeps `parent` (which may be NULL) alive, so its contents may point into the parent. */
GnawArena *gnaw_arena_new(GnawArena *parent);
GnawArena *gnaw_arena_ref(GnawArena *arena);
void gnaw_arena_unref(GnawArena *arena);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GnawArena, gnaw_arena_unref)

/* The memory is zeroed. Neither returns NULL, even for 0 bytes. */
void *gnaw_arena_alloc(GnawArena *arena, size_t size);
void *gnaw_arena_copy(GnawArena *arena, const void *data, size_t size);
#define gnaw_arena_array(arena, Type, count) ((Type *)gnaw_arena_alloc(arena, sizeof(Type) * (count)))

char *gnaw_arena_printf(GnawArena *arena, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Has `thing` destroyed with the arena, and returns it. */
void *gnaw_arena_own(GnawArena *arena, void *thing, GDestroyNotify destroy);
