/* The user's --test command, which is handed the case as a file. */
#include "harness/harness.h"

void gnaw_repro_print_command(GString *text, const GnawRepro *repro) {
    g_string_append(text,
                    "# The command gets this same model, and exits with 0 while the bug is there.\n"
                    "# Its text may hold a secret, so it is in a private file, unless GNAW_TEST gives it.\n"
                    "here = pathlib.Path(__file__).resolve().parent\n"
                    "test = os.environb.get(b\"GNAW_TEST\") or (here / \"" GNAW_TEST_FILE "\").read_bytes()\n"
                    "command = [\"sh\", \"-c\", test + b' \"$@\"', \"sh\", here / ");
    gnaw_print_string(text, repro->candidate);
    g_string_append_printf(text, "]\nfor _ in range(%u):\n", repro->runs);
    gnaw_print_string(g_string_append(text, "    done = subprocess.run(command, cwd="), repro->test_cwd);
    g_string_append(text, ")\n    assert done.returncode not in (0, 126, 127), \"the bug is still there, or "
                          "the command did not run\"\n");
}

static void print(GnawHarness *harness) {
    if (!harness->repro)
        return;
    g_hash_table_add(harness->standard, "os");
    g_hash_table_add(harness->standard, "pathlib");
    g_hash_table_add(harness->standard, "subprocess");
    gnaw_repro_print_command(harness->call, harness->repro);
}

const GnawBackend gnaw_backend_command = {.name = "command",
                                          .has_gradients = true,
                                          .can_offload = true,
                                          .ask = "gnaw.backends.command:ask",
                                          .print = print};
