#include "base/process_tree.h"

#include <unistd.h>

static void add_descendants(GArray *found, pid_t parent) {
    g_autofree char *tasks = g_strdup_printf("/proc/%d/task", parent);
    g_autoptr(GDir) threads = g_dir_open(tasks, 0, NULL);
    for (const char *thread; threads && (thread = g_dir_read_name(threads));) {
        g_autofree char *path = g_build_filename(tasks, thread, "children", NULL);
        g_autofree char *text = NULL;
        g_file_get_contents(path, &text, NULL, NULL);
        pid_t child;
        for (char *at = text; at && (child = (pid_t)g_ascii_strtoll(at, &at, 10)) > 0;) {
            if (getpgid(child) == getpgrp())
                g_array_append_val(found, child);
            add_descendants(found, child);
        }
    }
}

GArray *gnaw_process_tree_in_group(pid_t root) {
    GArray *found = g_array_new(FALSE, FALSE, sizeof(pid_t));
    add_descendants(found, root);
    return found;
}

bool gnaw_process_has_signal(pid_t pid, const char *set, int number) {
    g_autofree char *path = g_strdup_printf("/proc/%d/status", pid);
    g_autofree char *key = g_strdup_printf("\n%s:", set);
    g_autofree char *text = NULL;
    const char *line = g_file_get_contents(path, &text, NULL, NULL) ? strstr(text, key) : NULL;
    return line && g_ascii_strtoull(line + strlen(key), NULL, 16) >> (number - 1) & 1;
}
