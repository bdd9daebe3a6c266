/* Makes symbolic sizes and numbers static. A move is one symbol, or NULL for all. */
#include "reduce/passes/pass.h"

static void note_symbol(GPtrArray *symbols, const char *symbol) {
    if (symbol && !g_ptr_array_find_with_equal_func(symbols, symbol, g_str_equal, NULL))
        g_ptr_array_add(symbols, (char *)symbol);
}

static void list(GnawSearch *search, GnawMoves *moves) {
    g_autoptr(GPtrArray) symbols = g_ptr_array_new();
    bool has_numbers = false;
    gnaw_foreach_input (input, gnaw_best_case(search)->graph) {
        has_numbers |= !input->value->dtype;
        note_symbol(symbols, input->value->symbol);
        for (int axis = 0; axis < input->value->rank; axis++)
            note_symbol(symbols, gnaw_value_symbol(input->value, axis));
    }
    if (has_numbers || symbols->len)
        gnaw_add_move(moves, (const char *){NULL}, "all symbols");
    for (guint i = 0; symbols->len > 1 && i < symbols->len; i++)
        gnaw_add_move(moves, symbols->pdata[i], "%s", (char *)symbols->pdata[i]);
}

static const char *unless_meant(const char *symbol, const char *meant) {
    return meant && g_strcmp0(symbol, meant) != 0 ? symbol : NULL;
}

static void *apply(GnawSearch *search, const void *move, G_GNUC_UNUSED int variant) {
    const char *meant = *(const char *const *)move;
    GnawDraft draft = gnaw_draft_begin(search->best.subject);
    for (GnawNode *node = draft.graph.nodes; node < draft.graph.nodes + draft.graph.n_nodes; node++) {
        GnawValue *value = gnaw_draft_value(&draft, node);
        const char **symbols = gnaw_arena_array(draft.kase.arena, const char *, value->rank);
        bool any = false;
        for (int axis = 0; axis < value->rank; axis++)
            any |= (symbols[axis] = unless_meant(gnaw_value_symbol(value, axis), meant)) != NULL;
        value->symbols = any ? symbols : NULL;
        value->symbol = unless_meant(value->symbol, meant);
        if (!node->target && value->scalar && !value->symbol)
            gnaw_draft_replace_uses(&draft, g_steal_pointer(&node->name), *value->scalar);
    }
    return gnaw_draft_finish(&draft);
}

const GnawPass gnaw_pass_symbols = {.phase = "fixing symbolic sizes", .list = list, .apply = apply};
