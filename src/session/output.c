#include "session/output.h"

#include "base/file.h"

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

void gnaw_output_remove(const GnawOutput *output, const char *name) {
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
           g_str_equal(name, work_name) || is_partial(name);
}

/* Whether it is not part of the result: an earlier result, the lock, or NFS's leftover of a removed file. */
static bool is_outside_result(const char *name) {
    return g_str_equal(name, GNAW_LOCK_FILE) || g_str_has_prefix(name, ".nfs") ||
           g_regex_match_simple("^" EARLIER "\\.[0-9]+$", name, G_REGEX_RAW, 0);
}

static bool is_own(const GnawOutput *output, GDir *entries) {
    bool has_journal = has(output, journal_name), has_result = has(output, "original");
    for (const char *name; (name = g_dir_read_name(entries));)
        if (!is_outside_result(name) && !(has_journal && (has_result || is_early_file(name))))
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
    return entries && (output->journal = gnaw_journal_open(path, error));
}

static void unlock(GnawOutput *output) {
    g_clear_pointer(&output->journal, gnaw_journal_free);
    g_clear_pointer(&output->lock, gnaw_lock_free);
}

static char *make_numbered_folder(const char *stem) {
    for (int number = 1;; number++) {
        g_autofree char *path = g_strdup_printf("%s.%d", stem, number);
        if (mkdir(path, 0777) == 0)
            return g_steal_pointer(&path);
        if (errno != EEXIST)
            return NULL;
    }
}

static bool move_entry(const GnawOutput *output, const char *name) {
    g_autofree char *to = g_build_filename(output->aside, name, NULL);
    return renameat(gnaw_lock_folder(output->lock), name, AT_FDCWD, to) == 0;
}

/* Moves the result into a subfolder. original/ and the journal move last: they mark the folder as gnaw's. */
static bool move_within(GnawOutput *output) {
    g_autofree char *stem = gnaw_output_path(output, EARLIER);
    g_autoptr(GDir) entries = g_dir_open(output->folder, 0, NULL);
    if (!entries || !(output->aside = make_numbered_folder(stem)))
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
    gnaw_output_remove(output, work_name);
}

/* A link, a mount point or a folder whose parent is read-only cannot be renamed. */
static bool move_aside(GnawOutput *output, GError **error) {
    remove_work(output);
    g_autofree char *beside = make_numbered_folder(output->folder);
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

/* Removes the partly written files that a killed gnaw left behind. */
static void remove_leftovers(const char *folder) {
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
    for (const char *name; entries && (name = g_dir_read_name(entries));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        if (is_partial(name))
            gnaw_file_remove_tree(path);
        else if (!g_file_test(path, G_FILE_TEST_IS_SYMLINK))
            remove_leftovers(path);
    }
}

/* Compares only the items in `old`, since an earlier release stored a shorter fingerprint. */
static bool is_same_run(const json_t *old, const json_t *fingerprint) {
    for (size_t i = 0; i < json_array_size(old); i++)
        if (!json_equal(json_array_get(old, i), json_array_get(fingerprint, i)))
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
    bool same = is_same_run(old, fingerprint) && !finished, has_result = has(output, "original");
    output->resumed = same && has_result;
    if (has_result && !same && !move_aside(output, error))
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
    remove_leftovers(output->folder);
    output->work = gnaw_output_path(output, work_name);
    return gnaw_journal_put(output->journal, GNAW_FACTS, "fingerprint", fingerprint, error) &&
           gnaw_file_make_folder(output->work, error);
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
    /* The journal marks the folder as gnaw's, so it is removed last, even after SQLite's rollback file. */
    static const char *const own[] = {work_name,   "result.json", "repro.py",
                                      "issue.md",  "report.html", "inputs",
                                      "case",      "original",    "journal.sqlite-journal",
                                      journal_name};
    g_clear_pointer(&output->journal, gnaw_journal_free);
    for (size_t i = 0; i < G_N_ELEMENTS(own); i++)
        gnaw_output_remove(output, own[i]);
    unlock(output);
    if (output->made)
        rmdir(output->folder);
}

void gnaw_output_free(GnawOutput *output) {
    if (output->work)
        gnaw_file_remove_tree(output->work);
    unlock(output);
    g_free(output->folder);
    g_free(output->work);
    g_free(output->aside);
    g_free(output);
}
