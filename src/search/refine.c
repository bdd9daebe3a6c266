/* Running a subject's passes. */
#include "base/process.h"
#include "search/steps.h"

struct GnawMoves {
    GPtrArray *moves, *ids; /* in step with each other */
    GHashTable *tried;      /* a set of ids */
};

void gnaw_moves_add(GnawMoves *moves, const void *move, size_t size, const char *id, ...) {
    va_list arguments;
    va_start(arguments, id);
    g_autofree char *text = g_strdup_vprintf(id, arguments);
    va_end(arguments);
    if (g_hash_table_contains(moves->tried, text))
        return;
    g_ptr_array_add(moves->moves, g_memdup2(move, size));
    g_ptr_array_add(moves->ids, g_steal_pointer(&text));
}

/* NULL if the move changes nothing, or leaves nothing. */
static void *apply(GnawSearch *search, const GnawPass *pass, const void *move, int variant) {
    const GnawSubjectType *type = search->options.type;
    void *subject =
        search->error || !gnaw_process_go_on(&search->error) ? NULL : pass->apply(search, move, variant);
    char key[GNAW_HASH_SIZE], best_key[GNAW_HASH_SIZE];
    if (!subject)
        return NULL;
    type->key(subject, key);
    type->key(search->best.subject, best_key);
    if (g_str_equal(key, best_key) || type->size(subject) == 0)
        g_clear_pointer(&subject, type->unref);
    return subject;
}

/* Tries the moves in turn, up to the first that keeps the bug. */
static bool try_moves(GnawSearch *search, const GnawPass *pass, const GnawMoves *moves) {
    guint count = moves->moves->len, width = search->options.oracle->width, n_made = 0, i = 0;
    g_autofree void **subjects = g_new(void *, count + 1);
    GnawAnswer answer = GNAW_DOES_NOT_SHOW;
    for (; i < count && !search->error && answer != GNAW_SHOWS; i++) {
        for (; n_made < MIN(i + (width > 1 ? 2 * width : 1), count); n_made++)
            subjects[n_made] = apply(search, pass, moves->moves->pdata[n_made], 0);
        g_hash_table_add(moves->tried, g_strdup(moves->ids->pdata[i]));
        search->phase = pass->phase;
        for (int variant = 1;; variant++) {
            answer = gnaw_search_try(search, subjects + i, n_made - i);
            gnaw_search_drop(search, subjects[i]);
            if (answer != GNAW_CANNOT_RUN || variant >= pass->n_variants)
                break;
            subjects[i] = apply(search, pass, moves->moves->pdata[i], variant);
        }
        if (answer == GNAW_SHOWS && pass->may_repeat)
            g_hash_table_remove(moves->tried, moves->ids->pdata[i]);
    }
    for (; i < n_made; i++)
        gnaw_search_drop(search, subjects[i]);
    return answer == GNAW_SHOWS;
}

static bool run_pass(GnawSearch *search, const GnawPass *pass) {
    g_autoptr(GHashTable) tried = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (bool changed = false;; changed = true) {
        g_autoptr(GPtrArray) list = g_ptr_array_new_with_free_func(g_free);
        g_autoptr(GPtrArray) ids = g_ptr_array_new_with_free_func(g_free);
        GnawMoves moves = {list, ids, tried};
        if (!search->error)
            pass->list(search, &moves);
        if (!try_moves(search, pass, &moves))
            return changed;
    }
}

/* Goes round the cutting passes until each has run since the last that changed anything. */
static void cut_to_the_end(GnawSearch *search) {
    const GnawPass *const *passes = search->options.type->cutting;
    for (guint i = 0, idle = 0; passes[idle]; i = passes[i + 1] ? i + 1 : 0) {
        idle = run_pass(search, passes[i]) ? 0 : idle + 1;
        if (idle == 0 && passes[i]->adds_parts)
            gnaw_search_bisect(search, G_MAXUINT);
    }
}

/* Each step of a hang's search is a wait for the time limit. */
static bool is_worth_shrinking(const GnawSearch *search) {
    const GnawSubjectType *type = search->options.type;
    return !search->options.cutting_only &&
           (!search->short_timeout || gnaw_search_size(search) <= GNAW_FEW_PARTS ||
            (type->is_bulky && type->is_bulky(search->best.subject)));
}

bool gnaw_search_refine(GnawSearch *search) {
    const GnawSubjectType *type = search->options.type;
    guint at_first = gnaw_search_size(search), size = at_first;
    /* The first cutting pass is the cheapest, and spares the shrinking passes work. */
    if (search->has_loose_parts) {
        search->has_loose_parts = false;
        cut_to_the_end(search);
    } else if (type->cutting[0])
        run_pass(search, type->cutting[0]);
    for (guint before = G_MAXUINT; size < before; size = gnaw_search_size(search)) {
        before = gnaw_search_size(search);
        for (const GnawPass *const *pass = type->shrinking; *pass && is_worth_shrinking(search); pass++)
            run_pass(search, *pass);
        cut_to_the_end(search);
    }
    return size < at_first;
}
