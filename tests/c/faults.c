#include "faults.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static Fault kind;
static unsigned faulty, made;

void faults_start(Fault fault, unsigned call) {
    kind = fault;
    faulty = call;
    made = 0;
}

static void (*meddler)(void);
static bool is_meddling;

void faults_meddle(void (*meddle)(void)) {
    meddler = meddle;
}

static long then_meddle(long result) {
    int number = errno;
    if (meddler && !is_meddling) {
        is_meddling = true;
        meddler();
        is_meddling = false;
    }
    errno = number;
    return result;
}

unsigned faults_stop(void) {
    meddler = NULL;
    faulty = 0;
    return made;
}

static bool is_next_fatal(void) {
    return !is_meddling && kind == FAULT_KILL && made + 1 == faulty;
}

static bool fails(void) {
    if (is_meddling)
        return false;
    if (is_next_fatal())
        raise(SIGKILL);
    made++;
    if (!faulty || made < faulty || (made > faulty && kind == FAULT_ONCE))
        return false;
    errno = ENOSPC;
    return true;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's names are reserved. */

ssize_t write(int fd, const void *data, size_t size) {
    if (is_next_fatal())
        syscall(SYS_write, fd, data, size / 2);
    return fd > STDERR_FILENO && fails() ? -1 : then_meddle(syscall(SYS_write, fd, data, size));
}

ssize_t pwrite64(int fd, const void *data, size_t size, off64_t offset) {
    if (is_next_fatal())
        syscall(SYS_pwrite64, fd, data, size / 2, offset);
    return fails() ? -1 : syscall(SYS_pwrite64, fd, data, size, offset);
}

/* Only a power cut could tell that these do nothing, and they would take most of the time. */
int fsync(int fd) {
    (void)fd;
    return fails() ? -1 : (int)then_meddle(0);
}

int fdatasync(int fd) {
    return fsync(fd);
}

int rename(const char *from, const char *to) {
    return fails() ? -1 : (int)then_meddle(renameat(AT_FDCWD, from, AT_FDCWD, to));
}

int mkdir(const char *path, mode_t mode) {
    return fails() ? -1 : (int)then_meddle(mkdirat(AT_FDCWD, path, mode));
}

int linkat(int from_folder, const char *from, int to_folder, const char *to, int flags) {
    return fails() ? -1 : (int)then_meddle(syscall(SYS_linkat, from_folder, from, to_folder, to, flags));
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
