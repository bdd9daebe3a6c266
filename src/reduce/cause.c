#include "reduce/cause.h"

#include "graph/draft.h"
#include "reduce/op_names.h"

enum { CURES_TRIED = 2 };

GnawCause *gnaw_cause_load(const char *folder, GError **error) {
    g_autofree char *path = g_build_filename(folder, "result.json", NULL);
    g_autofree char *case_folder = g_build_filename(folder, "case", NULL);
    g_autoptr(json_t) result = gnaw_json_read(path, error);
    if (result &&
        !(gnaw_json_get_bool(result, "confirmed") && json_is_object(json_object_get(result, "failure")))) {
        (void)gnaw_bad_input(error, "%s holds no confirmed repro", folder);
        return NULL;
    }
    g_autoptr(GnawCase) reduced = result ? gnaw_case_load(case_folder, error) : NULL;
    if (!reduced)
        return NULL;
    GnawCause cause = {json_incref(result), gnaw_verdict_from_json(json_object_get(result, "failure")),
                       gnaw_case_op_names(reduced, gnaw_op_name),
                       json_object_get(json_object_get(result, "explanation"), "workarounds"),
                       reduced->source};
    return g_memdup2(&cause, sizeof cause);
}

void gnaw_cause_free(GnawCause *cause) {
    json_decref(cause->result);
    json_decref(cause->names);
    gnaw_verdict_free(cause->verdict);
    g_free(cause);
}

static bool is_error(const GnawVerdict *verdict) {
    return verdict->kind < GNAW_WRONG_RESULT;
}

static bool fails_alike(const GnawVerdict *known, const GnawVerdict *other) {
    if (!other || !gnaw_verdict_may_be_same_bug(known, other))
        return false;
    return known->kind != other->kind ||
           (gnaw_verdict_same_bug(known, other) &&
            (known->wrong.what == GNAW_GRADIENT) == (other->wrong.what == GNAW_GRADIENT));
}

static bool have_same(const GnawCause *a, const GnawCause *b, const char *key) {
    return g_strcmp0(gnaw_json_get_string(a->result, key), gnaw_json_get_string(b->result, key)) == 0;
}

static bool are_nested(const json_t *a, const json_t *b) {
    return gnaw_names_within(a, b) || gnaw_names_within(b, a);
}

bool gnaw_cause_is_same(const GnawCause *a, const GnawCause *b) {
    if (a->is_source != b->is_source || !have_same(a, b, "backend") || !have_same(a, b, "stage") ||
        !fails_alike(a->verdict, b->verdict))
        return false;
    bool has_cures = json_object_size(a->cures) || json_object_size(b->cures);
    bool has_same_cures = has_cures && json_equal(a->cures, b->cures);
    /* Which settings cure a bug can depend on the sizes that its reduction has ended with. */
    if (json_object_size(a->names) && json_equal(a->names, b->names))
        return !has_cures || are_nested(a->cures, b->cures);
    if (is_error(a->verdict))
        return has_same_cures || (!has_cures && are_nested(a->names, b->names));
    return has_same_cures && are_nested(a->names, b->names);
}

static bool is_cured(const GnawCause *cause, GnawSearch *search, const GnawCase *kase) {
    const char *name;
    json_t *value;
    guint count = 0;
    json_object_foreach ((json_t *)cause->cures, name, value) {
        if (count++ == CURES_TRIED)
            break;
        g_autoptr(GnawCase) cured =
            gnaw_case_with_config(kase, name,
                                  json_is_boolean(value) ? GNAW_ARG_OF_BOOL(json_is_true(value))
                                                         : GNAW_ARG_OF_INT(json_integer_value(value)));
        g_autoptr(GnawVerdict) verdict = gnaw_search_try_instead(search, (void *[]){cured}, 1);
        if (!gnaw_verdict_passes(verdict))
            return false;
    }
    return true;
}

/* Or else it may be another bug, of only some of those ops. */
static bool needs_each_name(const GnawCause *cause, GnawSearch *search, const json_t *names) {
    const char *name;
    json_t *value;
    json_object_foreach (cause->names, name, value) {
        g_autoptr(json_t) others = gnaw_json_with(names, name, NULL);
        g_autoptr(GnawVerdict) verdict = gnaw_search_try_names(search, others, gnaw_op_name, true);
        if (!verdict || fails_alike(cause->verdict, verdict))
            return false;
    }
    return true;
}

static bool shows_in_ops(const GnawCause *cause, GnawSearch *search, const json_t *names) {
    bool is_empty;
    g_autoptr(GnawCase) cut = gnaw_search_cut_by_names(search, names, gnaw_op_name, true, &is_empty);
    g_autoptr(GnawVerdict) verdict = cut ? gnaw_search_try_instead(search, (void *[]){cut}, 1) : NULL;
    return fails_alike(cause->verdict, verdict) && is_cured(cause, search, cut) &&
           needs_each_name(cause, search, names);
}

static bool explains_graph(const GnawCause *cause, GnawSearch *search) {
    /* A reduction bypasses an op that only joins two others. Without a cure or a message, nothing would tell
     * a bug of that op from the known one. */
    g_autoptr(json_t) linked =
        gnaw_names_with_links(gnaw_best_case(search)->graph, cause->names, gnaw_op_name);
    bool may_link =
        !json_equal(linked, cause->names) && (is_error(cause->verdict) || json_object_size(cause->cures));
    if (!shows_in_ops(cause, search, cause->names) && !(may_link && shows_in_ops(cause, search, linked)))
        return false;
    g_autoptr(GnawVerdict) of_rest = gnaw_search_try_names(search, cause->names, gnaw_op_name, false);
    return gnaw_verdict_passes(of_rest);
}

bool gnaw_cause_explains(const GnawCause *cause, GnawSearch *search) {
    const GnawCase *kase = gnaw_best_case(search);
    const GnawVerdict *verdict = search->best.verdict;
    g_autoptr(json_t) names = gnaw_case_op_names(kase, gnaw_op_name);
    if (cause->is_source != (kase->source != NULL) ||
        !gnaw_verdict_may_be_same_bug(cause->verdict, verdict) ||
        g_strcmp0(gnaw_json_get_string(cause->result, "backend"), gnaw_settings_backend(&kase->settings)) !=
            0 ||
        !gnaw_names_within(cause->names, names))
        return false;
    /* Source cannot be cut by names, and its wrong results say nothing of their cause. */
    return kase->source ? is_error(verdict) && is_cured(cause, search, kase) : explains_graph(cause, search);
}
