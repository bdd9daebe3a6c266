#include "oracle/launch.h"

#include "base/file.h"

bool gnaw_launch_names_python(char **words) {
    return g_regex_match_simple("(^|/)python[0-9.]*t?$", words[0], G_REGEX_RAW, 0) &&
           !g_file_test(words[0], G_FILE_TEST_IS_DIR);
}

static void add_for_file(GStrvBuilder *command, const GnawPython *python, const char *path) {
    g_autoptr(GBytes) bytes = gnaw_file_map(path, UINT64_MAX, NULL);
    size_t size = 0;
    const char *data = bytes ? g_bytes_get_data(bytes, &size) : NULL;
    g_autofree char *line = g_strndup(size ? data : "", MIN(size, 256));
    line[strcspn(line, "\r\n")] = '\0';
    g_autofree char *name = g_ascii_strdown(path, -1);
    bool has_own = !g_str_has_suffix(name, ".py") && g_str_has_prefix(line, "#!") && !strstr(line, "python");
    g_auto(GStrv) interpreter = NULL;
    if (has_own && g_shell_parse_argv(line + 2, NULL, &interpreter, NULL))
        g_strv_builder_addv(command, (const char **)interpreter);
    else if (g_str_has_suffix(name, ".sh"))
        g_strv_builder_add(command, "bash");
    else if (!g_str_has_prefix(line, "\177ELF"))
        g_strv_builder_add(command, python->executable);
    g_autofree char *here = g_strconcat("./", path, NULL);
    g_strv_builder_add(command, g_str_has_prefix(line, "\177ELF") && !strchr(path, '/') ? here : path);
}

/* Where gnaw's environment has not been activated, its launchers are still beside its Python. */
static char *find_launcher(const GnawPython *python, const char *name) {
    g_autofree char *folder = g_path_get_dirname(python->executable);
    g_autofree char *beside = g_build_filename(folder, name, NULL);
    char *found = g_find_program_in_path(name);
    return found || strchr(name, '/') ? found : g_find_program_in_path(beside);
}

static bool is_python_package(const char *path) {
    g_autofree char *entry = g_build_filename(path, "__main__.py", NULL);
    return g_file_test(entry, G_FILE_TEST_EXISTS);
}

GStrv gnaw_launch_command(const GnawPython *python, char **words, GError **error) {
    g_autoptr(GStrvBuilder) command = g_strv_builder_new();
    bool is_folder = g_file_test(words[0], G_FILE_TEST_IS_DIR);
    g_autofree char *launcher = find_launcher(python, words[0]);
    if (words[0][0] == '-' || (is_folder && (!launcher || is_python_package(words[0])))) {
        g_strv_builder_add_many(command, python->executable, words[0], NULL);
    } else if (!is_folder && g_file_test(words[0], G_FILE_TEST_EXISTS)) {
        add_for_file(command, python, words[0]);
    } else if (launcher) {
        g_strv_builder_add(command, launcher);
    } else {
        (void)gnaw_bad_input(error, "cannot read %s: No such file or directory%s", words[0],
                             strpbrk(words[0], "./") ? "" : ", and no such command is on PATH");
        return NULL;
    }
    g_strv_builder_addv(command, (const char **)words + 1);
    return g_strv_builder_end(command);
}
