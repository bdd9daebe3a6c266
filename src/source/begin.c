/* The long steps that come before any edit of the source. */
#include "graph/draft.h"
#include "source/edit.h"

/* Queries are far cheaper without the later stages. */
static void move_to_first_stage(GnawSearch *search) {
    GnawSettings settings = gnaw_best_case(search)->settings;
    const char *own = gnaw_settings_backend(&settings);
    search->phase = "finding the stage that fails";
    if (gnaw_best_case(search)->check == GNAW_CHECK_PROGRAM &&
        !strstr(gnaw_best_case(search)->source, "torch.compile"))
        return;
    settings.backend = gnaw_search_find_first_backend(search);
    settings.mode = NULL;
    settings.options = (GnawArg){0};
    if (!g_str_equal(settings.backend, own))
        gnaw_search_try_one(search, gnaw_case_with_settings(search->best.subject, &settings));
}

typedef struct {
    const json_t *cases;
    guint tier;
    int64_t cost;
} InnerCall;

static int compare_calls(const void *a, const void *b) {
    const InnerCall *first = a, *second = b;
    return first->tier != second->tier ? (int)first->tier - (int)second->tier
                                       : (first->cost > second->cost) - (first->cost < second->cost);
}

/* First come the functions that an error names, then the user's own, then those of libraries; of each, the
 * smallest first. A function whose call holds another's comes after it. */
static GArray *rank_calls(const json_t *calls, char **suspects) {
    GArray *ranked = g_array_new(FALSE, FALSE, sizeof(InnerCall));
    size_t index;
    json_t *call;
    int64_t most = 0;
    json_array_foreach (calls, index, call)
        most = MAX(most, gnaw_json_get_int(call, "cost"));
    json_array_foreach (calls, index, call) {
        const char *function = gnaw_json_get_string(call, "function");
        int64_t cost = gnaw_json_get_int(call, "cost");
        bool is_named = suspects && function && g_strv_contains((const char *const *)suspects, function) &&
                        !g_str_equal(function, "forward");
        guint tier = 2 * cost > most ? 3 : is_named ? 0 : gnaw_json_get_bool(call, "is_users") ? 1 : 2;
        g_array_append_val(ranked, ((InnerCall){json_object_get(call, "cases"), tier, cost}));
    }
    g_array_sort(ranked, compare_calls);
    return ranked;
}

static void *case_of(const GnawCase *outer, const GArray *calls, guint index, guint variant) {
    const json_t *json =
        index < calls->len ? json_array_get(g_array_index(calls, InnerCall, index).cases, variant) : NULL;
    return json ? gnaw_case_from_json(json, outer->store, NULL) : NULL;
}

static void move_to_inner_call(GnawSearch *search) {
    GnawCaseOracle *oracle = (GnawCaseOracle *)search->options.oracle;
    g_autoptr(GnawCase) outer = gnaw_case_ref(search->best.subject);
    search->phase = "trying inner calls";
    g_autoptr(json_t) answer =
        search->error ? NULL : oracle->list_inner_calls(&oracle->oracle, outer, &search->error);
    g_autoptr(GArray) calls = rank_calls(json_object_get(answer, "calls"), search->best.verdict->suspects);
    GnawAnswer found = GNAW_DOES_NOT_SHOW;
    for (guint i = 0; i < calls->len && found != GNAW_SHOWS && !search->error; i++) {
        /* With its libraries imported a call is slow to ask about, and makes a poorer repro. */
        for (guint variant = 0; variant < 2 && (variant == 0 || found == GNAW_CANNOT_RUN); variant++) {
            void *cases[] = {case_of(outer, calls, i, variant), case_of(outer, calls, i + 1, 0)};
            found = gnaw_search_try(search, cases, G_N_ELEMENTS(cases));
            gnaw_search_drop(search, cases[0]);
            gnaw_search_drop(search, cases[1]);
        }
    }
}

void gnaw_source_begin(GnawSearch *search) {
    if (!search->confirmed)
        gnaw_search_confirm(search);
    if (!search->confirmed)
        return;
    move_to_first_stage(search);
    if (gnaw_best_case(search)->check != GNAW_CHECK_PROGRAM)
        move_to_inner_call(search);
}
