/* Running repro.py as its reader will. */
#include "base/file.h"
#include "base/process.h"
#include "session/state.h"

#include <sys/wait.h>

/* A script can fail for other reasons than the bug. */
static bool fails_rightly(const GnawSession *session, int status, const char *log) {
    const GnawVerdict *verdict = session->search->best.verdict;
    const char *message = verdict->message;
    g_autofree char *text = NULL;
    if (status == 0 || !g_file_get_contents(log, &text, NULL, NULL))
        return false;
    bool asserts = strstr(text, "AssertionError") || strstr(text, "assert_close");
    if (session->options->test || gnaw_verdict_is(verdict, GNAW_WRONG_RESULT))
        return asserts || (!session->options->test && WIFSIGNALED(status));
    if (verdict->gpu_fault)
        return g_regex_match_simple("CUDA( driver)? error|Triton Error|CU(BLAS|DNN)_STATUS", text,
                                    G_REGEX_RAW, 0);
    if (gnaw_verdict_is(verdict, GNAW_CRASH))
        return WIFSIGNALED(status) || asserts || !strstr(text, "Traceback");
    if (gnaw_verdict_is(verdict, GNAW_HANG))
        return strstr(text, "Timeout (");
    g_autofree char *type = g_strndup(message, strcspn(message, ":"));
    return strstr(text, type) || strstr(message, "the program exits with");
}

static GnawProcess *start(const GnawSession *session, const char *folder, const char *log, GError **error) {
    g_autofree char *script = g_build_filename(folder, "repro.py", NULL);
    g_auto(GStrv) own = g_get_environ();
    g_auto(GStrv) environment = gnaw_workers_environment(own);
    environment = g_environ_setenv(environment, "TORCHINDUCTOR_FX_GRAPH_CACHE", "0", TRUE);
    environment = g_environ_setenv(environment, "TORCHINDUCTOR_AUTOGRAD_CACHE", "0", TRUE);
    /* Code that is cut out of a program may write files, so it runs in a folder that is there for that. */
    const char *argv[] = {"env",
                          "-C",
                          gnaw_best_case(session->search)->source ? session->output->work : ".",
                          session->options->python->executable,
                          script,
                          NULL};
    return gnaw_process_start(&(GnawSpawn){.argv = argv, .environment = environment, .log = log}, error);
}

/* `status` is left as it is if the time runs out. */
static bool wait_for(GnawSession *session, GnawProcess *process, int *status, GError **error) {
    double limit = gnaw_now() + MAX(600, 2 * session->search->options.limit);
    for (int seen; gnaw_now() < limit; g_usleep(10000)) {
        if (gnaw_process_ended(process, &seen)) {
            *status = seen;
            break;
        }
        if (!gnaw_process_go_on(error) || !gnaw_session_tick(session, error))
            return false;
    }
    return gnaw_process_go_on(error);
}

bool gnaw_session_confirm(GnawSession *session, bool *holds, GError **error) {
    const GnawCase *kase = gnaw_best_case(session->search);
    g_autofree char *log = g_build_filename(session->output->work, "repro.log", NULL);
    g_autofree char *folder = g_build_filename(session->output->work, "eager", NULL);
    g_autofree char *eager_log = g_build_filename(folder, "log", NULL);
    session->phase = "confirming the repro";
    if (!gnaw_file_make_folder(folder, error) || !gnaw_session_write_repro(session, folder, true, error))
        return false;
    int status = 0, eager_status = -1;
    g_autoptr(GnawProcess) eager = start(session, folder, eager_log, error);
    bool has_room = session->setup.jobs > 1 && !gnaw_case_gpus(kase) &&
                    !gnaw_workers_must_offload(session->workers, kase);
    if (!eager || (!has_room && !wait_for(session, eager, &eager_status, error)))
        return false;
    g_autoptr(GnawProcess) compiled = start(session, session->output->folder, log, error);
    if (!compiled || !wait_for(session, compiled, &status, error) ||
        (has_room && !wait_for(session, eager, &eager_status, error)))
        return false;
    *holds = eager_status == 0 && fails_rightly(session, status, log);
    return true;
}
