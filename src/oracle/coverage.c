/* Adding up what the processes of the program have seen and checked. */
#include "oracle/program.h"

enum { CALLS, CHECKED_CALLS, GRAPHS, N_COUNTS };

static void add_counts(const char *job_dir, int64_t counts[N_COUNTS]) {
    g_autoptr(json_t) own = gnaw_job_read(job_dir, "counts");
    for (size_t i = 0; i < N_COUNTS; i++)
        counts[i] += gnaw_json_int_at(own, i);
}

int gnaw_program_count_graphs(const char *job_dir) {
    int64_t counts[N_COUNTS] = {0};
    add_counts(job_dir, counts);
    return (int)counts[GRAPHS];
}

GnawCheckStatus gnaw_program_graph_status(const char *job_dir, int number) {
    g_autofree char *name = g_strdup_printf("%d.status", number);
    g_autoptr(json_t) written = gnaw_job_read(job_dir, name);
    return (GnawCheckStatus)json_integer_value(written);
}

void gnaw_program_show_progress(GnawProgram *program) {
    double now = gnaw_now();
    if (now < MAX(program->next_progress, program->started + 10))
        return;
    int64_t counts[N_COUNTS] = {0};
    g_auto(GStrv) job_dirs = gnaw_program_list_job_dirs(program);
    for (char **job_dir = job_dirs; *job_dir; job_dir++)
        add_counts(*job_dir, counts);
    if (!counts[GRAPHS] || memcmp(counts, program->shown, sizeof counts) == 0)
        return;
    memcpy(program->shown, counts, sizeof counts);
    /* The program writes to the terminal too, so the lines grow rarer. */
    program->next_progress = now + CLAMP((now - program->started) / 2, 10, 600);
    g_autofree char *text = g_strdup_printf("so far %jd graph%s compiled, %jd of %jd whole calls checked",
                                            (intmax_t)counts[GRAPHS], counts[GRAPHS] == 1 ? "" : "s",
                                            (intmax_t)counts[CHECKED_CALLS], (intmax_t)counts[CALLS]);
    program->options->note(text);
}

/* Entries that differ only in their count become one, as those of several ranks do. */
static void merge(json_t *entries, const json_t *more) {
    size_t index, at;
    json_t *entry, *old;
    json_array_foreach (more, index, entry) {
        json_t *same = NULL;
        json_array_foreach (entries, at, old) {
            g_autoptr(json_t) twin =
                gnaw_json_with(entry, "count", json_incref(json_object_get(old, "count")));
            same = json_equal(twin, old) ? old : same;
        }
        if (same)
            json_object_set_new(
                same, "count",
                json_integer(gnaw_json_get_int(same, "count") + gnaw_json_get_int(entry, "count")));
        else
            json_array_append_new(entries, json_deep_copy(entry));
    }
}

void gnaw_program_skip(GnawProgram *program, const char *what, const char *reason) {
    g_autoptr(json_t) one =
        json_pack("[{sssosssi}]", "what", what, "reason", gnaw_json_string(reason), "where", "", "count", 1);
    merge(program->skipped, one);
}

void gnaw_program_count_coverage(const GnawProgram *program) {
    static const char *const lists[] = {"skipped", "uncompiled", "non_finite"};
    json_t *coverage = json_pack("{s[]s[]s[]}", lists[0], lists[1], lists[2]);
    int64_t counts[N_COUNTS] = {0}, n_checked = -(int64_t)program->n_postponed_in_vain;
    g_auto(GStrv) job_dirs = gnaw_program_list_job_dirs(program);
    for (char **job_dir = job_dirs; *job_dir; job_dir++) {
        g_autoptr(json_t) own = gnaw_job_read(*job_dir, "coverage.json");
        for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
            merge(json_object_get(coverage, lists[i]), json_object_get(own, lists[i]));
        add_counts(*job_dir, counts);
        for (int number = gnaw_program_count_graphs(*job_dir); number-- > 0;) {
            GnawCheckStatus status = gnaw_program_graph_status(*job_dir, number);
            n_checked += status == GNAW_CHECKED || (status == GNAW_POSTPONED && !program->is_over);
            counts[GRAPHS] -= status == GNAW_DROPPED;
        }
    }
    merge(json_object_get(coverage, "skipped"), program->skipped);
    json_decref(program->capture->coverage);
    program->capture->coverage =
        json_pack("{sIsIsIsI}", "calls_seen", (json_int_t)counts[CALLS], "calls_checked",
                  (json_int_t)counts[CHECKED_CALLS], "graphs_seen", (json_int_t)counts[GRAPHS],
                  "graphs_checked", (json_int_t)MAX(n_checked, 0));
    json_object_update_new(program->capture->coverage, coverage);
}
