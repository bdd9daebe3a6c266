#include "base/process.h"
#include "cli/reducing.h"

/* The first input that fails, with the verdicts of its check in `checked`; or else the last. `refusal` is set
 * if one before it could not be checked. */
static const char *choose(GnawSessionOptions options, char **paths, GnawJournal **checked, GError **refusal) {
    for (; paths[1] && gnaw_process_go_on(NULL); paths++) {
        g_autoptr(GError) cause = NULL;
        /* Outside the output folder, so that the reduction of a later input can resume there. */
        options.checked = *checked = gnaw_journal_open(NULL, NULL);
        g_autoptr(GnawVerdict) verdict = gnaw_cli_check(options, *paths, true, &cause);
        if (gnaw_verdict_is_failure(verdict))
            break;
        g_clear_pointer(checked, gnaw_journal_free);
        gnaw_cli_hide_progress();
        if (cause)
            gnaw_cli_note("skipping %s: %s", *paths, cause->message);
        if (!*refusal)
            *refusal = g_steal_pointer(&cause);
    }
    return *paths;
}

static json_t *reduce_first_that_fails(GnawSessionOptions options, char **paths, GError **error) {
    g_autoptr(GError) refusal = NULL;
    g_autoptr(GnawJournal) checked = NULL;
    const char *path = choose(options, paths, &checked, &refusal);
    options.checked = checked;
    g_autoptr(GnawScratch) scratch = gnaw_process_go_on(error) ? gnaw_cli_scratch_new(error) : NULL;
    g_autoptr(GnawCase) input = scratch ? gnaw_cli_open_input(path, scratch, error) : NULL;
    options.input = input;
    g_autoptr(json_t) result = input ? gnaw_session_reduce(&options, error) : NULL;
    if (!result || !refusal || json_is_object(json_object_get(result, "failure")))
        return g_steal_pointer(&result);
    g_propagate_error(error, g_steal_pointer(&refusal));
    return NULL;
}

static int reduce(char **argv, GError **error) {
    GnawSessionOptions options;
    g_auto(GStrv) paths =
        gnaw_cli_parse_session(&gnaw_command_reduce, GNAW_FOR_REDUCE, argv, &options, error);
    g_autoptr(json_t) result = paths ? reduce_first_that_fails(options, paths, error) : NULL;
    return gnaw_cli_conclude(&options, result);
}

const GnawCommand gnaw_command_reduce = {
    "reduce",
    "INPUT...",
    "Reduce a case, a .pt2, StableHLO, HLO or a script that PyTorch dumped",
    "  gnaw reduce model.pt2\n"
    "  gnaw reduce minifier_launcher.py --check-str KeyError\n"
    "  gnaw reduce model.pt2 --test ./still_fails.sh --test-format stablehlo\n",
    reduce,
};
