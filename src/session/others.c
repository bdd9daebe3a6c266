/* Failures other than the one that the output folder is about. */
#include "base/file.h"
#include "report/result.h"
#include "session/state.h"

json_t *gnaw_session_save_others(GnawSession *session, GError **error) {
    g_autoptr(json_t) others = json_array();
    g_autoptr(GList) signatures =
        g_list_sort(g_hash_table_get_keys(session->search->others), (GCompareFunc)strcmp);
    g_autofree char *parent = gnaw_output_path(session->output, "other");
    for (const GList *signature = signatures; signature; signature = signature->next) {
        const GnawFinding *other = g_hash_table_lookup(session->search->others, signature->data);
        g_autofree char *name = g_strdup_printf("other/%zu", json_array_size(others) + 1);
        g_autofree char *folder = gnaw_output_path(session->output, name);
        if (!gnaw_file_make_folder(parent, error) || !gnaw_case_save(other->subject, folder, true, error))
            return NULL;
        json_array_append_new(others, json_pack("{sssosi}", "case", name, "failure",
                                                gnaw_result_failure(other->verdict), "ops",
                                                gnaw_case_size(other->subject)));
    }
    return g_steal_pointer(&others);
}
