#include "oracle/machine.h"

#include <sys/statvfs.h>

/* The number after `label` in a file; UINT64_MAX if there is none. */
static uint64_t read_number(const char *path, const char *label, uint64_t unit) {
    g_autofree char *text = NULL;
    const char *found = g_file_get_contents(path, &text, NULL, NULL) ? strstr(text, label) : NULL;
    uint64_t number = found ? g_ascii_strtoull(found + strlen(label), NULL, 10) : 0;
    return number ? number * unit : UINT64_MAX;
}

uint64_t gnaw_machine_memory(void) {
    uint64_t available = read_number("/proc/meminfo", "MemAvailable:", 1024);
    uint64_t allowed = read_number("/sys/fs/cgroup/memory.max", "", 1);
    return MIN(MIN(available, allowed), INT64_MAX) / 5 * 4;
}

uint64_t gnaw_machine_disk(const char *path) {
    struct statvfs disk;
    return statvfs(path, &disk) == 0 ? (uint64_t)disk.f_bavail * disk.f_frsize / 5 * 4 : INT64_MAX;
}
