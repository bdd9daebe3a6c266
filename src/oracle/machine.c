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

uint64_t gnaw_machine_weigh(GPid root) {
    g_autofree char *rollup_path = g_strdup_printf("/proc/%d/smaps_rollup", root);
    uint64_t own = read_number(rollup_path, "Pss_Anon:", 1024), bytes = own == UINT64_MAX ? 0 : own;

    g_autofree char *tasks_path = g_strdup_printf("/proc/%d/task", root);
    g_autoptr(GDir) tasks = g_dir_open(tasks_path, 0, NULL);
    for (const char *task; tasks && (task = g_dir_read_name(tasks));) {
        g_autofree char *path = g_build_filename(tasks_path, task, "children", NULL);
        g_autofree char *children = NULL;
        if (!g_file_get_contents(path, &children, NULL, NULL))
            continue;
        char *next = children;
        for (long child; (child = strtol(next, &next, 10)) > 0;)
            bytes += gnaw_machine_weigh((GPid)child);
    }
    return bytes;
}
