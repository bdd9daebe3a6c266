/* Which kernel of the reduced case is at fault; docs/tracing.md describes the finding. */
#include "harness/backend.h"
#include "session/state.h"
#include "trace/trace.h"

static const GnawNode *op_of_line(const GnawCase *kase, const char *code) {
    const char *label = g_strrstr(code, "# ");
    for (guint i = kase->graph->n_inputs; label && i < kase->graph->n_nodes; i++)
        if (g_str_equal(kase->graph->nodes[i].name, label + strlen("# ")))
            return &kase->graph->nodes[i];
    return NULL;
}

/* The worker compiled the printed case, whose lines name their ops. The user wants the model's lines. */
static void restore_lines(const GnawCase *kase, json_t *ops) {
    for (size_t i = 0; i < json_array_size(ops); i++) {
        const json_t *old = json_array_get(ops, i);
        const GnawNode *op = op_of_line(kase, gnaw_trace_text(old, "code"));
        json_t *named = json_pack("{sOsOss*}", "name", json_object_get(old, "name"), "target",
                                  json_object_get(old, "target"), "op", op ? op->name : NULL);
        json_array_set_new(ops, i, gnaw_origin_add_to(named, op ? op->origin : &gnaw_no_origin));
    }
}

static json_t *read_finding(const GnawCase *kase, const char *folder) {
    g_autoptr(GnawTrace) trace = gnaw_trace_read(folder, false, NULL);
    g_autoptr(json_t) summary = trace ? gnaw_trace_summarise(trace) : NULL;
    json_t *blame = json_deep_copy(json_object_get(summary, "blame"));
    if (!json_object_get(blame, "kernel") && json_object_get(summary, "unfinished")) {
        json_object_update_new(blame, json_deep_copy(json_object_get(summary, "unfinished")));
        json_object_set_new(blame, "unfinished", json_true());
    }
    restore_lines(kase, json_object_get(blame, "ops"));
    restore_lines(kase, json_object_get(json_object_get(blame, "output"), "ops"));
    return blame;
}

static bool has_kernels_to_blame(const GnawSession *session) {
    const GnawFinding *best = &session->search->best;
    return !gnaw_best_case(session->search)->source &&
           gnaw_backend_for(&gnaw_best_case(session->search)->settings, session->options->test)
               ->has_kernels &&
           !gnaw_verdict_is(best->verdict, GNAW_COMPILE_ERROR) && !gnaw_verdict_is(best->verdict, GNAW_HANG);
}

bool gnaw_session_blame(GnawSession *session, json_t *result, GError **error) {
    if (!has_kernels_to_blame(session))
        return true;
    const GnawCase *kase = session->search->best.subject;
    g_autofree char *folder = g_build_filename(session->output->work, "blame", NULL);
    session->phase = "looking for the kernel at fault";
    g_autoptr(GError) cause = NULL;
    /* A job that crashes gives no answer, but its trace is whole. */
    g_autoptr(json_t) answer = gnaw_workers_call(session->workers, "gnaw.worker.blame:trace_case", kase,
                                                 json_pack("{ss}", "folder", folder),
                                                 MAX(60, session->search->options.limit), &cause);
    json_t *blame = answer ? read_finding(kase, folder) : NULL;
    if (blame)
        json_object_set_new(result, "blame", blame);
    if (g_error_matches(cause, GNAW_ERROR, GNAW_ERROR_SYSTEM))
        gnaw_session_note(session, "no kernel is named: %s", cause->message);
    else if (cause)
        g_propagate_error(error, g_steal_pointer(&cause));
    return answer || cause;
}
