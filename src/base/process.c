#include "base/process.h"

#include "base/process_tree.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* The memory that gnaw shares with the keeper. */
typedef struct {
    pid_t owner;
    bool lingers; /* what the command has left running stays until the keeper is told to end */
    _Atomic pid_t
        witness; /* with `lingers`: a process that blocks all signals, to show which the group got */
    _Atomic int status;
    _Atomic bool has_status;
} Shared;

struct GnawProcess {
    GPid keeper;
    Shared *shared;
    bool ended; /* the keeper has */
    int status;
    void (*note)(const char *text);
    int signal; /* that the program has been sent, or 0 */
    double signalled_at;
    bool has_noted;
};

static volatile sig_atomic_t interrupted, interrupted_again; /* the first holds the signal */

/* The keeper is a fork that never calls exec, so the code from here to become_keeper must not allocate. */

static void kill_children(void) {
    char list[4096];
    int fd = open("/proc/thread-self/children", O_RDONLY);
    ssize_t size = read(fd, list, sizeof list);
    close(fd);
    pid_t pid = 0;
    for (ssize_t i = 0; i < size; i++) {
        if (list[i] != ' ') {
            pid = pid * 10 + (list[i] - '0');
        } else if (pid > 0) {
            kill(pid, SIGKILL);
            pid = 0;
        }
    }
}

G_GNUC_NORETURN static void end_as(int status) {
    if (WIFSIGNALED(status)) {
        sigset_t only;
        sigemptyset(&only);
        sigaddset(&only, WTERMSIG(status));
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        signal(WTERMSIG(status), SIG_DFL);
        sigprocmask(SIG_UNBLOCK, &only, NULL);
        raise(WTERMSIG(status));
    }
    _exit(WEXITSTATUS(status));
}

G_GNUC_NORETURN static void keep(pid_t command, Shared *shared) {
    sigset_t awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGCHLD);
    sigaddset(&awaited, SIGTERM);
    int status = SIGKILL;
    bool running = true;
    while ((running || shared->lingers) && getppid() == shared->owner) {
        /* A job scheduler sends SIGTERM to every process of a job. */
        siginfo_t sent;
        if (sigwaitinfo(&awaited, &sent) == SIGTERM && sent.si_pid == shared->owner)
            break;
        int reaped;
        for (pid_t pid; (pid = waitpid(-1, &reaped, WNOHANG)) > 0;)
            if (pid == command) {
                shared->status = status = reaped;
                shared->has_status = true;
                running = false;
            }
    }
    if (running)
        kill(command, SIGKILL);
    /* When a child dies, its children are reparented to the keeper, so repeat until none is left. */
    do
        kill_children();
    while (wait(NULL) > 0);
    end_as(status);
}

/* Returns only in the process that goes on to exec the command. */
static void become_keeper(gpointer data) {
    Shared *shared = data;
    sigset_t all, none;
    sigfillset(&all);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &all, NULL);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    pid_t command = fork();
    if (command < 0)
        _exit(127);
    if (command == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        signal(SIGPIPE, SIG_DFL);
        sigprocmask(SIG_SETMASK, &none, NULL);
        return;
    }
    closefrom(0);
    pid_t witness = shared->lingers ? fork() : -1;
    if (witness == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        for (;;)
            pause();
    }
    shared->witness = witness;
    /* A signal sent to gnaw's whole process group must not kill the keeper. */
    setpgid(0, 0);
    keep(command, shared);
}

GnawProcess *gnaw_process_start(const GnawSpawn *spawn, GError **error) {
    int log = -1;
    if (spawn->log && (log = open(spawn->log, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)) < 0) {
        (void)gnaw_cannot_do(error, "write", spawn->log);
        return NULL;
    }
    Shared *shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        g_error("out of memory");
    shared->owner = getpid();
    shared->lingers = spawn->note;
    g_autofree int *targets = g_new(int, spawn->n_fds + 1);
    for (guint i = 0; i < spawn->n_fds; i++)
        targets[i] = 3 + (int)i;
    GSpawnFlags flags = G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_SEARCH_PATH;
    /* GLib closes the descriptor that it is given, so that cannot be stderr itself. */
    int output = spawn->quiet_stdout ? fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 3) : log;
    GPid keeper;
    bool started = g_spawn_async_with_pipes_and_fds(
        NULL, spawn->argv, (const char *const *)spawn->environment,
        spawn->log ? flags : flags | G_SPAWN_CHILD_INHERITS_STDIN, become_keeper, shared, -1, output, log,
        spawn->fds, targets, spawn->n_fds, &keeper, NULL, NULL, NULL, error);
    if (output >= 0)
        close(output);
    if (!started) {
        munmap(shared, sizeof *shared);
        return NULL;
    }
    GnawProcess *process = g_new(GnawProcess, 1);
    *process = (GnawProcess){.keeper = keeper, .shared = shared, .note = spawn->note};
    return process;
}

bool gnaw_process_ended(GnawProcess *process, int *status) {
    if (!process->ended)
        process->ended = waitpid(process->keeper, &process->status, WNOHANG) > 0;
    bool lingers = process->note && process->shared->has_status;
    if (status)
        *status = lingers ? process->shared->status : process->status;
    return lingers || process->ended;
}

bool gnaw_process_wait(GnawProcess *process, int *status, GError **error) {
    while (!gnaw_process_ended(process, status)) {
        if (!gnaw_process_go_on(error))
            return false;
        g_usleep(5000);
    }
    return gnaw_process_go_on(error);
}

GPid gnaw_process_pid(const GnawProcess *process) {
    return process->keeper;
}

static void pass_on(GnawProcess *process, int number, bool is_needed) {
    process->signal = number;
    process->signalled_at = gnaw_now();
    g_autoptr(GArray) group = gnaw_process_tree_in_group(process->keeper);
    for (guint i = 0; is_needed && i < group->len; i++)
        kill(g_array_index(group, pid_t, i), number);
}

void gnaw_process_interrupt(GnawProcess *process) {
    pass_on(process, SIGINT, true);
}

bool gnaw_process_is_cleaning_up(GnawProcess *process) {
    g_usleep(10000);
    bool is_busy = !gnaw_process_ended(process, NULL);
    /* A shell may end at once, and leave its children to clean up. */
    g_autoptr(GArray) group = is_busy ? NULL : gnaw_process_tree_in_group(process->keeper);
    for (guint i = 0; group && i < group->len; i++) {
        pid_t pid = g_array_index(group, pid_t, i);
        is_busy |=
            pid != process->shared->witness && !gnaw_process_has_signal(pid, "SigIgn", process->signal);
    }
    if (is_busy && !process->has_noted && gnaw_now() > process->signalled_at + 5) {
        process->has_noted = true;
        process->note("waiting for the program to end after its interrupt; Ctrl-C kills it");
    }
    return is_busy;
}

void gnaw_process_free(GnawProcess *process) {
    if (process->note && interrupted && !process->signal && !process->ended) {
        g_usleep(50000); /* `timeout` signals gnaw, and then its group */
        pass_on(process, interrupted,
                !gnaw_process_has_signal(process->shared->witness, "ShdPnd", interrupted));
        while (!interrupted_again && gnaw_process_is_cleaning_up(process))
            ;
    }
    if (!process->ended) {
        kill(process->keeper, SIGTERM);
        while (waitpid(process->keeper, NULL, 0) < 0 && errno == EINTR)
            ;
    }
    munmap(process->shared, sizeof *process->shared);
    g_free(process);
}

char *gnaw_process_describe(int status) {
    if (!WIFSIGNALED(status))
        return g_strdup_printf("exit status %d", WEXITSTATUS(status));
    const char *name = sigabbrev_np(WTERMSIG(status));
    return name ? g_strconcat("SIG", name, NULL) : g_strdup_printf("signal %d", WTERMSIG(status));
}

static void note_interrupt(int number) {
    /* One signal may come by two ways, and a terminal that closes may send SIGHUP twice. */
    static _Atomic int64_t first;
    int64_t now = g_get_monotonic_time();
    if (interrupted) {
        interrupted_again = interrupted_again || (number != SIGHUP && now > first + 100000);
    } else {
        first = now;
        interrupted = number;
    }
}

void gnaw_process_catch_interrupts(void) {
    struct sigaction action = {.sa_handler = note_interrupt, .sa_flags = SA_RESTART};
    struct sigaction hangup;
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    /* Under nohup, SIGHUP stays ignored. */
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
        sigaction(SIGHUP, &action, NULL);
    signal(SIGPIPE, SIG_IGN);
}

bool gnaw_process_go_on(GError **error) {
    if (interrupted)
        g_set_error_literal(error, GNAW_ERROR, GNAW_ERROR_INTERRUPTED, "interrupted");
    return !interrupted;
}

double gnaw_now(void) {
    return (double)g_get_monotonic_time() / G_USEC_PER_SEC;
}
