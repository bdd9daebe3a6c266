#include "oracle/job_dir.h"

#include "base/file.h"

#include <signal.h>

static char *read_text(const char *folder, const char *name) {
    g_autofree char *path = g_build_filename(folder, name, NULL);
    char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) ? text : g_strdup("");
}

bool gnaw_job_is_under_test(const GnawJobState *state) {
    return gnaw_job_is_in(state, "compile") || gnaw_job_is_in(state, "run") ||
           gnaw_job_is_in(state, "unchecked") || gnaw_job_is_in(state, "call");
}

bool gnaw_job_is_in_check(const GnawJobState *state) {
    return gnaw_job_is_in(state, "eager") || gnaw_job_is_in(state, "judge") ||
           gnaw_job_is_in(state, "stopping") || gnaw_job_is_in(state, "lower") ||
           gnaw_job_is_in(state, "command");
}

/* Other threads may be waiting for one that compiles or is checked. */
static int rank_of(const GnawJobState *state) {
    if (gnaw_job_is_in(state, "compile") || gnaw_job_is_in(state, "run"))
        return 4;
    return gnaw_job_is_in_check(state)     ? 3
           : gnaw_job_is_under_test(state) ? 2
                                           : !gnaw_job_is_in(state, "idle");
}

GnawJobState gnaw_job_state(const char *job_dir) {
    GnawJobState chosen = {0};
    g_autofree char *path = g_build_filename(job_dir, "state", NULL);
    g_autofree char *text = NULL;
    gsize size = 0;
    g_file_get_contents(path, &text, &size, NULL);
    for (gsize at = 0; at + GNAW_STATE_LINE <= size; at += GNAW_STATE_LINE) {
        if (text[at] == ' ')
            continue;
        g_autofree char *line = g_strndup(text + at, GNAW_STATE_LINE);
        g_auto(GStrv) words = g_strsplit(line, " ", 3);
        if (g_strv_length(words) != 3)
            continue;
        GnawJobState state = {.graph = (int)g_ascii_strtoll(words[1], NULL, 10),
                              .since = g_ascii_strtod(words[2], NULL)};
        g_strlcpy(state.phase, words[0], sizeof state.phase);
        int lead = chosen.phase[0] ? rank_of(&state) - rank_of(&chosen) : 1;
        if (lead > 0 || (lead == 0 && state.since < chosen.since))
            chosen = state;
    }
    return chosen;
}

json_t *gnaw_job_read(const char *job_dir, const char *name) {
    g_autofree char *path = g_build_filename(job_dir, name, NULL);
    return gnaw_json_read(path, NULL);
}

static void die_after_pause(int number) {
    nanosleep(&(struct timespec){.tv_nsec = 100000000}, NULL);
    (void)signal(number, SIG_DFL);
    (void)raise(number);
}

void gnaw_delay_fatal_signals(void) {
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
    for (size_t i = 0; i < G_N_ELEMENTS(faults); i++) {
        struct sigaction old;
        if (sigaction(faults[i], NULL, &old) == 0 && old.sa_handler == SIG_DFL)
            sigaction(faults[i], &(struct sigaction){.sa_handler = die_after_pause}, NULL);
    }
}

/* The frames of the thread that got the signal, innermost first; of all, if that was not one of Python's. */
static json_t *read_stack(const char *job_dir) {
    g_autofree char *text = read_text(job_dir, "stack");
    const char *current = strstr(text, "Current thread");
    g_auto(GStrv) threads = g_strsplit(current ? current : text, "\n\n", current ? 2 : 1);
    g_autoptr(GRegex) line = g_regex_new("File \"(.*)\", line (\\d+) in", G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    json_t *frames = json_array();
    for (g_regex_match(line, threads[0] ? threads[0] : "", 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_auto(GStrv) parts = g_match_info_fetch_all(match);
        json_array_append_new(frames, json_pack("{sosI}", "file", gnaw_json_string(parts[1]), "line",
                                                (json_int_t)g_ascii_strtoll(parts[2], NULL, 10)));
    }
    return frames;
}

/* Inductor's wrapper has, before the buffers and the launch of each kernel, a comment that lists its ops. */
static void add_kernel_sources(json_t *names, const json_t *frame) {
    static const char marker[] = " Source Nodes: [";
    g_autofree char *text = read_text(gnaw_json_get_string(frame, "file"), NULL);
    const char *end = text;
    for (int64_t line = gnaw_json_get_int(frame, "line"); line > 0 && strchr(end, '\n'); line--)
        end = strchr(end, '\n') + 1;
    const char *comment = g_strrstr_len(text, end - text, marker);
    const char *this_line = end > text + 1 ? g_strrstr_len(text, end - text - 1, "\n") : NULL;
    if (this_line && g_strstr_len(this_line, end - this_line, "empty_strided") && strstr(end, marker))
        comment = strstr(end, marker);
    if (!comment)
        return;
    comment += strlen(marker);
    g_autofree char *list = g_strndup(comment, strcspn(comment, "]"));
    g_auto(GStrv) sources = g_strsplit(list, ", ", -1);
    for (char **source = sources; *source; source++)
        json_array_append_new(names, gnaw_json_string(*source));
}

static GnawVerdict *add_evidence(GnawVerdict *verdict, const char *job_dir, const json_t *frames,
                                 json_t *named) {
    if (!gnaw_verdict_is_failure(verdict))
        return verdict;
    g_autoptr(json_t) names = json_array();
    size_t index;
    json_t *item;
    json_array_foreach (frames, index, item)
        if (!json_array_size(names) &&
            g_regex_match_simple("/c[a-z0-9]{51}\\.py$", gnaw_json_get_string(item, "file"), 0, 0))
            add_kernel_sources(names, item);
    json_array_extend(names, named);
    g_autoptr(json_t) own_names = gnaw_job_read(job_dir, "names.json");
    g_autoptr(json_t) suspects = json_array();
    json_array_foreach (names, index, item)
        json_array_append(suspects, own_names ? json_object_get(own_names, json_string_value(item)) : item);
    g_autoptr(json_t) draws = gnaw_job_read(job_dir, "draws.json");
    verdict->suspects = gnaw_json_to_words(suspects);
    verdict->draws = json_is_true(draws);
    verdict->lowered = gnaw_job_read(job_dir, "lowered.json");
    return verdict;
}

GnawVerdict *gnaw_job_verdict(const char *job_dir, const json_t *finding, GError **error) {
    return add_evidence(gnaw_verdict_from_finding(finding, error), job_dir,
                        json_object_get(finding, "frames"), json_object_get(finding, "suspects"));
}

GnawVerdict *gnaw_job_crash(const char *job_dir, const char *how) {
    g_autoptr(json_t) frames = read_stack(job_dir);
    g_autofree char *message = g_strconcat("the process died with ", how, NULL);
    return add_evidence(gnaw_verdict_new(GNAW_CRASH, "fatal signal", message), job_dir, frames, NULL);
}

GnawVerdict *gnaw_job_hang(const char *job_dir, GPid pid, double limit) {
    GnawJobState state = gnaw_job_state(job_dir);
    g_autoptr(json_t) named = NULL;
    kill(pid, SIGRTMIN + 5);
    for (int waits = 0; waits < 30 && !(named = gnaw_job_read(job_dir, "suspects.json")); waits++)
        g_usleep(10000);
    g_autoptr(json_t) frames = read_stack(job_dir);
    bool compiling = gnaw_job_is_in(&state, "compile") || gnaw_job_is_in(&state, "call");
    g_autofree char *message =
        g_strdup_printf("still %s after %.0f s", compiling ? "compiling" : "running", limit);
    GnawVerdict *verdict = gnaw_verdict_new(GNAW_HANG, "does not end", message);
    verdict->early = compiling && gnaw_stack_is_early(frames);
    return add_evidence(verdict, job_dir, frames, named);
}
