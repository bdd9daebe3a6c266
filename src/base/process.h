/* Child processes that cannot outlive gnaw, and the handling of interrupts such as Ctrl-C. */
#pragma once

#include "base/error.h"

/* The exit status of a process in which gnaw's own code could not go on, and has said why on stderr. */
enum { GNAW_GAVE_UP = 113 };

typedef struct GnawProcess GnawProcess;

typedef struct {
    const char *const *argv; /* argv[0] is looked up in PATH */
    char **environment;      /* NULL for gnaw's own */
    const char *log;         /* a file that takes stdout and stderr; NULL to share gnaw's terminal */
    const int *fds;          /* descriptors that the child gets as 3, 4, ... */
    guint n_fds;
    bool quiet_stdout; /* without a log, what it prints goes to gnaw's stderr */
    /* Given for the user's own program, which is let clean up: see gnaw_process_free. It is told of a long
     * wait. */
    void (*note)(const char *text);
} GnawSpawn;

/* Starts a command under a keeper process. When the command ends, or is freed, or the calling thread dies
 * in any way, the keeper kills all that the command left running. */
GnawProcess *gnaw_process_start(const GnawSpawn *spawn, GError **error);

/* True once the command is gone, and unless it is the user's program, its descendants too. `status` is the
 * command's, as waitpid gives it. */
bool gnaw_process_ended(GnawProcess *process, int *status);

/* Waits for the end; fails only with GNAW_ERROR_INTERRUPTED. */
bool gnaw_process_wait(GnawProcess *process, int *status, GError **error);

/* The keeper: the root of the process tree. */
GPid gnaw_process_pid(const GnawProcess *process);

/* Does to the user's program what Ctrl-C would. */
void gnaw_process_interrupt(GnawProcess *process);

/* After that, waits a moment, and says whether the program has yet to end. */
bool gnaw_process_is_cleaning_up(GnawProcess *process);

/* Kills what still runs, and waits for it. But if gnaw has been interrupted, the user's program first gets
 * that signal once, and time to end until gnaw is interrupted again. */
void gnaw_process_free(GnawProcess *process);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GnawProcess, gnaw_process_free)

/* "SIGSEGV" or "exit status 3". */
char *gnaw_process_describe(int status);

/* From here on SIGINT, SIGTERM and SIGHUP make gnaw_process_go_on fail, instead of killing gnaw. */
void gnaw_process_catch_interrupts(void);
bool gnaw_process_go_on(GError **error);

/* Seconds on a clock that never goes back. */
double gnaw_now(void);
