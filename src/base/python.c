#include "base/python.h"

#include "base/file.h"
#include "base/process.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

/* The gnaw executable is in bin/ of the Python package, and python/gnaw/launcher.py starts it. */
GnawPython *gnaw_python_find(const char *executable, GError **error) {
    g_autofree char *chosen =
        executable ? g_find_program_in_path(executable) : g_strdup(g_getenv("_GNAW_PYTHON"));
    if (!chosen) {
        (void)(executable ? gnaw_bad_input(error, "--python %s: no such program", executable)
                          : gnaw_cannot(error, "start gnaw by the script that pip has installed"));
        return NULL;
    }
    g_autofree char *self = g_file_read_link("/proc/self/exe", error);
    if (!self)
        return NULL;
    GnawPython *python = g_new0(GnawPython, 1);
    python->executable = g_steal_pointer(&chosen);
    python->package = g_canonicalize_filename("../..", self);
    const char *inherited = g_getenv("PYTHONPATH");
    g_autofree char *boot = g_build_filename(python->package, "_boot", NULL);
    g_autofree char *path = g_strjoin(":", boot, inherited && *inherited ? inherited : NULL, NULL);
    python->environment = g_environ_setenv(g_get_environ(), "PYTHONPATH", path, TRUE);
    return python;
}

void gnaw_python_free(GnawPython *python) {
    g_free(python->executable);
    g_free(python->package);
    g_strfreev(python->environment);
    g_free(python);
}

bool gnaw_python_answered(const json_t *answer, GError **error) {
    const json_t *problem = json_object_get(answer, "error");
    if (problem)
        g_set_error_literal(error, GNAW_ERROR, (int)gnaw_json_get_int(problem, "code"),
                            gnaw_json_get_string(problem, "message"));
    return !problem;
}

char *gnaw_python_log_tail(const char *path) {
    enum { TAIL_BYTES = 3000 };
    g_autoptr(GBytes) log = gnaw_file_map(path, UINT64_MAX, NULL);
    size_t size = 0;
    const char *text = log ? g_bytes_get_data(log, &size) : NULL;
    size_t kept = MIN(size, TAIL_BYTES);
    return g_strstrip(g_utf8_make_valid(size ? text + size - kept : "", (gssize)kept));
}

static json_t *call_through(const GnawPython *python, const char *function, const json_t *request, int fd,
                            GError **error) {
    if (json_dumpfd(request, fd, JSON_COMPACT | JSON_ENCODE_ANY) != 0) {
        (void)gnaw_cannot_do(error, "write a request for", function);
        return NULL;
    }
    const char *code = GNAW_PYTHON_PRELUDE "gnaw.call.main()";
    const char *argv[] = {python->executable, "-c", code, function, NULL};
    GnawSpawn spawn = {.argv = argv, .environment = python->environment, .fds = &fd, .n_fds = 1};
    g_autoptr(GnawProcess) process = gnaw_process_start(&spawn, error);
    int status;
    if (!process || !gnaw_process_wait(process, &status, error))
        return NULL;
    g_autoptr(json_t) answer = status == 0 && lseek(fd, 0, SEEK_SET) == 0 ? json_loadfd(fd, 0, NULL) : NULL;
    if (!answer) {
        g_autofree char *how = gnaw_process_describe(status);
        (void)gnaw_cannot(error, "Python ended with %s in %s", how, function);
        return NULL;
    }
    return gnaw_python_answered(answer, error) ? json_incref(json_object_get(answer, "result")) : NULL;
}

json_t *gnaw_python_call(const GnawPython *python, const char *function, const json_t *request,
                         GError **error) {
    int fd = memfd_create("gnaw-call", MFD_CLOEXEC);
    if (fd < 0) {
        (void)gnaw_cannot_do(error, "write a request for", function);
        return NULL;
    }
    json_t *result = call_through(python, function, request, fd, error);
    close(fd);
    return result;
}
