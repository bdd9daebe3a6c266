#include "cli/reducing.h"

static int reduce(char **argv, GError **error) {
    GnawSessionOptions options;
    g_auto(GStrv) operands =
        gnaw_cli_parse_session(&gnaw_command_reduce, GNAW_FOR_REDUCE, argv, &options, error);
    g_autoptr(GnawScratch) scratch = operands ? gnaw_cli_scratch_new(error) : NULL;
    g_autoptr(GnawCase) input = scratch ? gnaw_cli_open_input(operands[0], scratch, error) : NULL;
    options.input = input;
    return input ? gnaw_cli_reduce(&options, error) : GNAW_EXIT_BAD_INPUT;
}

const GnawCommand gnaw_command_reduce = {
    "reduce",
    "INPUT",
    "Reduce a case, a .pt2 or a script that PyTorch dumped",
    "  gnaw reduce model.pt2\n"
    "  gnaw reduce minifier_launcher.py --check-str KeyError\n"
    "  gnaw reduce model.pt2 --test ./still_fails.sh --test-format stablehlo\n",
    reduce,
};
