/* The other bugs that a search has met on its way. */
#include "base/file.h"
#include "base/process.h"
#include "harness/repro.h"
#include "report/result.h"
#include "session/state.h"

/* Puts repro.py beside the case, if it holds. */
static bool add_repro(const GnawSession *outer, const GnawFinding *other, const char *name, bool *holds,
                      GError **error) {
    g_autofree char *folder = gnaw_output_stage(outer->output, name, error);
    if (!folder || !gnaw_file_make_folder(folder, error))
        return false;
    GnawSearch search = {
        .best = *other, .options = outer->search->options, .tries = 1, .phase = "confirming another repro"};
    GnawOutput output = *outer->output;
    GnawSession session = *outer;
    output.folder = folder;
    session.search = &search;
    session.output = &output;
    session.module = NULL;
    if (!gnaw_session_write_repro(&session, folder, false, NULL))
        return true;
    g_autofree char *module = g_build_filename(name, GNAW_MODULE_FILE, NULL);
    g_autofree char *inputs = g_build_filename(name, "inputs", NULL);
    g_autofree char *script = g_build_filename(name, "repro.py", NULL);
    return gnaw_session_confirm(&session, holds, error) &&
           (!*holds ||
            gnaw_output_publish(outer->output, (const char *[]){inputs, module, script, NULL}, error));
}

json_t *gnaw_session_save_others(GnawSession *session, GError **error) {
    g_autoptr(json_t) others = json_array();
    g_autoptr(GList) signatures =
        g_list_sort(g_hash_table_get_keys(session->search->others), (GCompareFunc)strcmp);
    for (const GList *signature = signatures; signature; signature = signature->next) {
        const GnawFinding *other = g_hash_table_lookup(session->search->others, signature->data);
        /* An edit of source, or other arguments for a custom op, can break what the compiler may rely on. */
        if (((const GnawCase *)other->subject)->source || gnaw_session_has_custom_op(other->subject))
            continue;
        g_autofree char *name = g_strdup_printf("other/%zu", json_array_size(others) + 1);
        g_autofree char *repro = g_strconcat(name, "/repro.py", NULL);
        bool holds = false, may_run = session->workers && gnaw_process_go_on(NULL);
        if (!gnaw_output_save_case(session->output, name, other->subject, error) ||
            (may_run && !add_repro(session, other, name, &holds, error)))
            return NULL;
        json_array_append_new(
            others, json_pack("{sssosiss*}", "case", name, "failure", gnaw_result_failure(other->verdict),
                              "ops", gnaw_case_size(other->subject), "repro", holds ? repro : NULL));
    }
    return g_steal_pointer(&others);
}
