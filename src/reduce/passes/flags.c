/* Makes inputs ordinary: no parameters, no gradients, no lazy conjugates. */
#include "reduce/passes/pass.h"

enum { PARAMETER, WEIGHT, REQUIRES_GRAD, CONJ, NEG, N_FLAGS };

static bool has_flag(const GnawValue *value, int flag) {
    return (bool[]){value->parameter, value->weight, value->requires_grad, value->conj, value->neg}[flag];
}

static void list(GnawSearch *search, GnawMoves *moves) {
    for (int i = 0; i < 2 * N_FLAGS; i++)
        gnaw_pass_list_inputs(search, moves, i / 2, i % 2, has_flag);
}

static void clear_flag(const GnawInputEdit *edit, const void *move) {
    int flag = ((const GnawInputMove *)move)->way;
    GnawValue *value = edit->value;
    value->parameter &= flag != PARAMETER;
    value->weight = flag == WEIGHT ? NULL : value->weight;
    value->requires_grad &= flag != REQUIRES_GRAD;
    value->non_leaf &= value->requires_grad;
    value->conj &= flag != CONJ;
    value->neg &= flag != NEG;
}

static void *apply(GnawSearch *search, const void *move, G_GNUC_UNUSED int variant) {
    GnawDraft draft = gnaw_pass_change_inputs(search, ((const GnawInputMove *)move)->input, clear_flag, move);
    return gnaw_draft_finish(&draft);
}

const GnawPass gnaw_pass_flags = {.phase = "simplifying inputs", .list = list, .apply = apply};
