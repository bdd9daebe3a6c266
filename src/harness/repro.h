/* repro.py: a script that exits non-zero while the bug is there. */
#pragma once

#include "graph/case.h"
#include "search/verdict.h"

/* Beside the script, and private: the text of the user's command, which may hold a secret. */
#define GNAW_TEST_FILE ".gnaw-test"

/* Beside the script of a case whose ops are StableHLO's. */
#define GNAW_MODULE_FILE "repro.mlir"

/* All that is written for a repro, in an order in which the script comes after what it reads. */
#define GNAW_REPRO_FILES ((const char *const[]){"inputs", GNAW_TEST_FILE, GNAW_MODULE_FILE, "repro.py", NULL})

typedef struct {
    const GnawCase *kase;
    const GnawVerdict *verdict;
    const char *folder;          /* an empty one, which takes GNAW_REPRO_FILES */
    guint runs;                  /* how many times to try, for a failure that does not always show */
    double hang_limit;           /* in seconds */
    bool offload;                /* the inputs do not fit in memory together */
    bool without_compiler;       /* eager mode stands in for the compiler, so the script should pass */
    const char *test, *test_cwd; /* the user's command if that is the oracle, or NULL */
    const char *candidate;       /* what that command is given, within `folder` */
    const char *module;          /* the text for GNAW_MODULE_FILE; NULL for MLIR's generic form */
} GnawRepro;

bool gnaw_repro_write(const GnawRepro *repro, GError **error);

/* Its parts: the docstring; saving the script with the set of hashes that it loads; running the user's
 * command; source.c; and module.c. */
void gnaw_repro_print_title(GString *text, const GnawRepro *repro);
bool gnaw_repro_save(const GnawRepro *repro, const char *text, GHashTable *files, GError **error);
void gnaw_repro_print_command(GString *text, const GnawRepro *repro);
bool gnaw_repro_write_source(const GnawRepro *repro, GError **error);
bool gnaw_repro_write_module(const GnawRepro *repro, GError **error);
