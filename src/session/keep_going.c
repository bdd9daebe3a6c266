/* The failures that a program has had after its first: telling duplicates, and reducing the rest. */
#include "base/file.h"
#include "base/process.h"
#include "reduce/op_names.h"
#include "report/result.h"
#include "session/state.h"

/* A failure that has been reduced. */
typedef struct {
    GnawCase *reduced; /* NULL unless it is a wrong result */
    json_t *duplicates;
    json_t *result;
    char *folder;
} Bug;

static void clear_bug(gpointer data) {
    Bug *bug = data;
    g_clear_pointer(&bug->reduced, gnaw_case_unref);
    json_decref(bug->result);
    g_free(bug->folder);
}

static bool has_ops_of(const GnawCase *kase, const GnawCase *other) {
    g_autoptr(json_t) own = gnaw_case_op_names(kase, gnaw_op_name);
    g_autoptr(json_t) others = gnaw_case_op_names(other, gnaw_op_name);
    return !kase->source && !other->source && gnaw_names_within(others, own);
}

/* Whether the ops of a known bug give a wrong result in this graph too, and the rest of it gives none. */
static bool is_explained(GnawSession *session, const GnawFailure *failure, const GnawCase *reduced) {
    if (!reduced || !failure->kase || failure->verdict->kind != GNAW_WRONG_RESULT ||
        !has_ops_of(failure->kase, reduced))
        return false;
    g_autoptr(GnawJournal) journal = gnaw_journal_open(NULL, NULL);
    g_autoptr(GnawSearch) search = journal ? gnaw_session_search_aside(session, failure, journal) : NULL;
    if (!search)
        return false;
    session->phase = "looking for duplicates";
    g_autoptr(json_t) names = gnaw_case_op_names(reduced, gnaw_op_name);
    g_autoptr(GnawVerdict) of_those = gnaw_search_try_names(search, names, gnaw_op_name, true);
    g_autoptr(GnawVerdict) of_rest = gnaw_verdict_is(of_those, GNAW_WRONG_RESULT)
                                         ? gnaw_search_try_names(search, names, gnaw_op_name, false)
                                         : NULL;
    return gnaw_verdict_passes(of_rest);
}

typedef struct {
    GArray *bugs;
    bool is_wrong_result;
    Bug *same;
    GnawCase *reduced;
} Comparison;

static bool is_known(GnawSession *other, void *data) {
    const GnawCase *reduced = gnaw_best_case(other->search);
    Comparison *comparison = data;
    comparison->reduced = comparison->is_wrong_result ? gnaw_case_ref(reduced) : NULL;
    for (guint i = 0; comparison->is_wrong_result && i < comparison->bugs->len; i++) {
        Bug *bug = &g_array_index(comparison->bugs, Bug, i);
        if (bug->reduced &&
            (reduced->source ? g_strcmp0(reduced->source, bug->reduced->source) == 0
                             : has_ops_of(reduced, bug->reduced) && has_ops_of(bug->reduced, reduced)))
            comparison->same = bug;
    }
    return comparison->same;
}

static void count_duplicate(Bug *bug, const GnawFailure *failure) {
    json_array_append_new(bug->duplicates, failure->call ? json_incref(failure->call) : json_object());
    json_array_extend(bug->duplicates, failure->duplicates);
}

static bool take_failure(GnawSession *session, guint index, GArray *bugs, json_t *others, GError **error) {
    const GnawFailure *failure = session->program->failures->pdata[index];
    Comparison comparison = {bugs, .is_wrong_result = failure->verdict->kind == GNAW_WRONG_RESULT};
    for (guint i = 0; i < bugs->len; i++)
        if (is_explained(session, failure, g_array_index(bugs, Bug, i).reduced)) {
            count_duplicate(&g_array_index(bugs, Bug, i), failure);
            return true;
        }
    g_autofree char *name = NULL;
    g_autofree char *folder = gnaw_session_next_other_folder(session, &name);
    g_autoptr(GError) cause = NULL;
    gnaw_workers_rest(session->workers);
    gnaw_session_note(session, "reducing failure %u of %u in %s", index + 1, session->program->failures->len,
                      folder);
    g_autoptr(json_t) result =
        gnaw_session_reduce_other(session, index, folder, is_known, &comparison, &cause);
    g_autoptr(GnawCase) reduced = comparison.reduced;
    if (comparison.same) {
        count_duplicate(comparison.same, failure);
        return gnaw_process_go_on(error);
    }
    if (!result) {
        gnaw_session_note(session, "%s", cause->message);
        json_array_append_new(others,
                              json_pack("{sosO*sosO}", "failure", gnaw_result_failure(failure->verdict),
                                        "call", failure->call, "error", gnaw_json_string(cause->message),
                                        "duplicates", failure->duplicates));
        return gnaw_process_go_on(error);
    }
    json_t *entry = gnaw_session_describe_other(name, result, failure);
    json_object_set(entry, "duplicates", failure->duplicates);
    json_array_append_new(others, entry);
    Bug bug = {g_steal_pointer(&reduced), failure->duplicates, g_steal_pointer(&result),
               g_steal_pointer(&folder)};
    g_array_append_val(bugs, bug);
    return gnaw_process_go_on(error);
}

bool gnaw_session_reduce_later_failures(GnawSession *session, json_t *result, GError **error) {
    GPtrArray *failures = session->program->failures;
    if (!failures->len)
        return true;
    GnawFailure *first = failures->pdata[0];
    g_autoptr(GArray) bugs = g_array_new(FALSE, FALSE, sizeof(Bug));
    g_array_set_clear_func(bugs, clear_bug);
    bool is_comparable = result && session->search && first->verdict->kind == GNAW_WRONG_RESULT;
    Bug own = {is_comparable ? gnaw_case_ref(session->search->best.subject) : NULL,
               .duplicates = first->duplicates};
    g_array_append_val(bugs, own);
    g_autoptr(json_t) others = json_object_get(result, "other_failures")
                                   ? json_copy(json_object_get(result, "other_failures"))
                                   : json_array();
    session->deadline = 0;
    g_autoptr(GError) cause = NULL;
    for (guint i = 1; i < failures->len && !cause; i++)
        take_failure(session, i, bugs, others, &cause);
    for (guint i = 1; i < bugs->len; i++) {
        const Bug *bug = &g_array_index(bugs, Bug, i);
        json_object_set(bug->result, "duplicates", bug->duplicates);
        gnaw_output_save_result(session->output, bug->folder, bug->result, cause ? NULL : &cause);
    }
    if (result)
        gnaw_session_amend(session, result,
                           json_pack("{sOsO}", "other_failures", others, "duplicates", first->duplicates),
                           cause ? NULL : &cause);
    bool is_done = !cause;
    if (cause)
        g_propagate_error(error, g_steal_pointer(&cause));
    return is_done;
}
