/* Which calls of the user's program are checked, and what a check's finding means for the program. */
#include "graph/draft.h"
#include "harness/backend.h"
#include "oracle/finding.h"

enum { FIRST_CALLS = 3, MOST_QUICK_MISSES = 3 };
/* A rehearsal can cost several times a step, so with --every-call only the first are all made, and then some.
 */
enum { ALL_WHOLE_CALLS = 128, THEN_ONE_IN = 32 };

static bool is_power_of_two(int64_t number) {
    return (number & (number - 1)) == 0;
}

GnawChecks gnaw_checks_new(bool every_call) {
    return (GnawChecks){.calls_left = every_call ? -1 : FIRST_CALLS};
}

bool gnaw_checks_take_call(GnawChecks *checks, int whole_call, bool is_wanted) {
    /* A whole call's check leaves it to the graphs to tell rounding from a wrong result. */
    bool is_due = is_power_of_two(++checks->count) || (whole_call && whole_call != checks->whole_call);
    bool takes = checks->calls_left != 0 || is_wanted || (is_due && checks->status == GNAW_CHECKED);
    checks->is_extra = checks->calls_left < 0 && checks->status == GNAW_CHECKED &&
                       checks->count > FIRST_CALLS && !is_power_of_two(checks->count) && !is_wanted &&
                       checks->quick_misses < MOST_QUICK_MISSES;
    checks->calls_left -= checks->calls_left > 0;
    checks->whole_call = whole_call;
    return takes && !checks->is_closed;
}

bool gnaw_calls_take(GnawCalls *calls, bool every_call, int64_t wanted) {
    /* A stale guard shows only on a later call. */
    int64_t number = ++calls->count;
    bool is_due = number <= FIRST_CALLS || is_power_of_two(number) || number == wanted || calls->has_compiled;
    calls->has_compiled = false;
    calls->is_extra = !is_due;
    return is_due || (every_call && (number < ALL_WHOLE_CALLS || number % THEN_ONE_IN == 0));
}

void gnaw_calls_note_compile(GnawCalls *calls) {
    calls->has_compiled = true;
}

void gnaw_checks_conclude(GnawChecks *checks, const char *finding, bool compiled_ran) {
    g_autoptr(json_t) json = gnaw_json_parse(finding, strlen(finding), NULL);
    g_autoptr(GnawVerdict) verdict = json ? gnaw_verdict_from_finding(json, NULL) : NULL;
    g_autoptr(GString) note = g_string_new(NULL);
    /* Without a verdict the machine or the user's command is at fault, which gnaw will tell the user. */
    checks->stops = !verdict || gnaw_verdict_is_failure(verdict);
    if (checks->stops) {
        checks->is_closed = true;
    } else if (verdict->memory || gnaw_json_get_bool(json, "postponed")) {
        g_string_printf(
            note, "%s, so it is made once that has ended",
            verdict->memory
                ? "a graph's check does not fit beside the program"
                : "a graph's check would disturb the random numbers of other threads of the program");
        checks->status = GNAW_POSTPONED;
        checks->is_closed = true;
    } else if (verdict->kind == GNAW_INVALID && (compiled_ran || !verdict->eager)) {
        g_string_assign(note, verdict->message);
        g_string_replace(note, ":\n  ", ": ", 0);
        checks->status = checks->status == GNAW_NOT_YET_CHECKED ? GNAW_SKIPPED : checks->status;
    } else if (verdict->unjudged) {
        g_string_assign(note,
                        "it draws other random numbers than eager mode, so its values cannot be compared");
    } else if (verdict->kind == GNAW_OK && checks->status != GNAW_POSTPONED) {
        checks->status = GNAW_CHECKED;
    }
    g_snprintf(checks->note, sizeof checks->note, "%.*s", (int)strcspn(note->str, "\n"), note->str);
}

bool gnaw_checks_want_gradients(const GnawCase *kase) {
    gnaw_foreach_input (input, kase->graph)
        if (input->value->requires_grad)
            return kase->settings.grad && gnaw_backend_for(&kase->settings, false)->has_gradients;
    return false;
}

bool gnaw_checks_may_batch(int64_t ops, int threads) {
    /* With few kernels for each thread, Inductor's own builds are as quick, and spare a second check. */
    enum { MOST_THREADS = 4, OPS_FOR_A_THREAD = 50 };
    return threads <= MOST_THREADS && ops >= (int64_t)OPS_FOR_A_THREAD * threads;
}

char *gnaw_checks_judgeable(const GnawCase *kase) {
    g_autoptr(GnawCase) judgeable =
        gnaw_case_with_config(kase, GNAW_EAGER_RANDOMNESS, GNAW_ARG_OF_BOOL(true));
    g_autoptr(json_t) settings = gnaw_settings_json(&judgeable->settings);
    return gnaw_json_text(settings);
}
