#include "search/journal.h"

#include <sqlite3.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)

/* "gnaw" in ASCII. */
#define APPLICATION_ID 1735287159

struct GnawJournal {
    sqlite3 *database;
    char *path;
    guint n_verdicts;
};

static sqlite3_stmt *prepare(GnawJournal *journal, const char *sql) {
    sqlite3_stmt *statement = NULL;
    sqlite3_prepare_v2(journal->database, sql, -1, &statement, NULL);
    return statement;
}

/* -1 if it cannot be read. */
static int select_number(GnawJournal *journal, const char *sql) {
    g_autoptr(sqlite3_stmt) statement = prepare(journal, sql);
    return sqlite3_step(statement) == SQLITE_ROW ? sqlite3_column_int(statement, 0) : -1;
}

static bool fail(GnawJournal *journal, const char *action, GError **error) {
    int code = sqlite3_errcode(journal->database);
    bool damaged = code == SQLITE_NOTADB || code == SQLITE_CORRUPT;
    g_set_error(error, GNAW_ERROR, damaged ? GNAW_ERROR_INPUT : GNAW_ERROR_SYSTEM, "cannot %s %s: %s", action,
                journal->path, sqlite3_errmsg(journal->database));
    return false;
}

static bool set_up(GnawJournal *journal, GError **error) {
    g_autofree char *schema =
        g_strdup_printf("BEGIN;"
                        "CREATE TABLE verdicts (key TEXT PRIMARY KEY, json TEXT NOT NULL);"
                        "CREATE TABLE facts (key TEXT PRIMARY KEY, json TEXT NOT NULL);"
                        "PRAGMA application_id = %d; PRAGMA user_version = %d; COMMIT;",
                        APPLICATION_ID, GNAW_JOURNAL_FORMAT);
    int n_tables = select_number(journal, "SELECT count(*) FROM sqlite_schema");
    if (n_tables < 0)
        return fail(journal, "read", error);
    if (n_tables == 0 && sqlite3_exec(journal->database, schema, NULL, NULL, NULL) != SQLITE_OK)
        return fail(journal, "write", error);
    if (select_number(journal, "PRAGMA application_id") != APPLICATION_ID)
        return gnaw_bad_input(error, "%s is not a journal of gnaw's", journal->path);
    if (select_number(journal, "PRAGMA user_version") > GNAW_JOURNAL_FORMAT)
        return gnaw_bad_input(error, "%s is from a newer gnaw: upgrade gnaw", journal->path);
    int n_verdicts = select_number(journal, "SELECT count(*) FROM verdicts");
    journal->n_verdicts = n_verdicts;
    return n_verdicts >= 0 || fail(journal, "read", error);
}

GnawJournal *gnaw_journal_open(const char *path, GError **error) {
    g_autoptr(GnawJournal) journal = g_new0(GnawJournal, 1);
    journal->path = path ? g_canonicalize_filename(path, NULL) : g_strdup(":memory:");
    /* The folder is locked already, and SQLite's own locks fail on some NFS and Lustre mounts. */
    bool opened = sqlite3_open_v2(journal->path, &journal->database,
                                  SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, "unix-none") == SQLITE_OK ||
                  fail(journal, "open", error);
    return opened && set_up(journal, error) ? g_steal_pointer(&journal) : NULL;
}

void gnaw_journal_free(GnawJournal *journal) {
    sqlite3_close(journal->database);
    g_free(journal->path);
    g_free(journal);
}

json_t *gnaw_journal_get(GnawJournal *journal, GnawJournalTable table, const char *key) {
    g_autoptr(sqlite3_stmt) statement =
        prepare(journal, table == GNAW_FACTS ? "SELECT json FROM facts WHERE key = ?"
                                             : "SELECT json FROM verdicts WHERE key = ?");
    sqlite3_bind_text(statement, 1, key, -1, SQLITE_STATIC);
    return sqlite3_step(statement) == SQLITE_ROW
               ? json_loads((const char *)sqlite3_column_text(statement, 0), JSON_DECODE_ANY, NULL)
               : NULL;
}

bool gnaw_journal_put(GnawJournal *journal, GnawJournalTable table, const char *key, const json_t *value,
                      GError **error) {
    g_autofree char *text = gnaw_json_text(value);
    g_autoptr(sqlite3_stmt) statement =
        prepare(journal, table == GNAW_FACTS ? "INSERT OR REPLACE INTO facts VALUES (?, ?)"
                                             : "INSERT OR IGNORE INTO verdicts VALUES (?, ?)");
    sqlite3_bind_text(statement, 1, key, -1, SQLITE_STATIC);
    sqlite3_bind_text(statement, 2, text, -1, SQLITE_STATIC);
    if (sqlite3_step(statement) != SQLITE_DONE)
        return fail(journal, "write", error);
    journal->n_verdicts += table == GNAW_VERDICTS ? sqlite3_changes(journal->database) : 0;
    return true;
}

bool gnaw_journal_copy_verdicts(GnawJournal *from, GnawJournal *to, GError **error) {
    g_autoptr(sqlite3_stmt) rows = prepare(from, "SELECT key, json FROM verdicts");
    while (sqlite3_step(rows) == SQLITE_ROW) {
        g_autoptr(json_t) verdict = json_loads((const char *)sqlite3_column_text(rows, 1), 0, NULL);
        if (!gnaw_journal_put(to, GNAW_VERDICTS, (const char *)sqlite3_column_text(rows, 0), verdict, error))
            return false;
    }
    return true;
}

guint gnaw_journal_count_verdicts(const GnawJournal *journal) {
    return journal->n_verdicts;
}
