/* Telling the kinds of INPUT apart. */
#include "base/file.h"
#include "cli/cli.h"
#include "graph/pt2.h"
#include "tensor/archive.h"

static GnawCase *open_folder(const char *path, GError **error) {
    /* An output folder stands for its reduced case, or for the captured one while there is no other. */
    static const char *const places[] = {"", "case", "original"};
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        g_autofree char *folder = g_build_filename(path, places[i], NULL);
        g_autofree char *file = g_build_filename(folder, "case.json", NULL);
        if (g_file_test(file, G_FILE_TEST_EXISTS))
            return gnaw_case_load(folder, error);
    }
    (void)gnaw_bad_input(error, "%s is a folder, but not a case: it has no case.json", path);
    return NULL;
}

static char *make_store(const char *scratch, GError **error) {
    g_autofree char *folder = g_build_filename(scratch, "input", NULL);
    return gnaw_file_make_folder(folder, error) ? g_canonicalize_filename(folder, NULL) : NULL;
}

static GnawCase *open_pt2(GBytes *bytes, const char *scratch, GError **error) {
    g_autofree char *store = scratch ? make_store(scratch, error) : NULL;
    return store || !scratch ? gnaw_pt2_parse(bytes, store, error) : NULL;
}

GnawCase *gnaw_cli_open_input(const char *path, const char *scratch, GError **error) {
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *name = g_path_get_basename(path);
    if (g_file_test(path, G_FILE_TEST_IS_DIR))
        return open_folder(path, error);
    if (g_str_equal(name, "case.json"))
        return gnaw_case_load(folder, error);
    g_autoptr(GBytes) bytes = gnaw_file_map(path, UINT64_MAX, error);
    if (!bytes)
        return NULL;
    GnawCase *kase = NULL;
    if (gnaw_archive_is_zip(bytes))
        kase = open_pt2(bytes, scratch, error);
    else if (g_bytes_get_size(bytes) == 0)
        (void)gnaw_bad_input(error, "it is empty");
    else
        (void)gnaw_bad_input(
            error, "it is not a case folder, a .pt2 from torch.export.save or a script that PyTorch dumped");
    if (!kase)
        g_prefix_error(error, "%s: ", path);
    return kase;
}
