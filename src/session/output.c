#include "session/output.h"

#include "base/file.h"
#include "fix/fix.h"
#include "harness/repro.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static const char journal_name[] = "journal.sqlite", work_name[] = ".gnaw-work";
#define EARLIER "earlier"

char *gnaw_output_path(const GnawOutput *output, const char *name) {
    return g_build_filename(output->folder, name, NULL);
}

bool gnaw_output_holds(const GnawOutput *output, const char *name) {
    return gnaw_ledger_holds(output->ledger, name);
}

void gnaw_output_remove(const GnawOutput *output, const char *name) {
    gnaw_ledger_remove(output->ledger, name);
}

/* For what only gnaw has any use for: the work folder, the journal and the ledger. */
static void remove_internal(const GnawOutput *output, const char *name) {
    g_autofree char *path = gnaw_output_path(output, name);
    gnaw_file_remove_tree(path);
}

static bool has(const GnawOutput *output, const char *name) {
    g_autofree char *path = gnaw_output_path(output, name);
    return g_file_test(path, G_FILE_TEST_EXISTS);
}

static bool is_partial(const char *name) {
    return g_regex_match_simple("\\.partial-[[:alnum:]]{6}$", name, G_REGEX_RAW, 0);
}

/* Whether it is one of the files that a run writes before original/ exists. */
static bool is_early_file(const char *name) {
    return g_str_has_prefix(name, journal_name) || g_str_equal(name, "result.json") ||
           g_str_equal(name, work_name) || g_str_equal(name, GNAW_LEDGER_FILE) || is_partial(name);
}

/* Whether it is not part of the result: an earlier result, kept files, the lock, or NFS's leftover of a
 * removed file. */
static bool is_outside_result(const char *name) {
    return g_str_equal(name, GNAW_LOCK_FILE) || g_str_has_prefix(name, ".nfs") ||
           g_regex_match_simple("^(" EARLIER "|" GNAW_LEDGER_KEPT ")\\.[0-9]+$", name, G_REGEX_RAW, 0);
}

static bool is_own(const GnawOutput *output, GDir *entries) {
    bool has_journal = has(output, journal_name), has_result = has(output, "original");
    for (const char *name; (name = g_dir_read_name(entries));)
        if (!is_outside_result(name) && !(has_journal && (has_result || is_early_file(name))))
            return false;
    return true;
}

static void note_kept(const char *name, const char *to, void *data) {
    const GnawOutput *output = data;
    g_autofree char *text = g_strdup_printf(
        "moved %s to %s in the output folder, since gnaw needs its name and it may hold your work", name, to);
    if (output->note)
        output->note(text);
}

/* Earlier releases kept no ledger. Only of their tensors can gnaw tell that they are unchanged. */
static bool open_ledger(GnawOutput *output, GError **error) {
    static const char *const stores[] = {"original/tensors", "case/tensors", "inputs"};
    output->ledger =
        gnaw_ledger_open(output->folder, (GnawLedgerOptions){GNAW_LEDGER_FILE, true, note_kept, output});
    bool is_old = output->resumed && gnaw_ledger_is_empty(output->ledger);
    for (size_t i = 0; is_old && i < G_N_ELEMENTS(stores); i++)
        if (!gnaw_ledger_adopt_store(output->ledger, stores[i], error))
            return false;
    return true;
}

static bool lock(GnawOutput *output, const char *typed, GError **error) {
    output->made = !has(output, NULL);
    if (!output->made && !g_file_test(output->folder, G_FILE_TEST_IS_DIR))
        return gnaw_bad_input(error, "%s is a file: name a folder with -o", typed);
    if (!gnaw_file_make_folder(output->folder, error))
        return false;
    if (!(output->lock = gnaw_lock_take(output->folder, typed, error)))
        return false;
    g_autoptr(GDir) entries = g_dir_open(output->folder, 0, error);
    if (entries && !is_own(output, entries))
        return gnaw_bad_input(error, "%s holds files that are not gnaw's: name another folder with -o",
                              typed);
    g_autofree char *path = gnaw_output_path(output, journal_name);
    if (!entries || !(output->journal = gnaw_journal_open(path, error)))
        return false;
    /* It has all that the program and the queries have said. Some file systems have no modes. */
    (void)chmod(path, 0600);
    return true;
}

static void unlock(GnawOutput *output) {
    g_clear_pointer(&output->journal, gnaw_journal_free);
    g_clear_pointer(&output->lock, gnaw_lock_free);
}

static bool move_entry(const GnawOutput *output, const char *name) {
    g_autofree char *to = g_build_filename(output->aside, name, NULL);
    return renameat(gnaw_lock_folder(output->lock), name, AT_FDCWD, to) == 0;
}

/* Moves the result into a subfolder. original/ and the journal move last: they mark the folder as gnaw's. */
static bool move_within(GnawOutput *output) {
    g_autofree char *stem = gnaw_output_path(output, EARLIER);
    g_autoptr(GDir) entries = g_dir_open(output->folder, 0, NULL);
    if (!entries || !(output->aside = gnaw_file_make_numbered_folder(stem)))
        return false;
    for (const char *name; (name = g_dir_read_name(entries));)
        if (!is_outside_result(name) && !g_str_equal(name, "original") && !g_str_equal(name, journal_name) &&
            !move_entry(output, name))
            return false;
    return move_entry(output, "original") && move_entry(output, journal_name);
}

/* The link is not trusted, so its target is removed only if it looks like a temporary folder of gnaw's. */
static void remove_work(const GnawOutput *output) {
    g_autofree char *link = g_build_filename(output->folder, work_name, GNAW_LOCAL_LINK, NULL);
    g_autofree char *local = g_file_read_link(link, NULL);
    g_autofree char *log = local ? g_build_filename(local, "workers.log", NULL) : NULL;
    if (local && g_regex_match_simple("/gnaw-[[:alnum:]]{6}$", local, G_REGEX_RAW, 0) &&
        g_file_test(log, G_FILE_TEST_EXISTS))
        gnaw_file_remove_tree(local);
    remove_internal(output, work_name);
}

/* A link, a mount point or a folder whose parent is read-only cannot be renamed. */
static bool move_aside(GnawOutput *output, GError **error) {
    remove_work(output);
    g_autofree char *beside = gnaw_file_make_numbered_folder(output->folder);
    if (beside && rename(output->folder, beside) == 0)
        return (output->aside = g_steal_pointer(&beside));
    if (beside)
        rmdir(beside);
    g_clear_pointer(&output->journal, gnaw_journal_free);
    return move_within(output) || gnaw_cannot_do(error, "move aside", output->folder);
}

char *gnaw_output_place(const char *folder, const char *path) {
    g_autofree char *whole = g_canonicalize_filename(path, NULL);
    g_autofree char *real_folder = realpath(folder, NULL);
    for (char *end = whole; real_folder && (end = strchr(end + 1, '/'));) {
        g_autofree char *head = g_strndup(whole, end - whole);
        g_autofree char *real_head = realpath(head, NULL);
        if (g_strcmp0(real_head, real_folder) == 0)
            return g_strdup(end + 1);
    }
    return NULL;
}

bool gnaw_output_verify_outside(const char *folder, const char *file, GError **error) {
    g_autofree char *place = gnaw_output_place(folder, file);
    g_autofree char *journal = g_build_filename(folder, journal_name, NULL);
    return !place || !g_file_test(file, G_FILE_TEST_EXISTS) || !g_file_test(journal, G_FILE_TEST_EXISTS) ||
           gnaw_bad_input(
               error, "%s lies in the output folder, which would be moved aside: name another with -o", file);
}

/* A command line may hold secrets, so the journal has only a digest of each item. */
static json_t *digest_items(const json_t *fingerprint) {
    json_t *digests = json_array();
    for (size_t i = 0; i < json_array_size(fingerprint); i++) {
        g_autofree char *text = json_dumps(json_array_get(fingerprint, i), JSON_ENCODE_ANY | JSON_SORT_KEYS);
        g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
        json_array_append_new(digests, json_string(digest));
    }
    return digests;
}

/* Earlier releases stored the items themselves, and fewer of them. */
static bool is_same_run(const json_t *old, const json_t *fingerprint, const json_t *digests) {
    for (size_t i = 0; i < json_array_size(old); i++)
        if (!json_equal(json_array_get(old, i), json_array_get(digests, i)) &&
            !json_equal(json_array_get(old, i), json_array_get(fingerprint, i)))
            return false;
    return json_array_size(old) > 0;
}

static bool claim(GnawOutput *output, const char *typed, const json_t *fingerprint, GError **error) {
    if (!g_utf8_validate(output->folder, -1, NULL))
        return gnaw_bad_input(error, "the path of %s is not UTF-8: name another folder with -o", typed);
    if (!lock(output, typed, error))
        return false;
    g_autoptr(json_t) old = gnaw_journal_get(output->journal, GNAW_FACTS, "fingerprint");
    g_autoptr(json_t) finished = gnaw_journal_get(output->journal, GNAW_FACTS, "finished");
    g_autoptr(json_t) digests = digest_items(fingerprint);
    bool same = is_same_run(old, fingerprint, digests) && !finished, has_result = has(output, "original");
    output->resumed = same && has_result;
    if (has_result && !same && !move_aside(output, error))
        return false;
    if (!open_ledger(output, error))
        return false;
    if (old && !same && !has_result) {
        gnaw_output_remove(output, "result.json");
        g_clear_pointer(&output->journal, gnaw_journal_free);
        g_autofree char *path = gnaw_output_path(output, journal_name);
        if (truncate(path, 0) != 0)
            return gnaw_cannot_do(error, "write", path);
    }
    if (output->aside || !output->journal) {
        unlock(output);
        if (!lock(output, typed, error))
            return false;
    }
    remove_work(output);
    output->work = gnaw_output_path(output, work_name);
    return gnaw_journal_put(output->journal, GNAW_FACTS, "fingerprint", digests, error) &&
           (g_mkdir_with_parents(output->work, 0700) == 0 ||
            gnaw_cannot_do(error, "make the folder", output->work));
}

GnawOutput *gnaw_output_claim(const char *folder, const json_t *fingerprint, GError **error) {
    g_autoptr(GnawOutput) output = g_new(GnawOutput, 1);
    *output = (GnawOutput){.folder = g_canonicalize_filename(folder, NULL)};
    return claim(output, folder, fingerprint, error) ? g_steal_pointer(&output) : NULL;
}

bool gnaw_output_finish(GnawOutput *output, GError **error) {
    return gnaw_journal_put(output->journal, GNAW_FACTS, "finished", json_true(), error);
}

void gnaw_output_abandon(GnawOutput *output) {
    static const char *const written[] = {"result.json", "repro.py",     GNAW_MODULE_FILE, GNAW_TEST_FILE,
                                          "issue.md",    "report.html",  "inputs",         "case",
                                          "original",    GNAW_PATCH_FILE};
    /* The journal marks the folder as gnaw's, so it is removed last, even after SQLite's rollback file. */
    static const char *const internal[] = {work_name, GNAW_LEDGER_FILE, "journal.sqlite-journal",
                                           journal_name};
    g_clear_pointer(&output->journal, gnaw_journal_free);
    for (size_t i = 0; i < G_N_ELEMENTS(written); i++)
        gnaw_output_remove(output, written[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(internal); i++)
        remove_internal(output, internal[i]);
    unlock(output);
    if (output->made)
        rmdir(output->folder);
}

void gnaw_output_free(GnawOutput *output) {
    if (output->work)
        gnaw_file_remove_tree(output->work);
    unlock(output);
    g_clear_pointer(&output->ledger, gnaw_ledger_free);
    g_free(output->folder);
    g_free(output->work);
    g_free(output->aside);
    g_free(output);
}
