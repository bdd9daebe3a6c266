#include "oracle/machine.h"

#include "oracle/cgroup.h"

#include <sched.h>
#include <sys/statvfs.h>
#include <sys/vfs.h>

/* The number after `label` in a file; UINT64_MAX if there is none. */
static uint64_t read_number(const char *path, const char *label, uint64_t unit) {
    g_autofree char *text = NULL;
    const char *found = g_file_get_contents(path, &text, NULL, NULL) ? strstr(text, label) : NULL;
    uint64_t number = found ? g_ascii_strtoull(found + strlen(label), NULL, 10) : 0;
    return number ? number * unit : UINT64_MAX;
}

uint64_t gnaw_machine_memory(void) {
    uint64_t available = read_number("/proc/meminfo", "MemAvailable:", 1024);
    uint64_t allowed = gnaw_cgroup_limits("/").memory;
    return MIN(MIN(available, allowed), INT64_MAX) / 5 * 4;
}

guint gnaw_machine_cores(void) {
    cpu_set_t cpus;
    guint allowed = gnaw_cgroup_limits("/").cores;
    return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? MIN((guint)CPU_COUNT(&cpus), allowed) : 1;
}

bool gnaw_machine_is_remote(const char *path) {
    /* NFS, Lustre, GPFS, BeeGFS, Ceph, CIFS, SMB2, PanFS, Weka, AFS, 9P, and FUSE, which most others use. */
    static const uint32_t types[] = {0x6969,     0x0BD00BD0, 0x47504653, 0x19830326, 0x00C36400, 0xFF534D42,
                                     0xFE534D42, 0xAAD7AAEA, 0x18031977, 0x5346414F, 0x01021997, 0x65735546};
    struct statfs system;
    if (statfs(path, &system) != 0)
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++)
        if ((uint32_t)system.f_type == types[i])
            return true;
    return false;
}

uint64_t gnaw_machine_disk(const char *path) {
    struct statvfs disk;
    return statvfs(path, &disk) == 0 ? (uint64_t)disk.f_bavail * disk.f_frsize / 5 * 4 : INT64_MAX;
}

uint64_t gnaw_machine_memory_in_use(GPid root) {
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
            bytes += gnaw_machine_memory_in_use((GPid)child);
    }
    return bytes;
}
