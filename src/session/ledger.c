/* Each line of the list is a hash, or "folder", and then a name. Lines are only ever added. */
#include "session/ledger.h"

#include "base/file.h"
#include "base/process.h"
#include "tensor/store.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define FOLDER "folder"

struct GnawLedger {
    char *folder;
    GnawLedgerOptions options;
    GHashTable *lines;  /* a set */
    GHashTable *names;  /* the set of the escaped names in them */
    GHashTable *synced; /* the set of "inode hash" of the files that are durable */
    GString *unwritten; /* lines that the file still lacks */
    char *kept;         /* the folder that takes what is in the way, once there is one */
};

typedef enum { ABSENT, REGULAR, DIRECTORY, OTHER } Kind;

typedef struct {
    char *path;
    Kind kind;
    struct stat status;
} Entry;

static void clear_entry(Entry *entry) {
    g_free(entry->path);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Entry, clear_entry)

static Entry look_at(const char *folder, const char *name) {
    Entry entry = {.path = g_build_filename(folder, name, NULL)};
    if (lstat(entry.path, &entry.status) == 0)
        entry.kind = S_ISREG(entry.status.st_mode)   ? REGULAR
                     : S_ISDIR(entry.status.st_mode) ? DIRECTORY
                                                     : OTHER;
    return entry;
}

/* The names within a subfolder, those of folders first. Empty for anything else. */
static GPtrArray *list_names(const Entry *entry, const char *name) {
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GDir) listing = entry->kind == DIRECTORY ? g_dir_open(entry->path, 0, NULL) : NULL;
    for (const char *part; listing && (part = g_dir_read_name(listing));) {
        g_auto(Entry) inner = look_at(entry->path, part);
        g_ptr_array_insert(names, inner.kind == DIRECTORY ? 0 : -1, g_build_filename(name, part, NULL));
    }
    return names;
}

static bool hash_file(const Entry *entry, char hash[GNAW_HASH_SIZE]) {
    g_autoptr(GBytes) bytes = entry->kind == REGULAR ? gnaw_file_map(entry->path, UINT64_MAX, NULL) : NULL;
    if (bytes)
        gnaw_store_hash(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), hash);
    return bytes;
}

static char *make_line(const char *hash, const char *name) {
    g_autofree char *escaped = g_strescape(name, NULL);
    return g_strconcat(hash, " ", escaped, NULL);
}

static bool has_line(const GnawLedger *ledger, const char *hash, const char *name) {
    g_autofree char *line = make_line(hash, name);
    return g_hash_table_contains(ledger->lines, line);
}

/* The user's files may be huge, so this is asked before one is read. */
static bool is_listed(const GnawLedger *ledger, const char *name) {
    g_autofree char *escaped = g_strescape(name, NULL);
    return g_hash_table_contains(ledger->names, escaped);
}

static bool remember(GnawLedger *ledger, const char *line) {
    if (!strchr(line, ' ') || g_hash_table_contains(ledger->lines, line))
        return false;
    char *copy = g_strdup(line);
    g_hash_table_add(ledger->names, strchr(copy, ' ') + 1);
    return g_hash_table_add(ledger->lines, copy);
}

/* A line starts with its newline, which also ends a line that was cut short. */
static void add_line(GnawLedger *ledger, const char *hash, const char *name) {
    g_autofree char *line = make_line(hash, name);
    if (remember(ledger, line))
        g_string_append_printf(ledger->unwritten, "\n%s", line);
}

static bool write_lines(GnawLedger *ledger, GError **error) {
    g_autofree char *path = g_build_filename(ledger->folder, ledger->options.file, NULL);
    g_autofree char *parent = g_path_get_dirname(path);
    if (ledger->unwritten->len &&
        !(gnaw_file_make_folder(parent, error) &&
          gnaw_file_append(path, ledger->unwritten->str, ledger->options.durable, error)))
        return false;
    g_string_truncate(ledger->unwritten, 0);
    return true;
}

GnawLedger *gnaw_ledger_open(const char *folder, GnawLedgerOptions options) {
    GnawLedger *ledger = g_new(GnawLedger, 1);
    *ledger = (GnawLedger){g_strdup(folder),
                           options,
                           g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                           g_hash_table_new(g_str_hash, g_str_equal),
                           g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                           g_string_new(NULL),
                           NULL};
    g_autofree char *path = g_build_filename(folder, options.file, NULL);
    g_autofree char *text = NULL;
    char *rest = NULL;
    if (g_file_get_contents(path, &text, NULL, NULL))
        for (char *line = strtok_r(text, "\r\n", &rest); line; line = strtok_r(NULL, "\r\n", &rest))
            remember(ledger, line);
    return ledger;
}

void gnaw_ledger_free(GnawLedger *ledger) {
    g_free(ledger->folder);
    g_hash_table_unref(ledger->synced);
    g_hash_table_unref(ledger->names);
    g_hash_table_unref(ledger->lines);
    g_string_free(ledger->unwritten, TRUE);
    g_free(ledger->kept);
    g_free(ledger);
}

bool gnaw_ledger_is_empty(const GnawLedger *ledger) {
    return g_hash_table_size(ledger->lines) == 0;
}

bool gnaw_ledger_holds(const GnawLedger *ledger, const char *name) {
    g_auto(Entry) entry = look_at(ledger->folder, name);
    char hash[GNAW_HASH_SIZE];
    return is_listed(ledger, name) && hash_file(&entry, hash) && has_line(ledger, hash, name);
}

/* A tensor's name is its hash. */
static const char *hash_in_name(const char *name) {
    const char *slash = strrchr(name, '/');
    return slash && gnaw_store_is_hash(slash + 1) ? slash + 1 : NULL;
}

bool gnaw_ledger_adopt_store(GnawLedger *ledger, const char *name, GError **error) {
    g_auto(Entry) store = look_at(ledger->folder, name);
    g_autoptr(GPtrArray) names = list_names(&store, name);
    for (guint i = 0; i < names->len; i++)
        if (hash_in_name(names->pdata[i]))
            add_line(ledger, hash_in_name(names->pdata[i]), names->pdata[i]);
    return write_lines(ledger, error);
}

static void remove_unless(const GnawLedger *ledger, const char *name, GHashTable *wanted) {
    g_auto(Entry) entry = look_at(ledger->folder, name);
    g_autoptr(GPtrArray) names = list_names(&entry, name);
    for (guint i = 0; i < names->len; i++)
        remove_unless(ledger, names->pdata[i], wanted);
    if (wanted && g_hash_table_contains(wanted, name))
        return;
    if (entry.kind == DIRECTORY && has_line(ledger, FOLDER, name))
        rmdir(entry.path);
    else if (gnaw_ledger_holds(ledger, name))
        unlink(entry.path);
}

void gnaw_ledger_remove(const GnawLedger *ledger, const char *name) {
    remove_unless(ledger, name, NULL);
}

static bool is_same_file(const Entry *a, const Entry *b) {
    return a->kind && b->kind && a->status.st_dev == b->status.st_dev && a->status.st_ino == b->status.st_ino;
}

static bool is_obstacle(const GnawLedger *ledger, const char *name, const Entry *from, const Entry *to) {
    char old[GNAW_HASH_SIZE], new[GNAW_HASH_SIZE];
    if (to->kind == ABSENT || (from->kind == DIRECTORY && to->kind == DIRECTORY) || is_same_file(from, to))
        return false;
    return from->kind == DIRECTORY || !hash_file(to, old) ||
           !(has_line(ledger, old, name) || (hash_file(from, new) && g_str_equal(old, new)));
}

static char *find_obstacle(const GnawLedger *ledger, const char *staged, const char *name) {
    g_auto(Entry) from = look_at(staged, name);
    g_auto(Entry) to = look_at(ledger->folder, name);
    g_autoptr(GPtrArray) names = list_names(&from, name);
    char *found = from.kind && is_obstacle(ledger, name, &from, &to) ? g_strdup(name) : NULL;
    for (guint i = 0; !found && i < names->len; i++)
        found = find_obstacle(ledger, staged, names->pdata[i]);
    return found;
}

char *gnaw_ledger_find_obstacle(const GnawLedger *ledger, const char *staged, const char *const *names) {
    char *found = NULL;
    for (; !found && *names; names++)
        found = find_obstacle(ledger, staged, *names);
    return found;
}

typedef struct {
    GnawLedger *ledger;
    const char *staged;
    GHashTable *published; /* the set of names in `staged` */
    bool has_kept;
    double started;
} Batch;

/* Thousands of files take seconds. After an interrupt, the rest of them are left to the kernel. */
static bool make_durable(const Batch *batch, const Entry *entry, const char *hash, GError **error) {
    if (!batch->ledger->options.durable || (!gnaw_process_go_on(NULL) && gnaw_now() > batch->started + 0.2))
        return true;
    g_autofree char *key = g_strdup_printf("%ju %s", (uintmax_t)entry->status.st_ino, hash);
    /* A tensor is linked to the store, to the staged folder, and maybe to a case that came before. */
    if (entry->status.st_nlink > 2 && g_hash_table_contains(batch->ledger->synced, key))
        return true;
    if (!gnaw_file_sync(entry->path, error))
        return false;
    g_hash_table_add(batch->ledger->synced, g_steal_pointer(&key));
    return true;
}

/* Lists what is staged under this name. */
static bool announce(Batch *batch, const char *name, GError **error) {
    GnawLedger *ledger = batch->ledger;
    g_auto(Entry) from = look_at(batch->staged, name);
    g_auto(Entry) to = look_at(ledger->folder, name);
    if (from.kind == ABSENT)
        return true;
    g_hash_table_add(batch->published, g_strdup(name));
    if (from.kind == DIRECTORY && to.kind != DIRECTORY)
        add_line(ledger, FOLDER, name);
    g_autoptr(GPtrArray) names = list_names(&from, name);
    for (guint i = 0; i < names->len; i++)
        if (!announce(batch, names->pdata[i], error))
            return false;
    if (from.kind == DIRECTORY || is_same_file(&from, &to))
        return true;
    char hash[GNAW_HASH_SIZE];
    if (!hash_in_name(name) && !hash_file(&from, hash))
        return gnaw_cannot_do(error, "read", from.path);
    const char *known = hash_in_name(name) ? hash_in_name(name) : hash;
    add_line(ledger, known, name);
    return make_durable(batch, &from, known, error);
}

/* The path for this name in the folder of kept files, whose parents exist. */
static char *make_room(GnawLedger *ledger, const char *name, GError **error) {
    g_autofree char *stem = g_build_filename(ledger->folder, GNAW_LEDGER_KEPT, NULL);
    g_autofree char *wish = ledger->kept ? g_build_filename(ledger->kept, name, NULL) : NULL;
    struct stat status;
    if (!wish || lstat(wish, &status) == 0 || errno != ENOENT) {
        g_free(ledger->kept);
        if (!(ledger->kept = gnaw_file_make_numbered_folder(stem))) {
            (void)gnaw_cannot_do(error, "make a folder in", ledger->folder);
            return NULL;
        }
    }
    g_autofree char *path = g_build_filename(ledger->kept, name, NULL);
    g_autofree char *parent = g_path_get_dirname(path);
    return gnaw_file_make_folder(parent, error) ? g_steal_pointer(&path) : NULL;
}

static bool keep(Batch *batch, const char *name, const Entry *entry, GError **error) {
    GnawLedger *ledger = batch->ledger;
    g_autofree char *path = make_room(ledger, name, error);
    if (!path)
        return false;
    if (rename(entry->path, path) != 0)
        return gnaw_cannot_do(error, "move aside", entry->path);
    if (ledger->options.kept)
        ledger->options.kept(name, path + strlen(ledger->folder) + 1, ledger->options.data);
    return batch->has_kept = true;
}

/* An edited script or case still needs its tensors, which may be about to go. */
static void link_tensors(const GnawLedger *ledger, const char *name) {
    g_auto(Entry) entry = look_at(ledger->folder, name);
    g_autoptr(GPtrArray) names = list_names(&entry, name);
    for (guint i = 0; i < names->len; i++)
        link_tensors(ledger, names->pdata[i]);
    if (!hash_in_name(name))
        return;
    g_autofree char *from = g_path_get_dirname(entry.path);
    g_autofree char *path = g_build_filename(ledger->kept, name, NULL);
    g_autofree char *to = g_path_get_dirname(path);
    if (gnaw_file_make_folder(to, NULL))
        gnaw_store_share(from, to, hash_in_name(name), false, NULL);
}

static bool put(Batch *batch, const char *name, GError **error) {
    g_auto(Entry) from = look_at(batch->staged, name);
    g_auto(Entry) to = look_at(batch->ledger->folder, name);
    if (from.kind == ABSENT || is_same_file(&from, &to))
        return true;
    if (from.kind == DIRECTORY && to.kind == DIRECTORY) {
        g_autoptr(GPtrArray) names = list_names(&from, name);
        for (guint i = 0; i < names->len; i++)
            if (!put(batch, names->pdata[i], error))
                return false;
        return true;
    }
    /* Moving takes a moment, in which the name may be taken again. */
    if (is_obstacle(batch->ledger, name, &from, &to))
        return keep(batch, name, &to, error) && put(batch, name, error);
    return rename(from.path, to.path) == 0 || gnaw_cannot_do(error, "write", to.path);
}

static bool make_parents(Batch *batch, const char *name, GError **error) {
    for (const char *end = name; (end = strchr(end + 1, '/'));) {
        g_autofree char *parent = g_strndup(name, end - name);
        g_auto(Entry) entry = look_at(batch->ledger->folder, parent);
        if ((entry.kind != ABSENT && entry.kind != DIRECTORY && !keep(batch, parent, &entry, error)) ||
            (entry.kind != DIRECTORY && !gnaw_file_make_folder(entry.path, error)))
            return false;
    }
    return true;
}

bool gnaw_ledger_publish(GnawLedger *ledger, const char *staged, const char *const *names, GError **error) {
    g_autoptr(GHashTable) published = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Batch batch = {ledger, staged, published, false, gnaw_now()};
    for (const char *const *name = names; *name; name++)
        if (!announce(&batch, *name, error))
            return false;
    if (!write_lines(ledger, error))
        return false;
    for (const char *const *name = names; *name; name++)
        if (!make_parents(&batch, *name, error) || !put(&batch, *name, error))
            return false;
    for (const char *const *name = names; *name; name++) {
        if (batch.has_kept)
            link_tensors(ledger, *name);
        remove_unless(ledger, *name, published);
    }
    return true;
}
