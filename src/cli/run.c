#include "cli/reducing.h"

static int run(char **argv, GError **error) {
    GnawSessionOptions options;
    g_auto(GStrv) program = gnaw_cli_parse_session(&gnaw_command_run, GNAW_FOR_RUN, argv, &options, error);
    options.program = program;
    g_autoptr(json_t) result = program ? gnaw_session_reduce(&options, error) : NULL;
    return gnaw_cli_conclude(&options, result);
}

const GnawCommand gnaw_command_run = {
    "run",
    "script.py|COMMAND [args...]",
    "Find what fails in an unmodified program, and reduce it",
    "  gnaw run train.py --lr 0.1\n"
    "  gnaw run --every-call --timeout 120 train.py\n"
    "  gnaw run torchrun --nproc-per-node 2 train.py\n"
    "  gnaw run --keep-going pytest test_model.py\n",
    run,
};
