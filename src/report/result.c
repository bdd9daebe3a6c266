#include "report/result.h"

#include "graph/edit.h"
#include "graph/settings.h"

json_t *gnaw_result_failure(const json_t *verdict) {
    return json_pack("{sOsO*sO*sO*}", "kind", json_object_get(verdict, "kind"), "signature",
                     json_object_get(verdict, "signature"), "message", json_object_get(verdict, "message"),
                     "difference", json_object_get(verdict, "difference"));
}

static json_t *list_ops(const GnawCase *kase) {
    json_t *ops = json_array();
    for (const GnawNode *op = kase->graph->nodes + kase->graph->n_inputs;
         op < kase->graph->nodes + kase->graph->n_nodes; op++) {
        const json_t *frame = gnaw_case_user_frame(kase, op);
        json_array_append_new(ops, json_pack("{sssssO*sO*sO*sO*}", "name", op->name, "target", op->target,
                                             "file", json_object_get(frame, "file"), "line",
                                             json_object_get(frame, "line"), "code",
                                             json_object_get(frame, "code"), "module",
                                             json_object_get(gnaw_case_module(kase, op), "path")));
    }
    return ops;
}

json_t *gnaw_result_new(const char *status, const GnawSearch *search) {
    const GnawCase *before = search ? search->original : NULL, *after = search ? search->best.kase : NULL;
    json_t *result = json_pack("{sissso?sisisIsI}", "format", GNAW_RESULT_FORMAT, "status", status, "failure",
                               search ? gnaw_result_failure(search->best.verdict) : NULL, "ops_before",
                               before ? gnaw_graph_count_all_ops(before->graph) : 0, "ops_after",
                               after ? gnaw_graph_count_all_ops(after->graph) : 0, "input_bytes_before",
                               (json_int_t)(before ? gnaw_case_input_bytes(before) : 0), "input_bytes_after",
                               (json_int_t)(after ? gnaw_case_input_bytes(after) : 0));
    if (!after)
        return result;
    json_object_set_new(result, "backend", json_string(gnaw_settings_backend(after->settings)));
    json_object_set_new(result, "ops", list_ops(after));
    if (search->trials)
        json_object_update_new(result,
                               json_pack("{sfsi}", "failure_rate", (double)search->failures / search->trials,
                                         "trials", search->trials));
    return result;
}
