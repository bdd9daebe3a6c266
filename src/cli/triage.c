#include "triage/triage.h"
#include "cli/reducing.h"
#include "triage/groups.h"

#include <stdio.h>

enum { MOST_ERRORS_SHOWN = 10 };

static void print_summary(const char *folder, const json_t *triage) {
    size_t index;
    json_t *entry, *errors = json_object_get(triage, "errors");
    json_array_foreach (json_object_get(triage, "groups"), index, entry) {
        g_autofree char *title = gnaw_triage_title(entry);
        gnaw_cli_print_line("", title);
        gnaw_cli_print_line("    ", gnaw_json_get_string(json_object_get(entry, "failure"), "signature"));
        printf("    %s/%s\n", folder, gnaw_json_get_string(entry, "repro"));
    }
    printf("\nDistinct failures: %zu. Inputs in which nothing fails: %zu, of which %zu were checked only in "
           "part. "
           "Inputs with errors: %zu.\n",
           json_array_size(json_object_get(triage, "groups")),
           json_array_size(json_object_get(triage, "passed")),
           json_array_size(json_object_get(triage, "partly_checked")), json_array_size(errors));
    for (size_t i = 0; i < MIN(json_array_size(errors), MOST_ERRORS_SHOWN); i++) {
        g_autofree char *line =
            g_strdup_printf("%s: %s", gnaw_json_get_string(json_array_get(errors, i), "input"),
                            gnaw_json_get_string(json_array_get(errors, i), "message"));
        gnaw_cli_print_line("    ", line);
    }
    if (gnaw_json_get_int(triage, "pending"))
        printf("Inputs still to do: %jd; the same command goes on from here.\n",
               (intmax_t)gnaw_json_get_int(triage, "pending"));
    printf("Report: %s/triage.html to look at, %s/triage.json\n", folder, folder);
}

/* "Nothing fails" is said only if every input has been checked. */
static int exit_status(const json_t *triage) {
    int status = GNAW_EXIT_NO;
    size_t index;
    json_t *error;
    json_array_foreach (json_object_get(triage, "errors"), index, error)
        status = MAX(status, gnaw_json_get_int(error, "exit"));
    return json_array_size(json_object_get(triage, "groups")) ? GNAW_EXIT_YES : status;
}

static int triage(char **argv, GError **error) {
    GnawSessionOptions options;
    g_auto(GStrv) paths =
        gnaw_cli_parse_session(&gnaw_command_triage, GNAW_FOR_TRIAGE, argv, &options, error);
    g_autoptr(json_t) result =
        paths ? gnaw_triage(&options, paths, gnaw_cli.ray, gnaw_cli.device, error) : NULL;
    if (result && gnaw_cli.json)
        gnaw_cli_print_json(result);
    else if (result)
        print_summary(options.folder, result);
    return exit_status(result);
}

const GnawCommand gnaw_command_triage = {
    "triage",
    "INPUT...",
    "Reduce many programs, cases or dumps, and group them by cause",
    "  gnaw triage last-night/ -o bugs\n"
    "  gnaw triage last-night/ -o bugs --ray auto\n",
    triage,
};
