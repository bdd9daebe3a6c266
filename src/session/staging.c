/* Files are written in the work folder, and moved into the output folder when they are whole. */
#include "base/file.h"
#include "session/output.h"

static char *staged_path(const GnawOutput *output, const char *name) {
    return g_build_filename(output->work, "staged", name, NULL);
}

char *gnaw_output_stage(const GnawOutput *output, const char *name, GError **error) {
    g_autofree char *staged = staged_path(output, NULL);
    g_autofree char *path = staged_path(output, name);
    g_autofree char *parent = *name ? g_path_get_dirname(path) : g_strdup(staged);
    gnaw_file_remove_tree(staged);
    return gnaw_file_make_folder(parent, error) ? g_steal_pointer(&path) : NULL;
}

bool gnaw_output_publish(const GnawOutput *output, const char *const *names, GError **error) {
    g_autofree char *staged = staged_path(output, NULL);
    return gnaw_ledger_publish(output->ledger, staged, names, error);
}

bool gnaw_output_save_case(const GnawOutput *output, const char *name, const GnawCase *kase, GError **error) {
    g_autofree char *path = gnaw_output_stage(output, name, error);
    return path && gnaw_case_save(kase, path, false, error) &&
           gnaw_output_publish(output, (const char *[]){name, NULL}, error);
}

bool gnaw_output_save_result(const GnawOutput *output, const char *inner, const json_t *result,
                             GError **error) {
    g_autoptr(GnawLedger) ledger =
        inner ? gnaw_ledger_open(inner, (GnawLedgerOptions){.file = GNAW_LEDGER_FILE, .durable = true})
              : NULL;
    g_autofree char *staged = staged_path(output, NULL);
    g_autofree char *path = gnaw_output_stage(output, "result.json", error);
    return path && gnaw_json_write(path, result, error) &&
           gnaw_ledger_publish(inner ? ledger : output->ledger, staged, (const char *[]){"result.json", NULL},
                               error);
}
