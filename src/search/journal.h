/* The journal: every verdict of a reduction, and a few facts about it, in SQLite. */
#pragma once

#include "base/json.h"

enum { GNAW_JOURNAL_FORMAT = 1 };

typedef struct GnawJournal GnawJournal;

/* Opens or creates it. With NULL for `path` it lives in memory. A file that is no journal is bad input. */
GnawJournal *gnaw_journal_open(const char *path, GError **error);
void gnaw_journal_free(GnawJournal *journal);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GnawJournal, gnaw_journal_free)

typedef enum { GNAW_VERDICTS, GNAW_FACTS } GnawJournalTable;

/* A new reference, or NULL if there is no such entry. */
json_t *gnaw_journal_get(GnawJournal *journal, GnawJournalTable table, const char *key);

/* Once this returns, the entry survives a power cut. */
bool gnaw_journal_put(GnawJournal *journal, GnawJournalTable table, const char *key, const json_t *value,
                      GError **error);

bool gnaw_journal_copy_verdicts(GnawJournal *from, GnawJournal *to, GError **error);
guint gnaw_journal_count_verdicts(const GnawJournal *journal);
