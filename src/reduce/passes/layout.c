/* Gives an input a storage of its own without gaps: row-major, or else with its axes in the order they had.
 */
#include "reduce/passes/pass.h"

static bool applies(const json_t *value, const json_t *move) {
    return gnaw_value_is_tensor(value) &&
           (!gnaw_pass_is_dense(value) ||
            (!gnaw_json_get_bool(move, "in_order") && json_object_get(value, "stride")));
}

static void list(GnawSearch *search, json_t *moves) {
    gnaw_pass_list_inputs(search, moves, json_pack("{sb}", "in_order", false), applies);
    gnaw_pass_list_inputs(search, moves, json_pack("{sb}", "in_order", true), applies);
}

static json_t *repack(GnawSearch *search, const GnawNode *input, const json_t *move) {
    if (!applies(input->value, move))
        return NULL;
    if (!json_object_get(input->value, "data"))
        return gnaw_json_with(input->value, "stride", NULL);
    GnawTensor tensor;
    g_autoptr(GBytes) mapped = gnaw_case_map_input(search->best.kase, input, &tensor, &search->error);
    if (!mapped || !tensor.data)
        return NULL;
    bool in_order = gnaw_json_get_bool(move, "in_order");
    g_autoptr(GBytes) bytes = in_order ? gnaw_pass_pack_in_order(&tensor) : gnaw_tensor_gather(&tensor);
    if (!in_order)
        gnaw_tensor_pack(&tensor);
    return gnaw_pass_with_data(search, input->value, &tensor, bytes);
}

static GnawCase *apply(GnawSearch *search, const json_t *move, G_GNUC_UNUSED int variant) {
    return gnaw_pass_change_inputs(search, move, repack);
}

const GnawPass gnaw_pass_layout = {"simplifying strides", list, apply, 1, true};
