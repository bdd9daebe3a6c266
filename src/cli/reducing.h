/* What run, reduce, check and triage share. */
#pragma once

#include "cli/cli.h"
#include "session/session.h"

typedef enum { GNAW_FOR_CHECK, GNAW_FOR_REDUCE, GNAW_FOR_RUN, GNAW_FOR_TRIAGE } GnawUse;

/* Parses the command line into `options`, whose parts live as long as the process. Returns the operands. */
GStrv gnaw_cli_parse_session(const GnawCommand *command, GnawUse use, char **argv,
                             GnawSessionOptions *options, GError **error);

/* Runs gnaw_session_check on the input at `path`, without touching the output folder. */
GnawVerdict *gnaw_cli_check(GnawSessionOptions options, const char *path, bool thorough, GError **error);

void gnaw_cli_show_progress(const GnawProgress *progress);
/* Erases the progress line. Call it before printing anything else. */
void gnaw_cli_hide_progress(void);

/* Prints the start of a text that may hold anything, as one line. */
void gnaw_cli_print_line(const char *prefix, const char *line);
void gnaw_cli_print_failure(const json_t *failure);
void gnaw_cli_print_workaround(const char *folder, const json_t *workaround);

/* Prints a session's result, unless that is NULL. Returns the exit status. */
int gnaw_cli_conclude(const GnawSessionOptions *options, const json_t *result);
