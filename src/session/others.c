/* The other bugs that a search has met on its way. */
#include "base/file.h"
#include "base/process.h"
#include "report/result.h"
#include "session/state.h"

/* Writes repro.py beside the case, and keeps it only if it holds. */
static bool add_repro(const GnawSession *outer, const GnawFinding *other, const char *folder, bool *holds,
                      GError **error) {
    GnawSearch search = {
        .best = *other, .options = outer->search->options, .tries = 1, .phase = "confirming another repro"};
    GnawOutput output = *outer->output;
    GnawSession session = *outer;
    output.folder = (char *)folder;
    session.search = &search;
    session.output = &output;
    if (!gnaw_session_write_repro(&session, folder, false, NULL))
        return true;
    if (!gnaw_session_confirm(&session, holds, error))
        return false;
    if (!*holds) {
        gnaw_output_remove(&output, "repro.py");
        gnaw_output_remove(&output, "inputs");
    }
    return true;
}

json_t *gnaw_session_save_others(GnawSession *session, GError **error) {
    g_autoptr(json_t) others = json_array();
    g_autoptr(GList) signatures =
        g_list_sort(g_hash_table_get_keys(session->search->others), (GCompareFunc)strcmp);
    g_autofree char *parent = gnaw_output_path(session->output, "other");
    for (const GList *signature = signatures; signature; signature = signature->next) {
        const GnawFinding *other = g_hash_table_lookup(session->search->others, signature->data);
        g_autofree char *name = g_strdup_printf("other/%zu", json_array_size(others) + 1);
        g_autofree char *folder = gnaw_output_path(session->output, name);
        g_autofree char *repro = g_strconcat(name, "/repro.py", NULL);
        bool holds = false, may_run = session->workers && gnaw_process_go_on(NULL);
        if (!gnaw_file_make_folder(parent, error) || !gnaw_case_save(other->subject, folder, true, error) ||
            (may_run && !add_repro(session, other, folder, &holds, error)))
            return NULL;
        json_array_append_new(
            others, json_pack("{sssosiss*}", "case", name, "failure", gnaw_result_failure(other->verdict),
                              "ops", gnaw_case_size(other->subject), "repro", holds ? repro : NULL));
    }
    return g_steal_pointer(&others);
}
