/* Other bugs than the first: those that a search has met on its way, and later ones of the program. */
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
        /* The search may have gone on with this failure, if the program's own did not show again. */
        if (gnaw_verdict_may_be_same_bug(other->verdict, session->search->best.verdict))
            continue;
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

char *gnaw_session_next_other_folder(const GnawSession *session, char **name) {
    for (guint number = 1;; number++) {
        g_autofree char *own = g_strdup_printf("other/%u", number);
        g_autofree char *path = g_build_filename(session->options->folder, own, NULL);
        if (!g_file_test(path, G_FILE_TEST_EXISTS)) {
            *name = g_steal_pointer(&own);
            return g_steal_pointer(&path);
        }
    }
}

json_t *gnaw_session_describe_other(const char *name, const json_t *result, const GnawFailure *failure) {
    return json_pack("{ss+sOsOss+sO*}", "case", name, "/case", "failure", json_object_get(result, "failure"),
                     "ops", json_object_get(result, "ops_after"), "repro", name, "/repro.py", "call",
                     failure->call);
}

GnawSearch *gnaw_session_search_aside(const GnawSession *session, const GnawFailure *failure,
                                      GnawJournal *journal) {
    g_autoptr(GnawCase) kase = gnaw_case_move(failure->kase, session->store, NULL);
    GnawSearchOptions options = {.type = &gnaw_graph_subject,
                                 .oracle = session->oracle,
                                 .journal = journal,
                                 .limit = gnaw_session_timeout(session)};
    return kase ? gnaw_search_new(&options, kase, failure->verdict) : NULL;
}
