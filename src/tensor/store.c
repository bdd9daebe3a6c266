#include "tensor/store.h"

#include "base/file.h"
#include "base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>
#ifdef GNAW_XXH_DISPATCH
#include <xxh_x86dispatch.h>
#endif

static void print_hash(XXH128_hash_t sum, char hash[GNAW_HASH_SIZE]) {
    g_snprintf(hash, GNAW_HASH_SIZE, "%016" PRIx64 "%016" PRIx64, (uint64_t)sum.high64, (uint64_t)sum.low64);
}

void gnaw_store_hash(const void *data, size_t size, char hash[GNAW_HASH_SIZE]) {
    print_hash(XXH3_128bits(data, size), hash);
}

/* Fails at an interrupt that comes meanwhile. After an earlier one, gnaw is saving its work, and needs this.
 */
static bool hash_in_pieces(GBytes *bytes, char hash[GNAW_HASH_SIZE], GError **error) {
    enum { PIECE = 1 << 25 };
    size_t size;
    const char *data = g_bytes_get_data(bytes, &size);
    bool is_ending = !gnaw_process_go_on(NULL), going = true;
    XXH3_state_t *state = XXH3_createState();
    XXH3_128bits_reset(state);
    for (size_t done = 0; going && done < size; done += PIECE) {
        XXH3_128bits_update(state, data + done, MIN(PIECE, size - done));
        going = is_ending || size <= PIECE || gnaw_process_go_on(error);
    }
    print_hash(XXH3_128bits_digest(state), hash);
    XXH3_freeState(state);
    return going;
}

bool gnaw_store_is_hash(const char *text) {
    return text && strspn(text, "0123456789abcdef") == GNAW_HASH_SIZE - 1 && !text[GNAW_HASH_SIZE - 1];
}

bool gnaw_store_has(const char *store, const char *hash) {
    g_autofree char *path = g_build_filename(store, hash, NULL);
    return g_file_test(path, G_FILE_TEST_EXISTS);
}

bool gnaw_store_put(const char *store, const void *data, size_t size, char hash[GNAW_HASH_SIZE],
                    GError **error) {
    gnaw_store_hash(data, size, hash);
    g_autofree char *path = g_build_filename(store, hash, NULL);
    return gnaw_store_has(store, hash) || gnaw_file_write(path, data, size, false, error);
}

GBytes *gnaw_store_map(const char *store, const char *hash, GError **error) {
    g_autofree char *path = g_build_filename(store, hash, NULL);
    g_autoptr(GBytes) bytes = gnaw_file_map(path, UINT64_MAX, error);
    if (!bytes)
        return NULL;
    char actual[GNAW_HASH_SIZE];
    if (!hash_in_pieces(bytes, actual, error))
        return NULL;
    if (!g_str_equal(actual, hash)) {
        (void)gnaw_bad_input(error, "%s is corrupt: its bytes do not have the hash in its name", path);
        return NULL;
    }
    return g_steal_pointer(&bytes);
}

bool gnaw_store_share(const char *from, const char *to, const char *hash, bool durable, GError **error) {
    g_autofree char *source = g_build_filename(from, hash, NULL);
    g_autofree char *target = g_build_filename(to, hash, NULL);
    if (linkat(AT_FDCWD, source, AT_FDCWD, target, AT_SYMLINK_FOLLOW) == 0 || errno == EEXIST)
        return !durable || gnaw_file_sync(target, error);
    g_autoptr(GBytes) bytes = gnaw_store_map(from, hash, error);
    return bytes &&
           gnaw_file_write(target, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), durable, error);
}

void gnaw_store_prune(const char *store, GHashTable *keep) {
    g_autoptr(GDir) folder = g_dir_open(store, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        g_autofree char *path = g_build_filename(store, name, NULL);
        if (gnaw_store_is_hash(name) && !g_hash_table_contains(keep, name))
            unlink(path);
    }
}

uint64_t gnaw_store_size(const char *store) {
    uint64_t size = 0;
    g_autoptr(GDir) folder = g_dir_open(store, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        g_autofree char *path = g_build_filename(store, name, NULL);
        struct stat status;
        size += stat(path, &status) == 0 ? status.st_size : 0;
    }
    return size;
}
