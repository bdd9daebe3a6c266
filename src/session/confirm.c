/* Running repro.py as its reader will. */
#include "base/file.h"
#include "base/process.h"
#include "harness/backend.h"
#include "session/state.h"

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* Loads what torch.compile would, and probes only the instruction set that Inductor picks. Once it can read
 * descriptor 3, it runs the second script in a fork, and the first if that passes. Nothing of gnaw's is in
 * it. */
static const char run_later[] =
    "import sys; del sys.argv[0], sys.path[0]\n"
    "import contextlib, gc, os, runpy\n"
    "gc.disable()\n"
    "import torch\n"
    "with contextlib.suppress(Exception):\n"
    "    import torch._dynamo, torch._inductor.compile_fx\n"
    "    isa = torch._inductor.cpu_vec_isa\n"
    "    if not os.getenv('ATEN_CPU_CAPABILITY'):\n"
    "        sets, flags = isa.supported_vec_isa_list, {*isa.x86_isa_checker()}\n"
    "        sets[:] = [next(one for one in sets if {*str(one).split()} <= flags and one)]\n"
    "    isa.pick_vec_isa()\n"
    "gc.freeze(); gc.enable()\n"
    "os.read(3, 1) or sys.exit()\n"
    "eager = os.fork()\n"
    "if eager and os.waitpid(eager, 0)[1]: sys.exit()\n"
    "del sys.argv[1 if eager else 0]\n"
    "sys.path.insert(0, os.path.dirname(sys.argv[0]))\n"
    "runpy.run_path(sys.argv[0], run_name='__main__')\n"
    "os._exit(0)\n";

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

static GStrv make_environment(void) {
    g_auto(GStrv) own = g_get_environ();
    GStrv environment = gnaw_workers_environment(own);
    environment = g_environ_setenv(environment, "TORCHINDUCTOR_FX_GRAPH_CACHE", "0", TRUE);
    return g_environ_setenv(environment, "TORCHINDUCTOR_AUTOGRAD_CACHE", "0", TRUE);
}

static bool has_room(const GnawSession *session, const GnawCase *kase) {
    return session->setup.jobs > 1 && !gnaw_case_gpus(kase) &&
           !gnaw_workers_must_offload(session->workers, kase);
}

/* A crash may depend on all that the process has done. */
static bool may_start_early(const GnawSession *session, const GnawFinding *best) {
    const GnawCase *kase = best->subject;
    return session->workers && has_room(session, kase) && !session->options->test && !kase->source &&
           !kase->module && gnaw_backend_for(&kase->settings, false)->has_kernels &&
           !gnaw_verdict_is(best->verdict, GNAW_CRASH) && !gnaw_verdict_is(best->verdict, GNAW_HANG) &&
           gnaw_workers_may_start_early(&session->setup);
}

/* Whether it could matter that the compiler is loaded before the script's first lines. */
static bool sets_compiler_up(const GnawSettings *settings) {
    return settings->config.count || settings->options.count || settings->imports.count ||
           settings->definitions.count || settings->path.count;
}

static char *path_of_log(const GnawSession *session) {
    return g_build_filename(session->output->work, "repro.log", NULL);
}

/* It has the repro with the compiler off. */
static char *path_of_eager_folder(const GnawSession *session) {
    return g_build_filename(session->output->work, "eager", NULL);
}

void gnaw_session_prepare_confirmation(GnawSession *session, const GnawFinding *best) {
    int ends[2];
    const GnawCase *kase = best->subject;
    if (session->workers && gnaw_workers_may_start_early(&session->setup) &&
        (!may_start_early(session, best) || sets_compiler_up(&kase->settings)))
        gnaw_workers_build_probes(session->workers, kase);
    if (session->waiting || !may_start_early(session, best) ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return;
    g_autofree char *script = gnaw_output_path(session->output, "repro.py"), *log = path_of_log(session);
    g_auto(GStrv) environment = make_environment();
    g_autofree char *folder = path_of_eager_folder(session),
                    *eager = g_build_filename(folder, "repro.py", NULL);
    const char *argv[] = {session->options->python->executable, "-c", run_later, script, eager, NULL};
    GnawSpawn spawn = {.argv = argv, .environment = environment, .log = log, .fds = ends, .n_fds = 1};
    session->waiting = gnaw_process_start(&spawn, NULL);
    session->waiting_input = ends[1];
    close(ends[0]);
    if (!session->waiting)
        close(ends[1]);
}

void gnaw_session_end_waiting(GnawSession *session) {
    if (!session->waiting)
        return;
    g_clear_pointer(&session->waiting, gnaw_process_free);
    close(session->waiting_input);
}

static GnawProcess *start(const GnawSession *session, const char *folder, const char *log, GError **error) {
    g_autofree char *script = g_build_filename(folder, "repro.py", NULL);
    g_auto(GStrv) environment = make_environment();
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

static bool confirm_in_waiting_python(GnawSession *session, bool *holds, GError **error) {
    g_autofree char *log = path_of_log(session);
    int status = 0;
    if (session->waiting && may_start_early(session, &session->search->best) &&
        !sets_compiler_up(&gnaw_best_case(session->search)->settings) &&
        send(session->waiting_input, "", 1, MSG_NOSIGNAL) == 1 &&
        !wait_for(session, session->waiting, &status, error))
        return false;
    gnaw_session_end_waiting(session);
    *holds = fails_rightly(session, status, log);
    return true;
}

static bool confirm_in_new_pythons(GnawSession *session, const char *folder, bool *holds, GError **error) {
    g_autofree char *log = path_of_log(session), *eager_log = g_build_filename(folder, "log", NULL);
    int status = 0, eager_status = -1;
    g_autoptr(GnawProcess) eager = start(session, folder, eager_log, error);
    bool side_by_side = has_room(session, gnaw_best_case(session->search));
    if (!eager || (!side_by_side && !wait_for(session, eager, &eager_status, error)))
        return false;
    g_autoptr(GnawProcess) compiled = start(session, session->output->folder, log, error);
    if (!compiled || !wait_for(session, compiled, &status, error) ||
        (side_by_side && !wait_for(session, eager, &eager_status, error)))
        return false;
    *holds = eager_status == 0 && fails_rightly(session, status, log);
    return true;
}

bool gnaw_session_confirm(GnawSession *session, bool *holds, GError **error) {
    g_autofree char *folder = path_of_eager_folder(session);
    session->phase = "confirming the repro";
    return gnaw_file_make_folder(folder, error) && gnaw_session_write_repro(session, folder, true, error) &&
           confirm_in_waiting_python(session, holds, error) &&
           (*holds || confirm_in_new_pythons(session, folder, holds, error));
}
