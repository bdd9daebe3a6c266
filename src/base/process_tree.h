/* What /proc tells of other processes. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

/* An array of pid_t: the descendants of `root` that are in gnaw's own process group, which Ctrl-C reaches. */
GArray *gnaw_process_tree_in_group(pid_t root);

/* Whether a set of signals in its status, such as "SigIgn", holds this one. */
bool gnaw_process_has_signal(pid_t pid, const char *set, int number);
