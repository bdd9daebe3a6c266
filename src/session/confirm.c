/* The last word on a repro is its own. */
#include "base/process.h"
#include "session/state.h"

#include <sys/wait.h>

/* A script can fail for other reasons than the bug. */
static bool fails_rightly(const GnawSession *session, int status, const char *log) {
    const json_t *verdict = session->search->best.verdict;
    const char *message = gnaw_json_get_string(verdict, "message");
    g_autofree char *text = NULL;
    if (status == 0 || !g_file_get_contents(log, &text, NULL, NULL))
        return false;
    bool asserts = strstr(text, "AssertionError") || strstr(text, "assert_close");
    if (session->options->test || gnaw_verdict_is(verdict, "wrong-result"))
        return asserts || (!session->options->test && WIFSIGNALED(status));
    if (gnaw_json_get_bool(verdict, "gpu_fault"))
        return g_regex_match_simple("CUDA( driver)? error|Triton Error|CU(BLAS|DNN)_STATUS", text,
                                    G_REGEX_RAW, 0);
    if (gnaw_verdict_is(verdict, "crash"))
        return WIFSIGNALED(status) || asserts || !strstr(text, "Traceback");
    if (gnaw_verdict_is(verdict, "hang"))
        return strstr(text, "Timeout (");
    g_autofree char *type = g_strndup(message, strcspn(message, ":"));
    return strstr(text, type);
}

bool gnaw_session_confirm(GnawSession *session, bool *shows, GError **error) {
    g_autofree char *script = gnaw_output_path(session->output, "repro.py");
    g_autofree char *log = g_build_filename(session->output->work, "repro.log", NULL);
    g_auto(GStrv) own = g_get_environ();
    g_auto(GStrv) environment = gnaw_workers_environment(own);
    environment = g_environ_setenv(environment, "TORCHINDUCTOR_FX_GRAPH_CACHE", "0", TRUE);
    environment = g_environ_setenv(environment, "TORCHINDUCTOR_AUTOGRAD_CACHE", "0", TRUE);
    const char *argv[] = {session->options->python->executable, script, NULL};
    session->phase = "confirming the repro";
    g_autoptr(GnawProcess) process =
        gnaw_process_start(&(GnawSpawn){.argv = argv, .environment = environment, .log = log}, error);
    double limit = gnaw_now() + MAX(600, 2 * session->search->options.limit);
    int status = 0;
    while (process && !gnaw_process_ended(process, &status) && gnaw_now() < limit) {
        if (!gnaw_process_go_on(error) || !gnaw_session_tick(session, error))
            return false;
        g_usleep(10000);
    }
    *shows = process && fails_rightly(session, status, log);
    return process && gnaw_process_go_on(error);
}
