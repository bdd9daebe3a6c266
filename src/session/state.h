/* What the files of a session share. */
#pragma once

#include "base/process.h"
#include "oracle/capture.h"
#include "session/output.h"
#include "session/session.h"
#include "source/subject.h"

typedef struct {
    const GnawSessionOptions *options;
    GnawOutput *output; /* NULL for a check */
    GnawJournal *journal;
    char *store;
    char *local;          /* the workers' folder, if `work` is not on this machine's own disk */
    json_t *versions;     /* of Python and torch */
    json_t *gpu_versions; /* of the GPU and its software, once a case is known to use one */
    GnawArena *arena;
    GnawSettings settings; /* those that the command line gives */
    GnawWorkerOptions setup;
    GnawOracle *workers; /* NULL if the options have an oracle */
    GnawOracle *oracle;
    GnawSearch *search;   /* NULL until there is a case */
    const char *phase;    /* when that is not the search's */
    double started;       /* less the seconds of the runs that this one resumes */
    double deadline;      /* 0 for none */
    json_t *history;      /* [seconds, ops] at each step */
    json_t *unexported;   /* format -> why the export failed */
    json_t *capture;      /* the journal's fact about what the program showed, or NULL */
    GPtrArray *sources;   /* cases to turn to if the present one gives no repro, or NULL */
    GnawCapture *program; /* what the program's run has shown; NULL if a run is resumed */
    guint failure;        /* which of its failures this session is about */
    bool is_other;        /* it is not the first failure of the program as the user has it */
    char *module;         /* the best case as MLIR prints it, while it is being confirmed; or NULL */
    GnawProcess *waiting; /* a Python that has loaded the compiler, and is to run the repro; or NULL */
    int waiting_input;    /* a byte there lets it go on */
    GnawJournal *ahead;   /* the verdicts that were found while the program ran, or NULL */
    GnawWatcher *watcher; /* while they are being found */
    bool is_refuted;      /* no repro of the present case has held */
    bool is_behind;       /* a resumed search has yet to get to the case that is saved */
} GnawSession;

/* setup.c */

/* Fills in all but `output`, `journal` and `search`, for work in the folder `work`. */
bool gnaw_session_set_up(GnawSession *session, const char *work, GError **error);
void gnaw_session_clear(GnawSession *session);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(GnawSession, gnaw_session_clear)

/* Reports progress. Fails when the user's time is up. */
bool gnaw_session_tick(void *session, GError **error);

void gnaw_session_note(const GnawSession *session, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The seconds after which the program, or the first query, hangs. */
double gnaw_session_timeout(const GnawSession *session);

/* Starts a search on the input, with the settings of the command line. */
bool gnaw_session_start_search(GnawSession *session, const GnawCase *input, GError **error);

/* Starts the search on the input, and has it look for a failure. An invalid input is GNAW_ERROR_INPUT. */
bool gnaw_session_examine(GnawSession *session, const GnawCase *input, guint attempts, GError **error);

/* program.c */

/* Runs the program, unless a run is resumed, and starts the search on its failure if it has one. */
bool gnaw_session_start_from_program(GnawSession *session, GError **error);

/* How the program is run and checked. */
GnawCaptureOptions gnaw_session_plan(const GnawSession *session, const char *source_store);

/* Starts the search on the next of `sources` that shows the program's failure. If none does, there is no
 * search. */
bool gnaw_session_start_from_source(GnawSession *session, GError **error);

/* Ends a run in which no case shows the program's failure. Always fails. */
bool gnaw_session_refuse_unconfirmed(GnawSession *session, GError **error);

/* Sets the time limit of the search's queries, for a failure that took `seconds` to show. */
void gnaw_session_limit_queries(GnawSession *session, double seconds);

/* That limit, for a failure that is no hang. */
double gnaw_session_query_limit(const GnawSession *session, const GnawCase *kase, double seconds);

/* ahead.c: the `meanwhile` of oracle/capture.h. */
void gnaw_session_search_ahead(void *session, const GnawCase *kase, GnawWatcher *watcher);

/* fingerprint.c */

/* All that a run must have in common with the one that it resumes. */
json_t *gnaw_session_fingerprint(const GnawSession *session, GError **error);

/* saving.c */

/* Writes case/, repro.py and result.json for the search's best case, and gives that result. */
json_t *gnaw_session_save(GnawSession *session, const char *status, GError **error);

/* Sets `module`, if the best case is one. */
bool gnaw_session_print_module(GnawSession *session, GError **error);

/* Writes the best case's script in `folder`. */
bool gnaw_session_write_repro(const GnawSession *session, const char *folder, bool without_compiler,
                              GError **error);
/* Adds the keys of `more` (stolen) to the result, and writes it. */
bool gnaw_session_amend(const GnawSession *session, json_t *result, json_t *more, GError **error);

/* finish.c */

/* All that follows a search that has run to its end, or else was `stopped`. */
json_t *gnaw_session_finish(GnawSession *session, bool stopped, GError **error);
/* Removes the script that the steps of the search have saved, and ends the run. */
bool gnaw_session_end_without_repro(GnawSession *session, GError **error);

/* session.c */

/* Reduces the failure with this index of `outer`'s program, in a folder of its own. If `is_known` says so of
 * the result, the folder is removed again. */
json_t *gnaw_session_reduce_other(const GnawSession *outer, guint failure, const char *folder,
                                  bool (*is_known)(GnawSession *other, void *data), void *data,
                                  GError **error);

/* others.c */

/* Saves the other bugs that the search has met, and gives result.json's "other_failures". */
json_t *gnaw_session_save_others(GnawSession *session, GError **error);

/* The path of the first free other/N, whose `name` is that from the output folder. */
char *gnaw_session_next_other_folder(const GnawSession *session, char **name);
/* The entry of "other_failures" for a failure that has been reduced there. */
json_t *gnaw_session_describe_other(const char *name, const json_t *result, const GnawFailure *failure);
/* A search for a few queries about the graph of another failure, or NULL. */
GnawSearch *gnaw_session_search_aside(const GnawSession *session, const GnawFailure *failure,
                                      GnawJournal *journal);

/* fix.c */

/* With --fix, adds "workaround" to the result, and writes workaround.patch if one holds. */
bool gnaw_session_fix(GnawSession *session, json_t *result, GError **error);

/* known.c */

/* The first of the options' `known` whose bug is that of the best case, or NULL. */
const char *gnaw_session_find_known(GnawSession *session, GError **error);

/* keep_going.c */

/* Reduces each of the program's later failures that is no duplicate, and adds them to the result, unless that
 * is NULL. */
bool gnaw_session_reduce_later_failures(GnawSession *session, json_t *result, GError **error);

/* coverage.c */

/* Tells the user in words what result.json's "coverage" holds. */
void gnaw_session_tell_coverage(const GnawSession *session, const json_t *coverage);

/* user_op.c */

bool gnaw_session_has_custom_op(const GnawCase *kase);

/* If a custom op of the reduced case breaks its own declaration, adds "user_op" to the result, and sets its
 * "stage". */
bool gnaw_session_check_user_ops(GnawSession *session, json_t *result, GError **error);

/* blame.c */

/* Adds "blame" to the result, if the reduced case launches kernels of Inductor's. */
bool gnaw_session_blame(GnawSession *session, json_t *result, GError **error);

/* gpu.c */

/* Notes the GPU that the best case runs on, if it runs on one. */
bool gnaw_session_find_gpu(GnawSession *session, GError **error);

/* Adds "on_cpu" to the result, if the reduced case runs on a GPU. */
bool gnaw_session_try_on_cpu(GnawSession *session, json_t *result, GError **error);

/* confirm.c */

/* Starts the Python of the confirmation while the search goes on, where there is room for it. */
void gnaw_session_prepare_confirmation(GnawSession *session, const GnawFinding *best);
void gnaw_session_end_waiting(GnawSession *session);

/* Runs repro.py in a fresh Python, and in another with the compiler off. `holds` says whether the first
 * failed in the way that it should, and the second passed. */
bool gnaw_session_confirm(GnawSession *session, bool *holds, GError **error);
