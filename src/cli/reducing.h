/* What run, reduce and check share. */
#pragma once

#include "cli/cli.h"
#include "session/session.h"

typedef enum { GNAW_FOR_CHECK, GNAW_FOR_REDUCE, GNAW_FOR_RUN } GnawUse;

/* Parses the command line into `options`, whose parts live as long as the process. Returns the operands. */
GStrv gnaw_cli_parse_session(const GnawCommand *command, GnawUse use, char **argv,
                             GnawSessionOptions *options, GError **error);

/* Runs gnaw_session_check on the input at `path`, without touching the output folder. */
GnawVerdict *gnaw_cli_check(GnawSessionOptions options, const char *path, bool thorough, GError **error);

void gnaw_cli_show_progress(const GnawProgress *progress);
/* Erases the progress line. Call it before printing anything else. */
void gnaw_cli_hide_progress(void);

void gnaw_cli_print_failure(const json_t *failure);

/* Prints a session's result, unless that is NULL. Returns the exit status. */
int gnaw_cli_conclude(const GnawSessionOptions *options, const json_t *result);
