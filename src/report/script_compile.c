/* The forms of repro.py for torch.compile and for a user's command. */
#include "graph/settings.h"
#include "graph/symbols.h"
#include "report/script.h"

bool gnaw_script_compile(GnawScript *script, GError **error) {
    const json_t *settings = script->repro->kase->settings;
    const char *backend = gnaw_settings_backend(settings);
    g_autoptr(GString) call = g_string_new("torch.compile(model, fullgraph=True");
    if (gnaw_case_is_dynamic(script->repro->kase))
        g_string_append(call, ", dynamic=True");
    if (strchr(backend, ':'))
        g_string_append_printf(call, ", backend=backend%s", strchrnul(strchr(backend, ':'), '.'));
    else if (!g_str_equal(backend, "inductor"))
        gnaw_print_string(g_string_append(call, ", backend="), backend);
    if (json_object_get(settings, "mode"))
        gnaw_print_constant(g_string_append(call, ", mode="), json_object_get(settings, "mode"));
    g_autoptr(json_t) options = json_pack("{sO}", "dict", json_object_get(settings, "options"));
    if (options)
        gnaw_print_constant(g_string_append(call, ", options="), options);
    if (!gnaw_script_define(script, true, error))
        return false;
    gnaw_script_check(script, g_string_append_c(call, ')')->str);
    return true;
}

bool gnaw_script_test(GnawScript *script, GError **error) {
    const GnawRepro *repro = script->repro;
    GString *text = script->text;
    g_autofree char *command = g_strconcat(repro->test, " \"$@\"", NULL);
    if (!gnaw_script_define(script, false, error))
        return false;
    g_hash_table_add(script->imports, "pathlib");
    g_hash_table_add(script->imports, "subprocess");
    g_string_append(
        text, "run(model)\n# The command gets this same model, and exits with 0 while the bug is there.\n");
    gnaw_print_string(g_string_append(text, "command = [\"sh\", \"-c\", "), command);
    gnaw_print_string(g_string_append(text, ", \"sh\", HERE / "), repro->candidate);
    g_string_append_printf(text, "]\nfor _ in range(%u):\n", repro->runs);
    gnaw_print_string(g_string_append(text, "    done = subprocess.run(command, cwd="), repro->test_cwd);
    g_string_append(text, ")\n    assert done.returncode not in (0, 126, 127), \"the bug is still there, or "
                          "the command did not run\"\n");
    return true;
}
