#include "report/result.h"

json_t *gnaw_result_failure(const GnawVerdict *verdict) {
    return json_pack("{ssss*ss*sO*}", "kind", gnaw_verdict_name(verdict), "signature", verdict->signature,
                     "message", verdict->message, "difference", verdict->difference);
}

static json_t *list_ops(const GnawCase *kase) {
    json_t *ops = json_array();
    gnaw_foreach_op (op, kase->graph)
        if (!kase->module || !gnaw_node_picks(op))
            json_array_append_new(
                ops,
                gnaw_origin_add_to(json_pack("{ssss}", "name", op->name, "target", op->target), op->origin));
    return ops;
}

static bool has_data(const GnawCase *kase) {
    gnaw_foreach_input (input, kase->graph)
        if (input->value->data)
            return true;
    return false;
}

/* Data that is rounded, cropped or computed from the user's still counts. Source spells small tensors out. */
static bool holds_user_values(const GnawCase *before, const GnawCase *after) {
    if (after->source)
        return has_data(after) || strstr(after->source, "torch.tensor(");
    g_autofree char *module = after->module ? gnaw_module_text(after) : NULL;
    return (has_data(after) && has_data(before)) ||
           (module && g_regex_match_simple("value = dense<[[\"]", module, G_REGEX_RAW, 0));
}

/* Whether the error is one with which PyTorch refuses something on purpose. */
static bool is_limit(const GnawCase *kase, const GnawVerdict *verdict) {
    static const char refusals[] =
        "^(GuardOnDataDependentSymNode|ConstraintViolationError|UncapturedHigherOrderOpError|"
        "FailOnRecompileLimitHit):"
        "|^UserError:.*(data-dependent|Constraints violated)|does not currently support double backward";
    bool forbids_breaks = kase->source && g_regex_match_simple("(fullgraph|strict)=True|error_on_graph_break",
                                                               kase->source, 0, 0);
    bool is_break = g_str_has_prefix(verdict->message, "Unsupported:") &&
                    !strstr(verdict->message, "likely to be a Dynamo bug");
    return (forbids_breaks && is_break) || g_regex_match_simple(refusals, verdict->message, 0, 0);
}

static json_t *list_hints(const char *message) {
    g_autoptr(GRegex) hint =
        g_regex_new("^ *(?:Hint: |(?=[Cc]onsider |Suggested fix|To fix |(?:\\d\\. )?torch\\._check\\())(.+)$",
                    G_REGEX_MULTILINE, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    json_t *hints = json_array();
    for (g_regex_match(hint, message, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_autofree char *text = g_match_info_fetch(match, 1);
        json_array_append_new(hints, json_string(text));
    }
    return hints;
}

json_t *gnaw_result_new(const char *status, const GnawSearch *search) {
    const GnawCase *before = search ? search->original.subject : NULL,
                   *after = search ? search->best.subject : NULL;
    json_t *result =
        json_pack("{sissso?sisisIsI}", "format", GNAW_RESULT_FORMAT, "status", status, "failure",
                  search ? gnaw_result_failure(search->best.verdict) : NULL, "ops_before",
                  before ? gnaw_case_size(before) : 0, "ops_after", after ? gnaw_case_size(after) : 0,
                  "input_bytes_before", (json_int_t)(before ? gnaw_case_input_bytes(before) : 0),
                  "input_bytes_after", (json_int_t)(after ? gnaw_case_input_bytes(after) : 0));
    if (!before || !after)
        return result;
    json_object_set_new(result, "backend",
                        json_string(gnaw_settings_backend(&(before->source ? before : after)->settings)));
    json_object_set_new(result, "subject", json_string(after->source ? "source" : "graph"));
    if (after->module)
        json_object_set_new(result, "language", json_string("stablehlo"));
    json_object_set_new(result, "holds_user_values", json_boolean(holds_user_values(before, after)));
    if (is_limit(after, search->best.verdict))
        json_object_set_new(result, "limit",
                            json_pack("{so}", "hints", list_hints(search->best.verdict->message)));
    json_object_set_new(result, "ops", list_ops(after));
    if (search->trials)
        json_object_update_new(result,
                               json_pack("{sfsi}", "failure_rate", (double)search->failures / search->trials,
                                         "trials", search->trials));
    return result;
}
