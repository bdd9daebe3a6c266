/* Which calls of the user's program are checked, and what a check's finding means for the program. */
#include "graph/draft.h"
#include "harness/backend.h"
#include "oracle/finding.h"

enum { FIRST_CALLS = 3 };

GnawChecks gnaw_checks_new(bool every_call, bool has_collectives) {
    return (GnawChecks){.calls_left = has_collectives ? 1 : every_call ? -1 : FIRST_CALLS};
}

bool gnaw_checks_take_call(GnawChecks *checks, int whole_call) {
    /* A whole call's check leaves it to the graphs to tell rounding from a wrong result. */
    bool takes = checks->calls_left != 0 ||
                 (whole_call && whole_call != checks->whole_call && checks->status == GNAW_CHECKED);
    checks->calls_left -= checks->calls_left > 0;
    checks->whole_call = whole_call;
    return takes;
}

bool gnaw_calls_take(GnawCalls *calls, bool every_call) {
    /* A stale guard shows only on a later call. */
    int64_t number = ++calls->count;
    bool takes = every_call || number <= FIRST_CALLS || (number & (number - 1)) == 0 || calls->has_compiled;
    calls->has_compiled = false;
    return takes;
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
        checks->calls_left = 0;
    } else if (verdict->memory) {
        g_string_assign(note,
                        "a graph's check does not fit beside the program, so it is made once that has ended");
        checks->status = GNAW_POSTPONED;
        checks->calls_left = 0;
    } else if (verdict->kind == GNAW_INVALID && (compiled_ran || !verdict->eager)) {
        g_string_printf(note, "a graph is not checked: %s", verdict->message);
        g_string_replace(note, ":\n  ", ": ", 0);
        checks->status = checks->status == GNAW_NOT_YET_CHECKED ? GNAW_SKIPPED : checks->status;
    } else if (verdict->unjudged) {
        g_string_assign(note,
                        "a graph's values are not checked: it draws other random numbers than eager mode");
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

char *gnaw_checks_judgeable(const GnawCase *kase) {
    g_autoptr(GnawCase) judgeable =
        gnaw_case_with_config(kase, GNAW_EAGER_RANDOMNESS, GNAW_ARG_OF_BOOL(true));
    g_autoptr(json_t) settings = gnaw_settings_json(&judgeable->settings);
    return gnaw_json_text(settings);
}
