/* Progress: one line that is updated in place on a terminal, and ordinary lines elsewhere. */
#include "cli/reducing.h"

#include <stdio.h>
#include <unistd.h>

static GnawProgress shown;
static bool is_live;

void gnaw_cli_show_progress(const GnawProgress *progress) {
    /* No live line while the user's program runs, since that writes to the terminal too. */
    bool live = progress->ops && isatty(STDERR_FILENO) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
    bool moved = g_strcmp0(progress->phase, shown.phase) != 0 || progress->ops != shown.ops;
    if (!moved && (!progress->ops || progress->seconds - shown.seconds < (live ? 0.2 : 60)))
        return;
    shown = *progress;
    is_live = live;
    if (!progress->ops)
        fprintf(stderr, "gnaw: %s\n", progress->phase);
    else
        fprintf(stderr, "%sgnaw: %s: %u %s%s left, %u queries, %.0f s%s", live ? "\r" : "", progress->phase,
                progress->ops, progress->is_source ? "line" : "op", progress->ops == 1 ? "" : "s",
                progress->queries, progress->seconds, live ? "\033[K" : "\n");
}

void gnaw_cli_hide_progress(void) {
    if (is_live)
        fputs("\r\033[K", stderr);
    is_live = false;
}
