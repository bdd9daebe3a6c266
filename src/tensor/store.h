/* The store: a folder of raw tensor storages, each named by the hash of its bytes. Any number of processes
 * may add to one store at once. A store is passed as its folder's path. */
#pragma once

#include "base/error.h"

bool gnaw_store_is_hash(const char *text);

/* Maps a storage. One that is missing or does not match its name is GNAW_ERROR_INPUT. */
GBytes *gnaw_store_map(const char *store, const char *hash, GError **error);

bool gnaw_store_has(const char *store, const char *hash);

/* Hard-links a storage from one store into another, or copies it if that fails. `durable` syncs it. */
bool gnaw_store_share(const char *from, const char *to, const char *hash, bool durable, GError **error);

/* Removes every storage whose name is not in the set `keep`. */
void gnaw_store_prune(const char *store, GHashTable *keep);

/* The bytes that the store takes. */
uint64_t gnaw_store_size(const char *store);
