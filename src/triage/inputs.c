#include "triage/inputs.h"

#include "base/file.h"
#include "base/process.h"
#include "pt2/pt2.h"

enum { MOST_INPUTS = 1000000, DEEPEST = 64 };

typedef struct {
    GPtrArray *inputs;
    GHashTable *paths;
} Listing;

static void free_input(gpointer data) {
    GnawInput *input = data;
    g_free(input->name);
    g_free(input->path);
    g_free(input);
}

/* The path of the first of these files that the folder has, or NULL. */
static char *find_file(const char *folder, const char *const *names) {
    for (; *names; names++) {
        g_autofree char *path = g_build_filename(folder, *names, NULL);
        if (g_file_test(path, G_FILE_TEST_EXISTS))
            return g_steal_pointer(&path);
    }
    return NULL;
}

static char *find_case_file(const char *folder) {
    return find_file(folder, (const char *[]){"case.json", "case/case.json", "original/case.json",
                                              "functions/forward.bytecode", NULL});
}

static bool has_suffix(const char *path, const char *suffixes) {
    g_autofree char *pattern = g_strdup_printf("\\.(%s)$", suffixes);
    return g_regex_match_simple(pattern, path, G_REGEX_RAW | G_REGEX_CASELESS, 0);
}

static bool holds(GBytes *bytes, const char *text) {
    return memmem(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), text, strlen(text));
}

static guint count_gpus(const char *file, GBytes *bytes) {
    if (has_suffix(file, "py|sh"))
        return holds(bytes, "cuda") || holds(bytes, "accelerator");
    g_autofree char *folder = g_path_get_dirname(file);
    g_autoptr(GnawCase) kase = !holds(bytes, "cuda")        ? NULL
                               : gnaw_pt2_recognises(bytes) ? gnaw_pt2_parse(bytes, NULL, NULL)
                                                            : gnaw_case_load(folder, NULL);
    return kase && gnaw_case_gpus(kase) ? g_bit_storage(gnaw_case_gpus(kase)) : 0;
}

/* `file` is what tells whether it has changed. */
static bool add_input(Listing *listing, const char *name, const char *file, GError **error) {
    g_autofree char *path = g_canonicalize_filename(name, NULL);
    if (!g_hash_table_add(listing->paths, g_strdup(path)))
        return true;
    if (listing->inputs->len == MOST_INPUTS)
        return gnaw_bad_input(error, "there are more inputs than the limit of %d", MOST_INPUTS);
    GnawInput input = {g_strdup(name), g_steal_pointer(&path), .is_program = has_suffix(file, "py|sh")};
    g_autoptr(GBytes) bytes = gnaw_file_map(file, UINT64_MAX, NULL);
    if (bytes && g_bytes_get_size(bytes)) {
        gnaw_store_hash(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), input.hash);
        input.is_program = input.is_program && !holds(bytes, "from torch._dynamo.repro.");
        input.n_gpus = count_gpus(file, bytes);
    }
    g_ptr_array_add(listing->inputs, g_memdup2(&input, sizeof input));
    return gnaw_process_go_on(error);
}

/* PyTorch's minifier keeps its tensors and its earlier steps in checkpoints/. */
static bool is_passed_over(const char *folder, const char *name) {
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_autofree char *mark = g_str_equal(name, "checkpoints")
                                ? find_file(folder, (const char *[]){"minifier_launcher.py", NULL})
                                : find_file(path, (const char *[]){GNAW_TRIAGE_JOURNAL, "pyvenv.cfg", NULL});
    return mark || name[0] == '.' || g_str_has_prefix(name, "__");
}

static int compare_names(gconstpointer a, gconstpointer b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static bool add_path(Listing *listing, const char *path, guint depth, GError **error) {
    if (!g_file_test(path, G_FILE_TEST_IS_DIR))
        return (depth && !has_suffix(path, "py|pt2|mlir|mlirbc|hlo")) ||
               add_input(listing, path, path, error);
    g_autofree char *file = find_case_file(path);
    if (depth && !file && g_file_test(path, G_FILE_TEST_IS_SYMLINK))
        return true;
    g_autoptr(GDir) folder = file ? NULL : g_dir_open(path, 0, NULL);
    if (!folder)
        return add_input(listing, path, file ? file : path, error);
    if (depth == DEEPEST)
        return gnaw_bad_input(error, "%s is nested deeper than the limit of %d folders", path, DEEPEST);
    g_autoptr(GPtrArray) entries = g_ptr_array_new_with_free_func(g_free);
    for (const char *name; (name = g_dir_read_name(folder));)
        if (!is_passed_over(path, name))
            g_ptr_array_add(entries, g_build_filename(path, name, NULL));
    g_ptr_array_sort(entries, compare_names);
    for (guint i = 0; i < entries->len; i++)
        if (!add_path(listing, entries->pdata[i], depth + 1, error))
            return false;
    return true;
}

GPtrArray *gnaw_triage_list_inputs(char **paths, GError **error) {
    g_autoptr(GPtrArray) inputs = g_ptr_array_new_with_free_func(free_input);
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (char **path = paths; *path; path++)
        if (!add_path(&(Listing){inputs, seen}, *path, 0, error))
            return NULL;
    if (inputs->len)
        return g_steal_pointer(&inputs);
    (void)gnaw_bad_input(error, "%s holds no program, case, .pt2 or module", paths[0]);
    return NULL;
}
