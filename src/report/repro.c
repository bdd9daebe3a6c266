#include "base/file.h"
#include "graph/settings.h"
#include "report/script.h"

/* The backends that do not go through torch.compile. */
static const struct {
    const char *backend;
    GnawScriptForm print;
} forms[] = {
    {"aoti", gnaw_script_aoti},
    {"xla", gnaw_script_xla},
    {NULL, gnaw_script_compile},
};

static GnawScriptForm form_for(const GnawRepro *repro) {
    size_t row = 0;
    while (forms[row].backend &&
           !g_str_equal(forms[row].backend, gnaw_settings_backend(repro->kase->settings)))
        row++;
    return repro->test ? gnaw_script_test : forms[row].print;
}

static void print_head(GString *text, const GnawScript *script) {
    const GnawRepro *repro = script->repro;
    const char *version = gnaw_json_get_string(repro->kase->settings, "torch");
    g_autofree char *title = g_strdup_printf("%s%s%s: %s", gnaw_json_get_string(repro->verdict, "kind"),
                                             version ? " in torch " : "", version ? version : "",
                                             gnaw_json_get_string(repro->verdict, "signature"));
    gnaw_print_string(text, title);
    g_string_insert(text, 0, "\"\"");
    g_string_append(text, "\"\"\n\n");
    g_autoptr(GList) imports = g_list_sort(g_hash_table_get_keys(script->imports), (GCompareFunc)strcmp);
    for (const GList *module = imports; module; module = module->next)
        g_string_append_printf(text, "import %s\n%s", (char *)module->data, module->next ? "" : "\n");
    g_string_append(text, "import torch\n");
    if (g_hash_table_contains(script->imports, "pathlib"))
        g_string_append(text, "\nHERE = pathlib.Path(__file__).resolve().parent\n");
}

static bool share_files(const GnawScript *script, const char *inputs, GError **error) {
    GHashTableIter each;
    g_hash_table_iter_init(&each, script->files);
    for (gpointer hash; g_hash_table_iter_next(&each, &hash, NULL);)
        if (!gnaw_file_make_folder(inputs, error) ||
            !gnaw_store_share(script->repro->kase->store, inputs, hash, true, error))
            return false;
    return true;
}

bool gnaw_repro_write(const GnawRepro *repro, GError **error) {
    /* XLA takes all its inputs at once. */
    bool offload = repro->offload && form_for(repro) != gnaw_script_xla;
    g_autoptr(GnawPrinted) printed =
        gnaw_case_print(repro->kase, GNAW_PRINT_ORIGINS | (offload ? GNAW_PRINT_OFFLOAD : 0));
    g_autoptr(GString) body = g_string_new(NULL);
    g_autoptr(GHashTable) imports = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) files = g_hash_table_new(g_str_hash, g_str_equal);
    GnawScript script = {repro, printed, body, imports, files};
    if (!form_for(repro)(&script, error))
        return false;
    if (g_hash_table_size(files))
        g_hash_table_add(imports, "pathlib");
    g_autoptr(GString) text = g_string_new(NULL);
    print_head(text, &script);
    g_string_append(text, body->str);

    g_autofree char *path = g_build_filename(repro->folder, "repro.py", NULL);
    g_autofree char *inputs = g_build_filename(repro->folder, "inputs", NULL);
    if (!share_files(&script, inputs, error) || !gnaw_file_write_text(path, text->str, error))
        return false;
    if (g_hash_table_size(files))
        gnaw_store_prune(inputs, files);
    else
        gnaw_file_remove_tree(inputs);
    return true;
}
