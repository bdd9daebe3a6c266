/* A search whose oracle is a Python predicate. */
#include "oracle/machine.h"
#include "reduce/subject.h"

/* The values that are saved before any cut asks for them. */
enum { CHEAP_BYTES = 256 << 20 };

typedef struct {
    GnawCaseOracle base;
    GnawPredicate predicate;
} Caller;

static json_t *graph_json(const GnawCase *kase) {
    g_autoptr(json_t) json = gnaw_case_json(kase, GNAW_NO_ORIGINS);
    return json_incref(json_object_get(json, "graph"));
}

/* Steals `detail`. */
static json_t *call(const Caller *caller, const GnawCase *kase, const char *what, json_t *detail,
                    GError **error) {
    g_autoptr(json_t) request = json_pack("{soso}", "graph", graph_json(kase), what, detail);
    g_autofree char *text = gnaw_json_text(request);
    g_autofree char *answer = caller->predicate(text);
    if (!answer)
        g_set_error_literal(error, GNAW_ERROR, GNAW_ERROR_INTERRUPTED, "the caller has ended the search");
    return answer ? gnaw_json_parse(answer, strlen(answer), error) : NULL;
}

static GnawVerdict *new_failure(void) {
    return gnaw_verdict_new(GNAW_RUNTIME_ERROR, "the predicate holds", "");
}

static bool ask(GnawOracle *oracle, GnawQuery *queries, G_GNUC_UNUSED guint count, GError **error) {
    g_autoptr(json_t) answer = call((Caller *)oracle, queries->subject, "ask", json_true(), error);
    if (answer)
        queries->verdict = json_is_true(answer) ? new_failure() : gnaw_verdict_new(GNAW_OK, NULL, NULL);
    return answer;
}

static json_t *record(GnawOracle *oracle, const GnawCase *kase, const json_t *wanted, GError **error) {
    json_t *detail = json_pack("{sO?si}", "wanted", wanted, "budget", wanted ? 0 : CHEAP_BYTES);
    return call((Caller *)oracle, kase, "record", detail, error);
}

static bool report_best(const GnawSearch *search, void *caller, GError **error) {
    g_autoptr(json_t) answer = call(caller, search->best.subject, "best", json_true(), error);
    return answer;
}

char *gnaw_predicate_reduce(const GnawCase *kase, GnawPredicate predicate, GError **error) {
    Caller caller = {{.oracle = {.ask = ask, .width = 1, .steady = true}, .record = record}, predicate};
    g_autoptr(GnawJournal) journal = gnaw_journal_open(NULL, error);
    if (!journal)
        return NULL;
    GnawSearchOptions options = {.type = &gnaw_graph_subject,
                                 .oracle = &caller.base.oracle,
                                 .journal = journal,
                                 .disk_limit = gnaw_machine_disk(kase->store),
                                 .cutting_only = true,
                                 .improved = report_best,
                                 .data = &caller};
    g_autoptr(GnawVerdict) failure = new_failure();
    g_autoptr(GnawSearch) search = gnaw_search_new(&options, kase, failure);
    if (!gnaw_search_run(search, error))
        return NULL;
    g_autoptr(json_t) best = search->confirmed ? graph_json(search->best.subject) : json_null();
    return gnaw_json_text(best);
}
