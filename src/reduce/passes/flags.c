/* Makes inputs ordinary: no parameters, no gradients, no lazy conjugates. */
#include "reduce/passes/pass.h"

static bool has_flag(const json_t *value, const json_t *move) {
    return json_object_get(value, gnaw_json_get_string(move, "flag"));
}

static void list(GnawSearch *search, json_t *moves) {
    static const char *const flags[] = {"parameter", "weight", "requires_grad", "conj", "neg"};
    for (size_t i = 0; i < G_N_ELEMENTS(flags); i++)
        gnaw_pass_list_inputs(search, moves, json_pack("{ss}", "flag", flags[i]), has_flag);
}

static json_t *clear_flag(G_GNUC_UNUSED GnawSearch *search, const GnawNode *input, const json_t *move) {
    json_t *value = gnaw_json_with(input->value, gnaw_json_get_string(move, "flag"), NULL);
    if (!json_object_get(value, "requires_grad"))
        json_object_del(value, "non_leaf");
    return value;
}

static GnawCase *apply(GnawSearch *search, const json_t *move, G_GNUC_UNUSED int variant) {
    return gnaw_pass_change_inputs(search, move, clear_flag);
}

const GnawPass gnaw_pass_flags = {"simplifying inputs", list, apply, 1, false};
