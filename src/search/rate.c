/* Failures that do not show every time. */
#include "search/steps.h"

#include <math.h>

enum {
    STEADY_TRIALS = 4, /* a failure that shows in all of these counts as sure */
    FLAKY_TRIALS = 24,
    MAX_TRIES = 60,
    /* The attempts that got a subject accepted are no fair sample, so measuring has numbers of its own. */
    FIRST_TRIAL = 1000,
    CONFIRMING_ATTEMPTS = 12,
    CONFIRMING_SECONDS = 120,
};

/* How likely a subject that has the bug is to pass all its tries. */
static const double risk = 0.005;

bool gnaw_search_is_sure(GnawSearch *search) {
    search->phase = "measuring the failure rate";
    for (guint trial = 0; trial < STEADY_TRIALS && !search->options.oracle->steady; trial++) {
        g_autoptr(GnawVerdict) verdict =
            gnaw_search_ask(search, &search->best.subject, 1, FIRST_TRIAL + trial, STEADY_TRIALS - trial - 1);
        if (!verdict || !gnaw_verdict_may_be_same_bug(verdict, search->best.verdict))
            return false;
    }
    return true;
}

bool gnaw_search_measure(GnawSearch *search) {
    guint failures = 0, trials = 0, wanted = search->tries > 1 ? FLAKY_TRIALS : STEADY_TRIALS;
    if (search->options.oracle->steady)
        return false;
    search->phase = "measuring the failure rate";
    for (; trials < wanted; trials++) {
        g_autoptr(GnawVerdict) verdict =
            gnaw_search_ask(search, &search->best.subject, 1, FIRST_TRIAL + trials, wanted - trials - 1);
        if (!verdict)
            return false;
        if (gnaw_verdict_may_be_same_bug(verdict, search->best.verdict))
            failures++;
        else
            wanted = FLAKY_TRIALS;
    }
    search->failures = failures;
    search->trials = trials;
    if (failures == trials)
        return false;
    double rate = (failures + 1.0) / (trials + 2);
    double low = rate - sqrt(rate * (1 - rate) / (trials + 2));
    guint tries = (guint)CLAMP(ceil(log(risk) / log(1 - low)), 2, MAX_TRIES);
    /* A small rise is within the error of the measurement. */
    bool more = 2 * tries > 3 * search->tries;
    search->tries = more ? tries : search->tries;
    return more;
}

/* The number of the attempt that failed, or -1. Unless one has the expected failure, any other will do. */
static int repeat_until_failure(GnawSearch *search, guint attempts) {
    g_autoptr(GnawVerdict) expected = gnaw_verdict_copy(search->best.verdict);
    g_autoptr(GnawVerdict) seen = NULL;
    int failed_at = -1;
    double seconds = 0;
    for (guint attempt = 0; attempt < attempts && (attempt < 2 || seconds < CONFIRMING_SECONDS); attempt++) {
        g_autoptr(GnawVerdict) verdict =
            gnaw_search_ask(search, &search->best.subject, 1, attempt, attempt ? attempts - attempt - 1 : 0);
        bool failed = gnaw_verdict_is_failure(verdict);
        if (failed || failed_at < 0) {
            gnaw_verdict_free(seen);
            seen = gnaw_verdict_copy(verdict);
            failed_at = failed ? (int)attempt : -1;
        }
        if (!verdict || verdict->kind == GNAW_INVALID || verdict->unjudged ||
            (failed && (attempt || !expected || gnaw_verdict_same_bug(verdict, expected))))
            break;
        seconds += verdict->seconds;
    }
    if (seen && (failed_at >= 0 || !expected))
        gnaw_search_adopt(search, search->best.subject, seen);
    search->confirmed |= failed_at >= 0;
    return failed_at;
}

bool gnaw_search_confirm(GnawSearch *search) {
    g_autoptr(GnawVerdict) before = gnaw_verdict_copy(search->best.verdict);
    search->phase = "confirming";
    int failed_at = repeat_until_failure(search, CONFIRMING_ATTEMPTS);
    if (failed_at >= 0 && !gnaw_verdict_same_bug(before, search->best.verdict))
        return true;
    return failed_at > 0 && gnaw_search_measure(search);
}

bool gnaw_search_find_failure(GnawSearch *search, guint attempts, GError **error) {
    search->phase = "checking";
    int failed_at = repeat_until_failure(search, attempts);
    if (search->best.verdict && search->best.verdict->unjudged && search->options.type->make_judgeable) {
        void *judgeable = search->options.type->make_judgeable(search);
        gnaw_search_adopt(search, judgeable, NULL);
        gnaw_search_drop(search, judgeable);
        failed_at = repeat_until_failure(search, attempts);
    }
    if (failed_at > 0)
        gnaw_search_measure(search);
    return gnaw_search_is_sound(search, error);
}
