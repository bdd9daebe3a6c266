#include "cli/reducing.h"

static json_t *reduce_one(GnawSessionOptions options, const char *path, GError **error) {
    g_autoptr(GnawScratch) scratch = gnaw_cli_scratch_new(error);
    g_autoptr(GnawCase) input = scratch ? gnaw_cli_open_input(path, scratch, error) : NULL;
    options.input = input;
    return input ? gnaw_session_reduce(&options, error) : NULL;
}

/* An input that is bad does not hide a failure in a later one. But then it cannot be said that nothing fails.
 */
static json_t *reduce_first_that_fails(const GnawSessionOptions *options, char **paths, GError **error) {
    g_autoptr(json_t) passed = NULL;
    g_autoptr(GError) refusal = NULL;
    for (char **path = paths; *path; path++) {
        g_autoptr(GError) cause = NULL;
        g_autoptr(json_t) result = reduce_one(*options, *path, &cause);
        gnaw_cli_hide_progress();
        if (g_error_matches(cause, GNAW_ERROR, GNAW_ERROR_INPUT)) {
            if (paths[1])
                gnaw_cli_note("skipping %s: %s", *path, cause->message);
            refusal = refusal ? refusal : g_steal_pointer(&cause);
        } else if (cause || g_strcmp0(gnaw_json_get_string(result, "status"), "no-failure") != 0) {
            if (cause)
                g_propagate_error(error, g_steal_pointer(&cause));
            return g_steal_pointer(&result);
        } else {
            json_decref(passed);
            passed = g_steal_pointer(&result);
        }
    }
    if (!refusal)
        return g_steal_pointer(&passed);
    g_propagate_error(error, g_steal_pointer(&refusal));
    return NULL;
}

static int reduce(char **argv, GError **error) {
    GnawSessionOptions options;
    g_auto(GStrv) paths =
        gnaw_cli_parse_session(&gnaw_command_reduce, GNAW_FOR_REDUCE, argv, &options, error);
    g_autoptr(json_t) result = paths ? reduce_first_that_fails(&options, paths, error) : NULL;
    return gnaw_cli_conclude(&options, result);
}

const GnawCommand gnaw_command_reduce = {
    "reduce",
    "INPUT...",
    "Reduce a case, a .pt2 or a script that PyTorch dumped: the first that fails",
    "  gnaw reduce model.pt2\n"
    "  gnaw reduce minifier_launcher.py --check-str KeyError\n"
    "  gnaw reduce model.pt2 --test ./still_fails.sh --test-format stablehlo\n",
    reduce,
};
