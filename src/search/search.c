/* The order of the steps. */
#include "search/steps.h"

GnawSearch *gnaw_search_new(const GnawSearchOptions *options, const void *subject,
                            const GnawVerdict *verdict) {
    GnawSearch *search = g_new(GnawSearch, 1);
    *search = (GnawSearch){.phase = "starting",
                           .others = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                           .options = *options,
                           .tries = 1,
                           .streak = 1};
    gnaw_search_keep(search, &search->best, subject, verdict);
    gnaw_search_keep(search, &search->original, subject, verdict);
    return search;
}

void gnaw_search_free(GnawSearch *search) {
    g_autoptr(GList) others = g_hash_table_get_values(search->others);
    for (const GList *other = others; other; other = other->next)
        gnaw_search_keep(search, other->data, NULL, NULL);
    gnaw_search_adopt(search, NULL, NULL);
    gnaw_search_keep(search, &search->fallback, NULL, NULL);
    gnaw_search_keep(search, &search->original, NULL, NULL);
    g_clear_error(&search->error);
    g_hash_table_unref(search->others);
    g_free(search);
}

bool gnaw_search_is_sound(GnawSearch *search, GError **error) {
    if (!search->error)
        return true;
    g_propagate_error(error, g_steal_pointer(&search->error));
    return false;
}

/* Each part of a minimal subject nearly always leaves one in its decomposition that is needed too. So
 * reducing that pays only where it starts out smaller, or where the subject would not get small. */
static void try_decomposition(GnawSearch *search) {
    const GnawSubjectType *type = search->options.type;
    guint before = gnaw_search_size(search);
    bool may_pay = type->decompose && !search->options.cutting_only && before > 1 && !search->error;
    void *decomposed = may_pay ? type->decompose(search) : NULL;
    if (!decomposed || (before <= GNAW_FEW_PARTS && type->size(decomposed) >= before)) {
        gnaw_search_drop(search, decomposed);
        return;
    }
    GnawFinding kept = {0};
    gnaw_search_keep(search, &kept, search->best.subject, search->best.verdict);
    gnaw_search_report(search);
    search->tentative = true;
    if (gnaw_search_try_one(search, decomposed))
        gnaw_search_bisect(search, before);
    search->tentative = false;
    if (gnaw_search_size(search) < before)
        gnaw_search_refine(search);
    else
        gnaw_search_adopt(search, kept.subject, kept.verdict);
    gnaw_search_keep(search, &kept, NULL, NULL);
}

/* Smaller or simpler data can make a sure failure depend on what happens to lie in memory. If it has, this
 * goes back, and takes only the steps after which the failure still shows several times in a row. */
static bool undo_flakiness(GnawSearch *search) {
    GnawFinding flaky = {0};
    gnaw_search_keep(search, &flaky, search->best.subject, search->best.verdict);
    search->tentative = true;
    gnaw_search_adopt(search, search->fallback.subject, search->fallback.verdict);
    bool was_sure = gnaw_search_is_sure(search);
    search->tentative = false;
    if (was_sure) {
        search->streak = 5;
        gnaw_search_refine(search);
        gnaw_search_measure(search);
    } else {
        gnaw_search_adopt(search, flaky.subject, flaky.verdict);
    }
    gnaw_search_keep(search, &flaky, NULL, NULL);
    return was_sure;
}

static void reduce(GnawSearch *search) {
    for (bool again = true; again && !search->error;) {
        gnaw_search_bisect(search, G_MAXUINT);
        if (!search->confirmed)
            return;
        gnaw_search_keep(search, &search->fallback, search->best.subject, search->best.verdict);
        bool seemed_sure = search->tries == 1, had_spare_parts = gnaw_search_refine(search);
        try_decomposition(search);
        /* A bisection that went straight to one part met the failure every time that it should have. A
         * compiler's failure is still measured, since the data has changed since then. */
        if (seemed_sure && !had_spare_parts && gnaw_search_size(search) == 1 &&
            search->options.oracle->part_cost == 0)
            return;
        if (seemed_sure && !gnaw_search_is_sure(search) && !search->error && undo_flakiness(search))
            return;
        again = gnaw_search_measure(search);
    }
}

/* Reduces a form that is quicker to ask about, if that fails in the same way. True if the result fails in the
 * original's form too, or the search was stopped; otherwise the original is the best subject again. */
static bool reduce_quicker_form(GnawSearch *search) {
    const GnawSubjectType *type = search->options.type;
    void *quicker = type->make_quicker && gnaw_search_size(search) > 1 ? type->make_quicker(search) : NULL;
    g_autoptr(GnawVerdict) verdict = quicker ? gnaw_search_ask(search, &quicker, 1, 0, 0) : NULL;
    bool fails = gnaw_verdict_is(verdict, search->best.verdict->kind), was_confirmed = search->confirmed;
    if (fails)
        gnaw_search_adopt(search, quicker, verdict);
    gnaw_search_drop(search, quicker);
    if (!fails)
        return false;
    search->confirmed = true;
    reduce(search);
    if (search->error)
        return true;
    void *reduced = type->make_as_original(search);
    gnaw_search_report(search);
    gnaw_search_adopt(search, search->original.subject, search->original.verdict);
    search->confirmed = was_confirmed;
    search->tentative = true;
    fails = gnaw_search_try_one(search, reduced);
    search->tentative = false;
    return fails;
}

/* After the search of a quicker form, the data is small already. Only whether each part is needed may differ.
 */
static void reduce_in_either_form(GnawSearch *search) {
    bool cutting_only = search->options.cutting_only;
    search->options.cutting_only |= reduce_quicker_form(search);
    reduce(search);
    search->options.cutting_only = cutting_only;
}

bool gnaw_search_run(GnawSearch *search, GError **error) {
    gnaw_search_keep(search, &search->original, search->best.subject, search->best.verdict);
    if (search->options.type->begin)
        search->options.type->begin(search);
    if (gnaw_verdict_is(search->best.verdict, GNAW_HANG))
        gnaw_search_reduce_hang(search);
    if (!gnaw_verdict_is(search->best.verdict, GNAW_HANG))
        reduce_in_either_form(search);
    void *fresh = search->options.type->refresh ? search->options.type->refresh(search) : NULL;
    if (fresh)
        gnaw_search_keep(search, &search->best, fresh, search->best.verdict);
    gnaw_search_drop(search, fresh);
    gnaw_search_report(search);
    return gnaw_search_is_sound(search, error);
}
