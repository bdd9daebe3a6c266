#include "graph/devices.h"
#include "reduce/passes/pass.h"

/* Each makes the graph smaller, so they run until none can. */
static const GnawPass *const cutting[] = {
    &gnaw_pass_outputs, &gnaw_pass_kinds,  &gnaw_pass_ops,
    &gnaw_pass_bypass,  &gnaw_pass_inline, &gnaw_pass_bodies,
};

/* Each leaves the ops as they are. */
static const GnawPass *const shrinking[] = {
    &gnaw_pass_settings, &gnaw_pass_flags, &gnaw_pass_symbols, &gnaw_pass_layout,
    &gnaw_pass_sizes,    &gnaw_pass_axes,  &gnaw_pass_values,  &gnaw_pass_arguments,
};

static char *identify(const json_t *move) {
    const json_t *id = json_object_get(move, "id");
    return gnaw_json_text(id ? id : move);
}

/* NULL if the move changes nothing. */
static GnawCase *apply(GnawSearch *search, const GnawPass *pass, const json_t *move, int variant) {
    GnawCase *kase = search->error ? NULL : pass->apply(search, move, variant);
    char key[GNAW_HASH_SIZE], best_key[GNAW_HASH_SIZE];
    if (!kase)
        return NULL;
    gnaw_case_key(kase, key);
    gnaw_case_key(search->best.kase, best_key);
    if (g_str_equal(key, best_key) || gnaw_graph_count_ops(kase->graph) == 0)
        g_clear_pointer(&kase, gnaw_case_unref);
    return kase;
}

/* Tries the moves in turn, up to the first that keeps the bug. */
static bool try_moves(GnawSearch *search, const GnawPass *pass, const json_t *moves, GHashTable *tried) {
    guint count = json_array_size(moves), width = search->options.oracle->width;
    guint ahead = width > 1 ? 2 * width : 1;
    g_autoptr(GPtrArray) cases =
        g_ptr_array_new_with_free_func(gnaw_search_drop_case); /* from the current move on */
    for (guint i = 0; i < count && !search->error; i++) {
        while (cases->len < MIN(ahead, count - i))
            g_ptr_array_add(cases, apply(search, pass, json_array_get(moves, i + cases->len), 0));
        g_hash_table_add(tried, identify(json_array_get(moves, i)));
        search->phase = pass->phase;
        GnawAnswer answer = gnaw_search_try(search, (GnawCase **)cases->pdata, cases->len);
        for (int variant = 1; answer == GNAW_INVALID && variant < pass->n_variants; variant++) {
            gnaw_search_drop_case(cases->pdata[0]);
            cases->pdata[0] = apply(search, pass, json_array_get(moves, i), variant);
            answer = gnaw_search_try(search, (GnawCase **)cases->pdata, cases->len);
        }
        if (answer == GNAW_SHOWS)
            return true;
        g_ptr_array_remove_index(cases, 0);
    }
    return false;
}

static bool run_pass(GnawSearch *search, const GnawPass *pass) {
    g_autoptr(GHashTable) tried = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (bool changed = false;; changed = true) {
        g_autoptr(json_t) moves = json_array();
        g_autoptr(json_t) untried = json_array();
        if (!search->error && !(pass->needs_bounds_checks && gnaw_case_launches_triton(search->best.kase)))
            pass->list(search, moves);
        size_t index;
        json_t *move;
        json_array_foreach (moves, index, move) {
            g_autofree char *id = identify(move);
            if (!g_hash_table_contains(tried, id))
                json_array_append(untried, move);
        }
        if (!try_moves(search, pass, untried, tried))
            return changed;
    }
}

static void cut_to_the_end(GnawSearch *search) {
    for (guint i = 0, idle = 0; idle < G_N_ELEMENTS(cutting); i = (i + 1) % G_N_ELEMENTS(cutting)) {
        idle = run_pass(search, cutting[i]) ? 0 : idle + 1;
        /* A body that has just been inlined may be long. */
        if (idle == 0 && cutting[i] == &gnaw_pass_inline)
            gnaw_search_bisect(search, G_MAXUINT);
    }
}

/* Each step of a hang's search is a wait for the time limit. */
static bool is_worth_shrinking(const GnawSearch *search) {
    const GnawCase *kase = search->best.kase;
    return !search->options.ops_only &&
           (!search->hasty || gnaw_graph_count_ops(kase->graph) <= GNAW_FEW_OPS ||
            gnaw_case_input_bytes(kase) > 1024);
}

bool gnaw_search_refine(GnawSearch *search) {
    guint at_first = gnaw_graph_count_all_ops(search->best.kase->graph), n_ops = at_first;
    run_pass(search, &gnaw_pass_outputs);
    for (guint before = G_MAXUINT; n_ops < before;) {
        before = gnaw_graph_count_all_ops(search->best.kase->graph);
        for (size_t i = 0; i < G_N_ELEMENTS(shrinking) && is_worth_shrinking(search); i++)
            run_pass(search, shrinking[i]);
        cut_to_the_end(search);
        n_ops = gnaw_graph_count_all_ops(search->best.kase->graph);
    }
    return n_ops < at_first;
}
