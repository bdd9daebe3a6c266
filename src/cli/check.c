#include "cli/reducing.h"
#include "report/result.h"

#include <stdio.h>

GnawVerdict *gnaw_cli_check(GnawSessionOptions options, const char *path, bool thorough, GError **error) {
    g_autoptr(GnawScratch) scratch = gnaw_cli_scratch_new(error);
    g_autoptr(GnawCase) input = scratch ? gnaw_cli_open_input(path, scratch, error) : NULL;
    options.input = input;
    options.folder = scratch;
    return input ? gnaw_session_check(&options, thorough, error) : NULL;
}

static int check(char **argv, GError **error) {
    GnawSessionOptions options;
    g_auto(GStrv) operands =
        gnaw_cli_parse_session(&gnaw_command_check, GNAW_FOR_CHECK, argv, &options, error);
    options.jobs = 1;
    g_autoptr(GnawVerdict) verdict = operands ? gnaw_cli_check(options, operands[0], false, error) : NULL;
    gnaw_cli_hide_progress();
    g_autoptr(json_t) json = verdict ? gnaw_result_failure(verdict) : NULL;
    if (verdict && gnaw_cli.json)
        gnaw_cli_print_json(json);
    else if (gnaw_verdict_is_failure(verdict))
        gnaw_cli_print_failure(json);
    else if (verdict)
        puts("ok");
    return gnaw_verdict_is_failure(verdict) ? GNAW_EXIT_NO : GNAW_EXIT_YES;
}

const GnawCommand gnaw_command_check = {
    "check",
    "INPUT",
    "Compile and run a case once, and give the verdict",
    "  gnaw check gnaw-out/case\n"
    "  gnaw check model.pt2 --backend aot_eager\n",
    check,
};
