/* Whatever happens to a run, its work is not lost. */
#include "faults.h"
#include "support.h"
#include "toy.h"

#include "base/file.h"
#include "session/output.h"
#include "session/session.h"

#include <ftw.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* The queries of all the runs on one folder, in memory that a killed process shares. */
static struct {
    guint count;
    char keys[1000][GNAW_HASH_SIZE];
} * asked;

static void note_query(const GnawQuery *query) {
    g_assert_cmpuint(asked->count, <, G_N_ELEMENTS(asked->keys));
    g_strlcpy(asked->keys[asked->count++], query->key, GNAW_HASH_SIZE);
}

typedef struct {
    GnawCase *input;
    Toy *toy;
    char *parent, *folder;
    GnawSessionOptions options;
} Job;

static void set_up(Job *job, gconstpointer n_ops) {
    guint count = GPOINTER_TO_UINT(n_ops);
    *job = (Job){.input = toy_case(1, count, false, test_folder()), .toy = toy_new()};
    job->parent = g_strdup(test_folder());
    job->folder = g_build_filename(job->parent, "out", NULL);
    toy_plant(job->toy, count * 2 / 3);
    job->toy->result = toy_result(job->input, job->toy->culprits->pdata[0]);
    job->toy->other_bug = "op0";
    job->toy->answering = note_query;
    job->options = (GnawSessionOptions){
        .oracle = &job->toy->base.oracle, .folder = job->folder, .input = job->input, .rtol = -1, .atol = -1};
    asked->count = 0;
}

static void tear_down(Job *job, G_GNUC_UNUSED gconstpointer n_ops) {
    gnaw_case_unref(job->input);
    toy_free(job->toy);
    g_free(job->parent);
    g_free(job->folder);
}

static void start_over(const Job *job) {
    gnaw_file_remove_tree(job->parent);
    g_assert_true(gnaw_file_make_folder(job->parent, NULL));
    asked->count = 0;
}

static bool exists(const Job *job, const char *name) {
    g_autofree char *path = g_build_filename(job->parent, name, NULL);
    return g_file_test(path, G_FILE_TEST_EXISTS);
}

static GnawCase *open_case(const Job *job, const char *name) {
    g_autofree char *path = g_build_filename(job->parent, name, NULL);
    g_autoptr(GError) error = NULL;
    GnawCase *kase = gnaw_case_load(path, &error);
    g_assert_no_error(error);
    return kase;
}

static json_t *read_result(const Job *job) {
    g_autofree char *path = g_build_filename(job->folder, "result.json", NULL);
    g_autoptr(GError) error = NULL;
    json_t *result = gnaw_json_read(path, &error);
    g_assert_no_error(error);
    return result;
}

static bool reduce(const Job *job, GError **error) {
    g_hash_table_remove_all(job->toy->answered);
    g_autoptr(json_t) result = gnaw_session_reduce(&job->options, error);
    g_assert_true(result || *error);
    return !*error;
}

static int refuse_leftover(const char *path, G_GNUC_UNUSED const struct stat *status, G_GNUC_UNUSED int type,
                           G_GNUC_UNUSED struct FTW *place) {
    if (strstr(path, ".partial-") || g_str_has_suffix(path, "/out/.gnaw-work"))
        g_error("%s is left", path);
    return 0;
}

static void expect_reduced(const Job *job) {
    g_autoptr(GnawCase) kase = open_case(job, "out/case");
    g_autoptr(GnawCase) other = open_case(job, "out/other/1");
    g_autoptr(json_t) result = read_result(job);
    toy_expect_minimal(job->toy, kase);
    g_assert_cmpstr(gnaw_json_get_string(result, "status"), ==, "reduced");
    g_assert_cmpint(gnaw_json_get_int(result, "ops_before"), ==, gnaw_graph_count_ops(job->input->graph));
    g_assert_true(exists(job, "out/repro.py"));
    nftw(job->folder, refuse_leftover, 8, FTW_PHYS);
}

static void finish(const Job *job) {
    g_autoptr(GError) error = NULL;
    reduce(job, &error);
    g_assert_no_error(error);
    expect_reduced(job);
}

static void expect_whole(const Job *job) {
    static const char *const cases[] = {"out/original", "out/case"};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        /* The first query finds the failure, and it is saved before the second. */
        g_autoptr(GnawCase) kase =
            asked->count > 1 || exists(job, cases[i]) ? open_case(job, cases[i]) : NULL;
        g_assert_true(!kase || toy_has_bug(job->toy, kase));
    }
    if (exists(job, "out/result.json"))
        json_decref(read_result(job));
}

/* Only the last query of a run that was cut short, whose verdict could not be written, may come again. */
static void expect_resumed(const Job *job) {
    guint before = asked->count;
    expect_whole(job);
    finish(job);
    g_assert_false(exists(job, "out.1"));
    for (guint i = 0; i + 1 < before; i++)
        g_assert_false(g_hash_table_contains(job->toy->answered, asked->keys[i]));
}

static guint count_writes(const Job *job) {
    faults_start(FAULT_ONCE, 0);
    finish(job);
    g_test_message("%u queries and %u writes", asked->count, faults_stop());
    return faults_stop();
}

static void fail_writes(const Job *job, Fault fault, guint step) {
    guint n_writes = count_writes(job), n_failed = 0;
    for (guint write = 1; write <= n_writes; write += step) {
        g_autoptr(GError) error = NULL;
        g_test_message("write %u", write);
        start_over(job);
        faults_start(fault, write);
        bool ended = reduce(job, &error);
        faults_stop();
        if (ended) {
            expect_reduced(job);
            continue;
        }
        n_failed++;
        g_assert_error(error, GNAW_ERROR, GNAW_ERROR_SYSTEM);
        g_assert_nonnull(strstr(error->message, job->folder));
        expect_resumed(job);
    }
    g_assert_cmpuint(n_failed, >, n_writes / step / 2);
}

static void test_a_write_fails(Job *job, G_GNUC_UNUSED gconstpointer n_ops) {
    fail_writes(job, FAULT_ONCE, 1);
}

static void test_the_disk_fills(Job *job, G_GNUC_UNUSED gconstpointer n_ops) {
    fail_writes(job, FAULT_DISK_FULL, 7);
}

static void kill_at(const Job *job, guint write) {
    g_test_message("write %u", write);
    pid_t child = fork();
    if (child == 0) {
        GError *error = NULL;
        faults_start(FAULT_KILL, write);
        reduce(job, &error);
        _exit(0);
    }
    int status;
    g_assert_cmpint(waitpid(child, &status, 0), ==, child);
    g_assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

static void test_killed(Job *job, G_GNUC_UNUSED gconstpointer n_ops) {
    g_autoptr(GRand) random = g_rand_new_with_seed(0);
    for (guint write = 1, n_writes = count_writes(job); write <= n_writes;
         write += g_rand_int_range(random, 1, 30)) {
        start_over(job);
        kill_at(job, write);
        expect_resumed(job);
    }
}

static void test_changed_options(Job *job, G_GNUC_UNUSED gconstpointer n_ops) {
    guint n_writes = count_writes(job), n_queries = asked->count;
    start_over(job);
    kill_at(job, n_writes / 2);
    job->options.rtol = 0.5;
    finish(job);
    g_assert_cmpuint(g_hash_table_size(job->toy->answered), ==, n_queries);
    g_autoptr(GnawCase) earlier = open_case(job, "out.1/case");
    g_assert_true(toy_has_bug(job->toy, earlier));
}

static void test_a_finished_run_is_kept(Job *job, G_GNUC_UNUSED gconstpointer n_ops) {
    for (int i = 0; i < 3; i++)
        finish(job);
    g_assert_true(exists(job, "out.1/repro.py") && exists(job, "out.2/repro.py"));
}

static void test_a_linked_folder(Job *job, G_GNUC_UNUSED gconstpointer n_ops) {
    g_assert_cmpint(symlink(test_folder(), job->folder), ==, 0);
    for (int i = 0; i < 3; i++)
        finish(job);
    g_assert_true(g_file_test(job->folder, G_FILE_TEST_IS_SYMLINK) && !exists(job, "out.1"));
    g_assert_true(exists(job, "out/earlier.1/repro.py") && exists(job, "out/earlier.2/journal.sqlite"));
    g_autoptr(GnawCase) earlier = open_case(job, "out/earlier.2/case");
    g_assert_true(toy_has_bug(job->toy, earlier));
    static const char *const inputs[] = {"out/earlier.1/original", "out/original"};
    for (size_t i = 0; i < G_N_ELEMENTS(inputs); i++) {
        g_autoptr(GnawCase) input = open_case(job, inputs[i]);
        job->options.input = input;
        finish(job);
    }
}

static void test_two_runs(Job *job, G_GNUC_UNUSED gconstpointer n_ops) {
    g_autoptr(GError) error = NULL;
    GnawOutput *first = gnaw_output_claim(job->folder, json_null(), &error);
    g_assert_false(reduce(job, &error));
    test_expect_bad_input(&error, "another gnaw is working in");
    g_assert_true(exists(job, "out/.gnaw-work"));
    gnaw_output_free(first);
    finish(job);
}

static void test_a_folder_of_the_users(Job *job, G_GNUC_UNUSED gconstpointer n_ops) {
    g_autofree char *path = g_build_filename(job->folder, "repro.py", NULL);
    g_autoptr(GError) error = NULL;
    g_assert_true(gnaw_file_make_folder(job->folder, NULL) && gnaw_file_write_text(path, "mine", NULL));
    g_assert_false(reduce(job, &error));
    test_expect_bad_input(&error, "holds files that are not gnaw's");
    g_assert_true(exists(job, "out/repro.py") && !exists(job, "out/journal.sqlite"));
}

static void test_files_beside_a_journal(Job *job, G_GNUC_UNUSED gconstpointer n_ops) {
    g_autofree char *path = g_build_filename(job->folder, "inputs", NULL);
    g_autoptr(GError) error = NULL;
    gnaw_output_free(gnaw_output_claim(job->folder, json_null(), &error));
    g_assert_true(gnaw_file_write_text(path, "mine", NULL));
    g_assert_false(reduce(job, &error));
    test_expect_bad_input(&error, "holds files that are not gnaw's");
    g_assert_true(exists(job, "out/inputs"));
}

static void test_code_in_the_output_folder(Job *job, G_GNUC_UNUSED gconstpointer n_ops) {
    g_autofree char *path = g_build_filename(job->folder, "repro.py", NULL);
    g_autoptr(GError) error = NULL;
    finish(job);
    job->options.imports = (char *[]){path, NULL};
    g_assert_false(reduce(job, &error));
    test_expect_bad_input(&error, "lies in the output folder");
    g_assert_false(exists(job, "out.1"));
}

static void test_a_path_that_is_not_text(Job *job, G_GNUC_UNUSED gconstpointer n_ops) {
    g_autofree char *folder = g_build_filename(job->parent, "caf\xe9", NULL);
    g_autoptr(GError) error = NULL;
    job->options.folder = folder;
    g_assert_false(reduce(job, &error));
    test_expect_bad_input(&error, "is not UTF-8");
}

static void test_changed_module(Job *job, G_GNUC_UNUSED gconstpointer n_ops) {
    g_autofree char *path = g_build_filename(test_folder(), "patch.py", NULL);
    job->options.imports = (char *[]){path, NULL};
    g_assert_true(gnaw_file_write_text(path, "one = 1", NULL));
    guint n_writes = count_writes(job);
    start_over(job);
    kill_at(job, n_writes / 2);
    g_assert_true(gnaw_file_write_text(path, "one = 2", NULL));
    finish(job);
    g_assert_true(exists(job, "out.1/case"));
}

static GnawErrorCode trouble;

static json_t *refuse_to_record(G_GNUC_UNUSED GnawOracle *oracle, G_GNUC_UNUSED const GnawCase *kase,
                                G_GNUC_UNUSED const json_t *wanted, GError **error) {
    g_set_error_literal(error, GNAW_ERROR, trouble, "not now");
    return NULL;
}

static void test_resumed_and_stopped_at_once(Job *job, gconstpointer n_ops) {
    static const GnawErrorCode troubles[] = {GNAW_ERROR_INTERRUPTED, GNAW_ERROR_INPUT};
    guint n_writes = count_writes(job);
    start_over(job);
    kill_at(job, n_writes * 3 / 4);
    g_autoptr(GnawCase) before = open_case(job, "out/case");
    g_assert_cmpuint(gnaw_graph_count_ops(before->graph), <, GPOINTER_TO_UINT(n_ops));
    job->toy->base.record = refuse_to_record;
    for (size_t i = 0; i < G_N_ELEMENTS(troubles); i++) {
        g_autoptr(GError) error = NULL;
        trouble = troubles[i];
        g_assert_false(reduce(job, &error));
        g_autoptr(GnawCase) after = open_case(job, "out/case");
        g_autofree char *old = gnaw_case_text(before), *text = gnaw_case_text(after);
        g_assert_cmpstr(old, ==, text);
    }
}

static void add(const char *name, guint n_ops, void (*test)(Job *job, gconstpointer n_ops)) {
    g_test_add(name, Job, GUINT_TO_POINTER(n_ops), set_up, test, tear_down);
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    /* Each of a thousand reports would run Graphviz and the C++ compiler. */
    g_setenv("PATH", "/nonexistent", TRUE);
    asked = mmap(NULL, sizeof *asked, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    add("/session/a-write-fails", 5, test_a_write_fails);
    add("/session/the-disk-fills", 5, test_the_disk_fills);
    add("/session/killed", 40, test_killed);
    add("/session/changed-options", 40, test_changed_options);
    add("/session/a-finished-run-is-kept", 5, test_a_finished_run_is_kept);
    add("/session/two-runs", 5, test_two_runs);
    add("/session/link", 5, test_a_linked_folder);
    add("/session/a-folder-of-the-users", 5, test_a_folder_of_the_users);
    add("/session/files-beside-a-journal", 5, test_files_beside_a_journal);
    add("/session/code-in-the-output-folder", 5, test_code_in_the_output_folder);
    add("/session/a-path-that-is-not-text", 5, test_a_path_that_is_not_text);
    add("/session/changed-module", 5, test_changed_module);
    add("/session/resumed-and-stopped-at-once", 40, test_resumed_and_stopped_at_once);
    return g_test_run();
}
