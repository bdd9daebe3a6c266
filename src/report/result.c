#include "report/result.h"

json_t *gnaw_result_failure(const GnawVerdict *verdict) {
    return json_pack("{ssss*ss*sO*}", "kind", gnaw_verdict_name(verdict), "signature", verdict->signature,
                     "message", verdict->message, "difference", verdict->difference);
}

static json_t *list_ops(const GnawCase *kase) {
    json_t *ops = json_array();
    gnaw_foreach_op (op, kase->graph)
        json_array_append_new(
            ops, gnaw_origin_add_to(json_pack("{ssss}", "name", op->name, "target", op->target), op->origin));
    return ops;
}

json_t *gnaw_result_new(const char *status, const GnawSearch *search) {
    const GnawCase *before = search ? search->original.subject : NULL,
                   *after = search ? search->best.subject : NULL;
    json_t *result = json_pack("{sissso?sisisIsI}", "format", GNAW_RESULT_FORMAT, "status", status, "failure",
                               search ? gnaw_result_failure(search->best.verdict) : NULL, "ops_before",
                               before ? gnaw_graph_count_all_ops(before->graph) : 0, "ops_after",
                               after ? gnaw_graph_count_all_ops(after->graph) : 0, "input_bytes_before",
                               (json_int_t)(before ? gnaw_case_input_bytes(before) : 0), "input_bytes_after",
                               (json_int_t)(after ? gnaw_case_input_bytes(after) : 0));
    if (!after)
        return result;
    json_object_set_new(result, "backend", json_string(gnaw_settings_backend(&after->settings)));
    json_object_set_new(result, "ops", list_ops(after));
    if (search->trials)
        json_object_update_new(result,
                               json_pack("{sfsi}", "failure_rate", (double)search->failures / search->trials,
                                         "trials", search->trials));
    return result;
}
