#include "cli/cli.h"

static int show(char **argv, GError **error) {
    g_auto(GStrv) operands = gnaw_cli_parse(&gnaw_command_show, NULL, argv, 1, error);
    g_autoptr(GnawScratch) scratch = operands ? gnaw_cli_scratch_new(error) : NULL;
    g_autoptr(GnawCase) kase = scratch ? gnaw_cli_open_input(operands[0], scratch, error) : NULL;
    if (kase)
        gnaw_cli_print_json(kase->json);
    return GNAW_EXIT_YES;
}

const GnawCommand gnaw_command_show = {
    "show", "PATH", "Print a case", "  gnaw show gnaw-out/case\n", show,
};
