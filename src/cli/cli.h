/* What the commands share. Only this folder prints errors and picks exit statuses. */
#pragma once

#include "base/python.h"
#include "graph/case.h"

enum {
    GNAW_EXIT_YES = 0, /* reduced; no failure; the same; done */
    GNAW_EXIT_NO = 1,  /* nothing fails; a failure; they differ */
    GNAW_EXIT_BAD_INPUT = 2,
    GNAW_EXIT_CANNOT = 3,
    GNAW_EXIT_INTERRUPTED = 130,
};

typedef struct {
    const char *name;
    const char *operands; /* for the usage line */
    const char *summary;
    const char *examples;
    /* argv[0] is the command's name. The status counts only if `error` stays unset. */
    int (*run)(char **argv, GError **error);
} GnawCommand;

extern const GnawCommand gnaw_command_run, gnaw_command_reduce, gnaw_command_check, gnaw_command_triage;
extern const GnawCommand gnaw_command_export;
extern const GnawCommand gnaw_command_show;
extern const GnawCommand gnaw_command_trace;
extern const GnawCommand gnaw_command_diff;

/* The options that every command has. */
typedef struct {
    gboolean quiet; /* no progress and no notes */
    gboolean json;  /* the result goes to stdout as one JSON object */
    char *python;
    char *device; /* for the commands that list GNAW_DEVICE_OPTION */
    char *ray;    /* for triage */
} GnawCommonOptions;

extern GnawCommonOptions gnaw_cli;

#define GNAW_DEVICE_OPTION                                                                                   \
    {                                                                                                        \
        "device", 0, 0, G_OPTION_ARG_FILENAME, &gnaw_cli.device,                                             \
            "Move the case there, such as a CUDA case to cpu", "DEVICE"                                      \
    }

/* Parses the common options and `entries`, and returns the operands. `n_operands` is how many there must be;
 * GNAW_PROGRAM means a script or `-m module`, with arguments of its own that are left as they are. Give text
 * options the type G_OPTION_ARG_FILENAME, which does not depend on the locale. */
enum { GNAW_PROGRAM = -1, GNAW_ONE_OR_MORE = -2 };
GStrv gnaw_cli_parse(const GnawCommand *command, const GOptionEntry *entries, char **argv, int n_operands,
                     GError **error);

/* Prints "gnaw: ..." on stderr, unless --quiet. */
void gnaw_cli_note(const char *format, ...) G_GNUC_PRINTF(1, 2);

void gnaw_cli_print_json(const json_t *json);

/* Opens any INPUT as a case, moved to the device of --device. Unless the input is a case folder, its tensors
 * are saved under `scratch`, or not saved if that is NULL. */
GnawCase *gnaw_cli_open_input(const char *path, const char *scratch, GError **error);

/* A new temporary folder, which is removed when the variable goes out of scope. */
typedef char GnawScratch;
GnawScratch *gnaw_cli_scratch_new(GError **error);
void gnaw_cli_scratch_free(GnawScratch *scratch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GnawScratch, gnaw_cli_scratch_free)
