/* What tells one run from another. */
#include "base/file.h"
#include "session/state.h"

/* A module is found only if it lies in the working directory. */
static void add_module(GPtrArray *files, const char *name) {
    g_autofree char *path = g_strdelimit(g_strndup(name, strcspn(name, ":")), ".", '/');
    g_ptr_array_add(files, g_str_has_suffix(name, ".py") ? g_strdup(name) : g_strconcat(path, ".py", NULL));
}

/* The first word of a command, and the scripts among the others, such as that of "test_x.py::test_y". */
static void add_scripts(GPtrArray *files, char **words) {
    for (char **word = words; word && *word; word++)
        if (word == words + 1 && g_str_equal(*words, "-m"))
            add_module(files, *word);
        else if (word == words || g_str_has_suffix(*word, ".sh"))
            g_ptr_array_add(files, g_strdup(*word));
        else if (strstr(*word, ".py"))
            g_ptr_array_add(files, g_strndup(*word, g_strrstr(*word, ".py") + strlen(".py") - *word));
}

/* The paths on the command line that may hold code. */
static GPtrArray *list_code(const GnawSessionOptions *options) {
    GPtrArray *files = g_ptr_array_new_with_free_func(g_free);
    g_auto(GStrv) test = NULL;
    add_scripts(files, options->program);
    if (options->test && g_shell_parse_argv(options->test, NULL, &test, NULL))
        add_scripts(files, test);
    for (char **module = options->imports; module && *module; module++)
        add_module(files, *module);
    if (options->backend && strchr(options->backend, ':'))
        add_module(files, options->backend);
    return files;
}

static json_t *hash_code(const GnawSessionOptions *options, GError **error) {
    g_autoptr(GPtrArray) files = list_code(options);
    g_autoptr(json_t) hashes = json_array();
    for (guint i = 0; i < files->len; i++) {
        if (!gnaw_output_verify_outside(options->folder, files->pdata[i], error))
            return NULL;
        g_autoptr(GBytes) bytes = gnaw_file_map(files->pdata[i], UINT64_MAX, NULL);
        char hash[GNAW_HASH_SIZE] = "";
        if (bytes && g_bytes_get_size(bytes))
            gnaw_store_hash(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), hash);
        json_array_append_new(hashes, json_string(hash));
    }
    return g_steal_pointer(&hashes);
}

json_t *gnaw_session_fingerprint(const GnawSession *session, GError **error) {
    const GnawSessionOptions *options = session->options;
    json_t *hashes = hash_code(options, error);
    char key[GNAW_HASH_SIZE] = "";
    if (!hashes)
        return NULL;
    /* Stored runs have the key of their input without its ranges, which follow at the end. */
    GnawCase input = options->input ? *options->input : (GnawCase){0};
    const GnawArg *ranges = g_steal_pointer(&input.ranges);
    if (options->input)
        gnaw_case_key(&input, key);
    char *texts[] = {(char *)(options->backend ? options->backend : ""),
                     (char *)(options->test ? options->test : ""),
                     (char *)(options->test_format ? options->test_format : ""),
                     (char *)(options->check_str ? options->check_str : ""),
                     key,
                     NULL};
    return json_pack("[oooofffbbO?o?I]", gnaw_json_words(options->program), hashes, gnaw_json_words(texts),
                     gnaw_json_words(options->imports), options->rtol, options->atol, options->timeout,
                     options->every_call, options->offload, session->versions,
                     ranges ? gnaw_arg_plain_json(ranges) : NULL, (json_int_t)options->call);
}
