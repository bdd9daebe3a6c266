#include "oracle/cgroup.h"

#include <math.h>

/* The number at `position` after `label` in a file; -1 if there is none, as for "max". */
static double read_number(const char *folder, const char *name, const char *label, int position) {
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_autofree char *text = NULL;
    const char *found = g_file_get_contents(path, &text, NULL, NULL) ? strstr(text, label) : NULL;
    g_auto(GStrv) words = g_strsplit(found ? found + strlen(label) : "", " ", 3);
    return position < (int)g_strv_length(words) && g_ascii_isdigit(*words[position])
               ? g_ascii_strtod(words[position], NULL)
               : -1;
}

static void limit_memory(GnawCgroupLimits *limits, const char *group, const char *limit, const char *usage,
                         const char *prefix) {
    g_autofree char *active = g_strconcat("\n", prefix, "active_file ", NULL);
    g_autofree char *inactive = g_strconcat("\n", prefix, "inactive_file ", NULL);
    double allowed = read_number(group, limit, "", 0), used = read_number(group, usage, "", 0);
    /* The kernel can reclaim the page cache, so that does not count as used. */
    used -= fmax(read_number(group, "memory.stat", active, 0), 0) +
            fmax(read_number(group, "memory.stat", inactive, 0), 0);
    if (allowed >= 0 && allowed < 0x1p62)
        limits->memory = MIN(limits->memory, (uint64_t)fmax(allowed - fmax(used, 0), 0));
}

static void limit_cores(GnawCgroupLimits *limits, double quota, double period) {
    if (quota > 0 && period > 0)
        limits->cores = MIN(limits->cores, (guint)fmin(ceil(quota / period), G_MAXINT));
}

static void read_group(GnawCgroupLimits *limits, const char *group) {
    limit_memory(limits, group, "memory.max", "memory.current", "");
    limit_memory(limits, group, "memory.high", "memory.current", "");
    limit_memory(limits, group, "memory.limit_in_bytes", "memory.usage_in_bytes", "total_");
    limit_cores(limits, read_number(group, "cpu.max", "", 0), read_number(group, "cpu.max", "", 1));
    limit_cores(limits, read_number(group, "cpu.cfs_quota_us", "", 0),
                read_number(group, "cpu.cfs_period_us", "", 0));
}

GnawCgroupLimits gnaw_cgroup_limits(const char *root) {
    GnawCgroupLimits limits = {UINT64_MAX, G_MAXUINT};
    g_autofree char *path = g_build_filename(root, "proc/self/cgroup", NULL);
    g_autofree char *text = NULL;
    g_auto(GStrv) lines = g_strsplit(g_file_get_contents(path, &text, NULL, NULL) ? text : "", "\n", -1);
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) fields = g_strsplit(*line, ":", 3); /* a number, the controllers, the group */
        for (char *end = g_strv_length(fields) == 3 ? strchr(fields[2], '\0') : NULL; end;
             end = strrchr(fields[2], '/')) {
            *end = '\0';
            g_autofree char *group = g_build_filename(root, "sys/fs/cgroup", fields[1], fields[2], NULL);
            read_group(&limits, group);
        }
    }
    return limits;
}
