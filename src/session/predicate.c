#include "session/predicate.h"

#include "oracle/machine.h"
#include "reduce/search.h"

/* The values that are saved before any cut asks for them. */
enum { CHEAP_BYTES = 256 << 20 };

typedef struct {
    GnawOracle oracle;
    GnawPredicate predicate;
} Caller;

/* Steals `detail`. */
static json_t *call(const Caller *caller, const GnawCase *kase, const char *what, json_t *detail,
                    GError **error) {
    g_autoptr(json_t) request = json_pack("{sOso}", "graph", kase->graph->json, what, detail);
    g_autofree char *text = gnaw_json_text(request);
    g_autofree char *answer = caller->predicate(text);
    if (!answer)
        g_set_error_literal(error, GNAW_ERROR, GNAW_ERROR_INTERRUPTED, "the caller has ended the search");
    return answer ? gnaw_json_parse(answer, strlen(answer), error) : NULL;
}

static json_t *new_failure(void) {
    return gnaw_verdict_new("runtime-error", "the predicate holds", "");
}

static bool ask(GnawOracle *oracle, GnawQuery *queries, G_GNUC_UNUSED guint count, GError **error) {
    g_autoptr(json_t) answer = call((Caller *)oracle, queries->kase, "ask", json_true(), error);
    if (answer)
        queries->verdict = json_is_true(answer) ? new_failure() : gnaw_verdict_new("ok", NULL, NULL);
    return answer;
}

static json_t *record(GnawOracle *oracle, const GnawCase *kase, const json_t *wanted, GError **error) {
    json_t *detail = json_pack("{sO?si}", "wanted", wanted, "budget", wanted ? 0 : CHEAP_BYTES);
    return call((Caller *)oracle, kase, "record", detail, error);
}

static bool report_best(const GnawSearch *search, void *caller, GError **error) {
    g_autoptr(json_t) answer = call(caller, search->best.kase, "best", json_true(), error);
    return answer;
}

char *gnaw_predicate_reduce(const GnawCase *kase, GnawPredicate predicate, GError **error) {
    Caller caller = {{.ask = ask, .record = record, .width = 1, .steady = true}, predicate};
    g_autoptr(GnawJournal) journal = gnaw_journal_open(NULL, error);
    if (!journal)
        return NULL;
    GnawSearchOptions options = {.oracle = &caller.oracle,
                                 .journal = journal,
                                 .disk_limit = gnaw_machine_disk(kase->store),
                                 .ops_only = true,
                                 .improved = report_best,
                                 .data = &caller};
    g_autoptr(json_t) failure = new_failure();
    g_autoptr(GnawSearch) search = gnaw_search_new(&options, kase, failure);
    if (!gnaw_search_run(search, error))
        return NULL;
    return search->confirmed ? gnaw_json_text(search->best.kase->graph->json) : g_strdup("null");
}
