/* The user's --test command, which is handed the case as a file. */
#include "harness/harness.h"

static void print(GnawHarness *harness) {
    const GnawRepro *repro = harness->repro;
    GString *text = harness->call;
    if (!repro)
        return;
    g_hash_table_add(harness->standard, "pathlib");
    g_hash_table_add(harness->standard, "subprocess");
    g_string_append(text, "# The command gets this same model, and exits with 0 while the bug is there.\n");
    gnaw_print_string(g_string_append(text, "command = [\"sh\", \"-c\", "),
                      gnaw_arena_printf(harness->arena, "%s \"$@\"", repro->test));
    gnaw_print_string(g_string_append(text, ", \"sh\", pathlib.Path(__file__).resolve().parent / "),
                      repro->candidate);
    g_string_append_printf(text, "]\nfor _ in range(%u):\n", repro->runs);
    gnaw_print_string(g_string_append(text, "    done = subprocess.run(command, cwd="), repro->test_cwd);
    g_string_append(text, ")\n    assert done.returncode not in (0, 126, 127), \"the bug is still there, or "
                          "the command did not run\"\n");
}

const GnawBackend gnaw_backend_command = {.name = "command",
                                          .has_gradients = true,
                                          .can_offload = true,
                                          .ask = "gnaw.backends.command:ask",
                                          .print = print};
