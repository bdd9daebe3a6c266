/* The form of repro.py for AOTInductor. */
#include "report/script.h"

bool gnaw_script_aoti(GnawScript *script, GError **error) {
    const GnawCase *kase = script->repro->kase;
    GString *text = script->text;
    if (!gnaw_script_define(script, false, error))
        return false;
    g_autoptr(json_t) export = gnaw_print_export(kase, script->printed);
    const char *all = gnaw_json_get_string(export, "all");
    g_string_append(text, gnaw_json_get_string(export, "source"));
    g_string_append_printf(text,
                           "def compiled(%s):\n"
                           "    _package = torch._inductor.aoti_compile_and_package(export(%s)",
                           all, all);
    g_autoptr(json_t) options = json_pack("{sO}", "dict", json_object_get(kase->settings, "options"));
    if (options)
        gnaw_print_constant(g_string_append(text, ", inductor_configs="), options);
    g_string_append_printf(text, ")\n    return torch._inductor.aoti_load_package(_package)(%s)\n\n\n",
                           gnaw_json_get_string(export, "inputs"));
    gnaw_script_check(script, "compiled");
    return true;
}
