/* Hangs. Each query that shows one costs the whole time limit, so the search uses a short one. That can lead
 * it to a subject that is merely slow. So the result must outlast a long limit, and gets parts back until it
 * does. */
#include "search/steps.h"

typedef struct {
    GnawSearch *search;
    const GnawSubjectType *type;
    GnawParts parts; /* of the subject that the search began with */
} Growth;

static bool is_of_kinds(const Growth *growth, guint part, GHashTable *kinds) {
    g_autofree char *kind = growth->type->kind(&growth->parts, part);
    return g_hash_table_contains(kinds, kind);
}

/* Flags up to `count` more parts, the nearest first. With `kinds`, only neighbours that are of those kinds.
 */
static guint grow(const Growth *growth, bool *keep, guint count, GHashTable *kinds) {
    guint added = 0;
    for (guint before = G_MAXUINT; added < count && added != before;) {
        g_autofree bool *neighbours = g_new0(bool, growth->parts.end + 1);
        growth->type->find_neighbours(&growth->parts, keep, neighbours);
        before = added;
        for (guint i = growth->parts.first; i < growth->parts.end && added < count; i++)
            if (neighbours[i] && !keep[i] && (!kinds || is_of_kinds(growth, i, kinds)))
                added += keep[i] = true;
    }
    return added;
}

/* Takes the subject. */
static bool outlasts(GnawSearch *search, void *subject) {
    search->phase = "confirming the hang";
    return gnaw_search_try_one(search, subject);
}

static bool cut_outlasts(const Growth *growth, bool *keep) {
    return outlasts(growth->search, growth->type->cut(growth->search, &growth->parts, keep, true));
}

static GHashTable *kinds_of(const Growth *growth, const bool *flags, const bool *except) {
    GHashTable *kinds = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = growth->parts.first; i < growth->parts.end; i++)
        if (flags[i] && !(except && except[i]))
            g_hash_table_add(kinds, growth->type->kind(&growth->parts, i));
    return kinds;
}

/* What is slow is most often a repetition, so this adds more of the same. Parts of which there are no more
 * may only have pushed a short repetition over the short limit, so it first tries without them. */
static bool repeat_more(const Growth *growth, bool *keep, guint count) {
    g_autofree bool *before = g_memdup2(keep, growth->parts.end + 1);
    g_autoptr(GHashTable) kinds = kinds_of(growth, keep, NULL);
    if (!grow(growth, keep, count, kinds))
        return false;
    g_autoptr(GHashTable) repeated = kinds_of(growth, keep, before);
    g_autofree bool *lean = g_new0(bool, growth->parts.end + 1);
    for (guint i = growth->parts.first; i < growth->parts.end; i++)
        lean[i] = keep[i] && is_of_kinds(growth, i, repeated);
    return cut_outlasts(growth, lean) || cut_outlasts(growth, keep);
}

static bool grow_back(GnawSearch *search) {
    const GnawSubjectType *type = search->options.type;
    Growth growth = {search, type, type->split(search, search->original.subject)};
    if (!growth.parts.data)
        return false;
    g_autofree bool *keep = g_new0(bool, growth.parts.end + 1);
    guint n_kept = 0;
    for (guint i = growth.parts.first; i < growth.parts.end; i++)
        n_kept += keep[i] = type->has_part(&growth.parts, i, search->best.subject);
    bool hangs = repeat_more(&growth, keep, n_kept);
    for (guint count = MAX(n_kept / 2, 2); !hangs && !search->error && grow(&growth, keep, count, NULL);
         count *= 2)
        hangs = cut_outlasts(&growth, keep);
    type->free_parts(growth.parts.data);
    return hangs;
}

static bool hangs_for(GnawSearch *search, double limit) {
    search->hang_limit = limit;
    return outlasts(search, search->options.type->ref(search->best.subject)) || grow_back(search) ||
           search->error;
}

void gnaw_search_reduce_hang(GnawSearch *search) {
    search->short_timeout = true;
    gnaw_search_bisect(search, G_MAXUINT);
    if (search->confirmed)
        gnaw_search_refine(search);
    search->short_timeout = false;
    /* If not even the whole subject outlasts the long limit, it is slow by the user's own measure. */
    if (search->confirmed && gnaw_verdict_is(search->best.verdict, GNAW_HANG) &&
        !hangs_for(search, MIN(3 * search->options.limit, 300)) && !hangs_for(search, search->options.limit))
        gnaw_search_adopt(search, search->original.subject, search->best.verdict);
}
