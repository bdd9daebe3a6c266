/* Gives an input a storage of its own without gaps: row-major, or else with its axes in the order they had.
 */
#include "reduce/passes/pass.h"

enum { ROW_MAJOR, IN_ORDER, N_WAYS };

static bool applies(const GnawValue *value, int way) {
    return value->dtype && (!gnaw_value_is_dense(value) || (way == ROW_MAJOR && value->stride));
}

static void list(GnawSearch *search, GnawMoves *moves) {
    for (int i = 0; i < 2 * N_WAYS && !gnaw_case_launches_triton(search->best.subject); i++)
        gnaw_pass_list_inputs(search, moves, i / 2, i % 2, applies);
}

static void repack(const GnawInputEdit *edit, const void *move) {
    int way = ((const GnawInputMove *)move)->way;
    if (!applies(edit->value, way))
        return;
    GnawTensor tensor;
    g_autoptr(GBytes) mapped = edit->value->data ? gnaw_pass_map(edit, &tensor) : NULL;
    if (!edit->value->data)
        edit->value->stride = NULL;
    if (!mapped || !tensor.data)
        return;
    g_autoptr(GBytes) bytes = way == IN_ORDER ? gnaw_pack_in_order(&tensor) : gnaw_tensor_gather(&tensor);
    if (way == ROW_MAJOR)
        gnaw_tensor_pack(&tensor);
    gnaw_pass_set_data(edit, &tensor, bytes);
}

static void *apply(GnawSearch *search, const void *move, G_GNUC_UNUSED int variant) {
    GnawDraft draft = gnaw_pass_change_inputs(search, ((const GnawInputMove *)move)->input, repack, move);
    return gnaw_draft_finish(&draft);
}

const GnawPass gnaw_pass_layout = {.phase = "simplifying strides", .list = list, .apply = apply};
