/* gnaw removes or replaces only files that it wrote and that are unchanged since, and keeps secrets. */
#include "faults.h"
#include "support.h"
#include "toy.h"

#include "base/file.h"
#include "report/report.h"
#include "session/output.h"
#include "session/session.h"

#include <fcntl.h>
#include <ftw.h>
#include <sys/stat.h>
#include <unistd.h>

#define MARK "the user's number "
#define TENSOR "0123456789abcdef0123456789abcdef"

/* The user, or their program, who writes in a folder while gnaw does. */
static struct {
    GRand *random;
    const char *folder;
    int one_time_in;
    guint n_marks;
    GPtrArray *paths;
} user;

static int list_path(const char *path, G_GNUC_UNUSED const struct stat *status, G_GNUC_UNUSED int type,
                     struct FTW *place) {
    static const char *const internal[] = {
        ".gnaw-work", ".gnaw-lock", GNAW_LEDGER_FILE, "journal.sqlite", "journal.sqlite-journal", NULL};
    if (g_strv_contains(internal, path + place->base))
        return FTW_SKIP_SUBTREE;
    g_ptr_array_add(user.paths, g_strdup(path));
    return FTW_CONTINUE;
}

static int by_path(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static GPtrArray *list_paths(const char *folder) {
    user.paths = g_ptr_array_new_with_free_func(g_free);
    nftw(folder, list_path, 8, FTW_PHYS | FTW_ACTIONRETVAL);
    g_ptr_array_sort(user.paths, by_path);
    return g_steal_pointer(&user.paths);
}

static void leave_mark(const char *path) {
    g_autofree char *mark = g_strdup_printf(MARK "%u.", user.n_marks);
    struct stat status;
    /* Tensors are hard links to those that the search is using. */
    if (stat(path, &status) != 0 || status.st_nlink == 1)
        user.n_marks += gnaw_file_append(path, mark, false, NULL);
}

/* Edits a file, or puts a file or a folder into a folder, under a name that gnaw may want. */
static void meddle(void) {
    static const char *const names[] = {
        "repro.py", "result.json", "issue.md",     "report.html",      "inputs",
        "case",     "case.json",   "tensors",      "original",         "other",
        "1",        "kept.1",      "notes.txt",    "a.partial-abcdef", TENSOR,
        "data",     "w",           "forward.mlir", "forward.bytecode"};
    g_autoptr(GPtrArray) paths =
        g_rand_int_range(user.random, 0, user.one_time_in) ? NULL : list_paths(user.folder);
    if (!paths || paths->len == 0)
        return;
    const char *path = g_rand_int_range(user.random, 0, 4)
                           ? paths->pdata[g_rand_int_range(user.random, 0, (int)paths->len)]
                           : user.folder;
    g_autofree char *inner =
        g_build_filename(path, names[g_rand_int_range(user.random, 0, G_N_ELEMENTS(names))], NULL);
    if (!g_file_test(path, G_FILE_TEST_IS_DIR))
        leave_mark(path);
    else if (g_rand_int_range(user.random, 0, 3))
        leave_mark(inner);
    else
        mkdir(inner, 0777);
}

static void start_meddling(const char *folder, guint32 seed, int one_time_in) {
    g_test_message("seed %u", seed);
    g_clear_pointer(&user.random, g_rand_free);
    user.random = g_rand_new_with_seed(seed);
    user.folder = folder;
    user.one_time_in = one_time_in;
    user.n_marks = 0;
}

static GString *read_all(const char *folder) {
    g_autoptr(GPtrArray) paths = list_paths(folder);
    GString *all = g_string_new(NULL);
    for (guint i = 0; i < paths->len; i++) {
        g_autofree char *text = NULL;
        gsize size;
        if (g_file_get_contents(paths->pdata[i], &text, &size, NULL))
            g_string_append_len(all, text, (gssize)size);
    }
    return all;
}

static void expect_all_marks(const char *folder) {
    g_autoptr(GString) all = read_all(folder);
    for (guint i = 0; i < user.n_marks; i++) {
        g_autofree char *mark = g_strdup_printf(MARK "%u.", i);
        if (!memmem(all->str, all->len, mark, strlen(mark)))
            g_error("%s is lost", mark);
    }
}

static char *read_file(const char *folder, const char *name) {
    g_autofree char *path = g_build_filename(folder, name, NULL);
    char *text = NULL;
    g_file_get_contents(path, &text, NULL, NULL);
    return text;
}

static void expect_text(const char *folder, const char *name, const char *expected) {
    g_autofree char *text = read_file(folder, name);
    g_assert_cmpstr(text, ==, expected);
}

static void write_file(const char *folder, const char *name, const char *text) {
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_autofree char *parent = g_path_get_dirname(path);
    g_assert_true(gnaw_file_make_folder(parent, NULL) && gnaw_file_write_text(path, text, NULL));
}

static guint queries_left;

static void note_query(G_GNUC_UNUSED const GnawQuery *query) {
    if (queries_left && --queries_left == 0)
        faults_start(FAULT_ONCE, 1);
}

/* With `n_queries`, a failed write cuts the run short after that many. */
static json_t *reduce(const char *folder, guint n_queries, bool needs_values, const char *test) {
    g_autoptr(GnawCase) input = toy_case(1, 8, false, test_folder());
    g_autoptr(Toy) toy = toy_new();
    toy_plant(toy, 5);
    toy->result = needs_values ? toy_result(input, toy->culprits->pdata[0]) : 0;
    toy->other_bug = "op0";
    toy->answering = note_query;
    queries_left = n_queries;
    GnawSessionOptions options = {
        .oracle = &toy->base.oracle, .folder = folder, .input = input, .test = test, .rtol = -1, .atol = -1};
    g_autoptr(GError) error = NULL;
    json_t *result = gnaw_session_reduce(&options, &error);
    faults_stop();
    /* The folder may be refused, if the user has put files there before gnaw had a result. */
    g_assert_true(result || n_queries || strstr(error->message, "not gnaw's"));
    return result;
}

static void nothing_is_lost_from_the_output_folder(void) {
    guint n_marks = 0, n_results = 0;
    for (guint32 seed = 0; seed < 24; seed++) {
        const char *parent = test_folder();
        g_autofree char *folder = g_build_filename(parent, "out", NULL);
        start_meddling(folder, seed, seed % 2 ? 10 : 40);
        /* A run that is cut short, the one that resumes it, and one that starts afresh. */
        for (int run = 0; run < 3; run++) {
            faults_meddle(meddle);
            g_autoptr(json_t) result = reduce(folder, run ? 0 : 1 + seed % 5, true, NULL);
            n_results += result != NULL;
            expect_all_marks(parent);
        }
        n_marks += user.n_marks;
    }
    g_assert_cmpuint(n_marks, >, 200);
    g_assert_cmpuint(n_results, >, 24);
}

static bool export(const char *folder, const char *weight, const char *text, GError **error) {
    const char *staged = test_folder();
    write_file(staged, weight, text);
    write_file(staged, "functions/forward.mlir", text);
    write_file(staged, "functions/forward.meta", text);
    return gnaw_export_publish(staged, folder, error);
}

static void nothing_is_lost_from_an_export(void) {
    guint n_marks = 0, n_done = 0;
    for (guint32 seed = 0; seed < 40; seed++) {
        start_meddling(test_folder(), seed, 15);
        faults_meddle(meddle);
        for (int turn = 0; turn < 4; turn++)
            n_done += export(user.folder, turn % 2 ? "data/w" : "inputs/1", turn < 2 ? "old" : "new", NULL);
        faults_stop();
        expect_all_marks(user.folder);
        n_marks += user.n_marks;
    }
    g_assert_cmpuint(n_marks, >, 100);
    g_assert_cmpuint(n_done, >, 40);
}

static void an_export_replaces_only_its_own_files(void) {
    const char *folder = test_folder();
    GError *error = NULL;
    g_assert_true(export(folder, "data/old", "1", NULL));
    write_file(folder, "data/model.pt2", "mine");
    g_assert_true(export(folder, "data/new", "2", NULL));
    expect_text(folder, "data/old", NULL);
    expect_text(folder, "data/model.pt2", "mine");
    write_file(folder, "functions/forward.mlir", "edited");
    g_assert_false(export(folder, "data/new", "3", &error));
    test_expect_bad_input(&error, "functions/forward.mlir is in the way");
    expect_text(folder, "data/new", "2");
    expect_text(folder, "functions/forward.meta", "2");
}

static void an_export_of_an_earlier_release_is_moved_aside(void) {
    const char *folder = test_folder();
    write_file(folder, "functions/forward.meta", "1");
    g_assert_true(export(folder, "data/w", "2", NULL));
    expect_text(folder, "functions/forward.meta", "2");
    expect_text(folder, "kept.1/functions/forward.meta", "1");
}

static void an_edited_case_is_kept_with_its_tensors(void) {
    const char *folder = test_folder();
    g_assert_null(reduce(folder, 3, true, NULL));
    g_autofree char *old = read_file(folder, "case/case.json"), *edited = g_strconcat(old, "\n", NULL);
    write_file(folder, "case/case.json", edited);
    write_file(folder, "repro.py", "edited");
    write_file(folder, "inputs/batch", "mine");
    g_autoptr(json_t) result = reduce(folder, 0, true, NULL);
    g_assert_cmpint(gnaw_json_get_int(result, "ops_after"), ==, 1);
    expect_text(folder, "kept.1/repro.py", "edited");
    expect_text(folder, "kept.1/case/case.json", edited);
    expect_text(folder, "inputs/batch", "mine");
    g_autofree char *path = g_build_filename(folder, "kept.1/case", NULL);
    g_autoptr(GnawCase) kase = gnaw_case_load(path, NULL);
    g_assert_nonnull(kase);
}

static void the_result_says_whose_values_the_repro_holds(void) {
    for (int needs_values = false; needs_values <= true; needs_values++) {
        g_autoptr(json_t) result = reduce(test_folder(), 0, needs_values, NULL);
        g_assert_true(json_equal(json_object_get(result, "holds_user_values"), json_boolean(needs_values)));
    }
}

static void the_command_is_only_in_a_private_file(void) {
    static const char *const private[] = {".gnaw-test", "journal.sqlite"};
    const char *folder = test_folder(), *command = "./check --key s3cret";
    json_decref(reduce(folder, 0, false, command));
    expect_text(folder, ".gnaw-test", command);
    for (size_t i = 0; i < G_N_ELEMENTS(private); i++) {
        g_autofree char *path = g_build_filename(folder, private[i], NULL);
        g_autoptr(GBytes) bytes = gnaw_file_map(path, UINT64_MAX, NULL);
        struct stat status;
        g_assert_cmpint(stat(path, &status), ==, 0);
        g_assert_cmpint(status.st_mode & 0777, ==, 0600);
        g_assert_true(i == 0 || !memmem(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), "s3cret", 6));
        unlink(path);
    }
    g_autoptr(GString) all = read_all(folder);
    g_assert_null(memmem(all->str, all->len, "s3cret", 6));
}

static void messages_do_not_repeat_secrets(void) {
    g_setenv("HF_TOKEN", "hf_abcdefgh", TRUE);
    g_setenv("TOKENIZERS_PARALLELISM", "disabled", TRUE);
    g_autoptr(json_t) result = test_json(
        "{'others': [{'message': 'hf_abcdefgh hunter22 swordfish 9f8e7d6c5b4a39281706 disabled check.sh'}]}");
    g_autoptr(json_t) expected =
        test_json("{'others': [{'message': '<hidden> <hidden> <hidden> <hidden> disabled check.sh'}]}");
    gnaw_report_hide_secrets(result,
                             "API_KEY=hunter22 check.sh https://me:swordfish@host 9f8e7d6c5b4a39281706");
    g_assert_true(json_equal(result, expected));
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    /* Each report would run Graphviz and the C++ compiler. */
    g_setenv("PATH", "/nonexistent", TRUE);
    g_test_add_func("/guest/output-folder", nothing_is_lost_from_the_output_folder);
    g_test_add_func("/guest/export", nothing_is_lost_from_an_export);
    g_test_add_func("/guest/export-over-another", an_export_replaces_only_its_own_files);
    g_test_add_func("/guest/export-over-an-old-one", an_export_of_an_earlier_release_is_moved_aside);
    g_test_add_func("/guest/edited-case", an_edited_case_is_kept_with_its_tensors);
    g_test_add_func("/guest/user-values", the_result_says_whose_values_the_repro_holds);
    g_test_add_func("/guest/command", the_command_is_only_in_a_private_file);
    g_test_add_func("/guest/messages", messages_do_not_repeat_secrets);
    return g_test_run();
}
