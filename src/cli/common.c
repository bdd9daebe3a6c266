#include "base/file.h"
#include "cli/cli.h"

#include <stdio.h>

GnawCommonOptions gnaw_cli;

static const GOptionEntry common_entries[] = {
    {"python", 0, 0, G_OPTION_ARG_FILENAME, &gnaw_cli.python, "Use this Python, not the one beside gnaw",
     "PATH"},
    {"quiet", 'q', 0, G_OPTION_ARG_NONE, &gnaw_cli.quiet, "Print no progress", NULL},
    {"json", 0, 0, G_OPTION_ARG_NONE, &gnaw_cli.json, "Print the result as JSON", NULL},
    G_OPTION_ENTRY_NULL,
};

static bool takes_value(const GOptionEntry *entries, const char *word) {
    for (; entries && entries->long_name; entries++)
        if (word[1] == '-' ? g_str_equal(word + 2, entries->long_name)
                           : word[1] == entries->short_name && !word[2])
            return entries->arg != G_OPTION_ARG_NONE;
    return false;
}

/* The index of the first word that belongs to the user's program. */
static guint find_program(const GOptionEntry *entries, char **argv) {
    guint i = 1;
    while (argv[i] && argv[i][0] == '-' && argv[i][1] && !g_str_equal(argv[i], "-m")) {
        if (g_str_equal(argv[i], "--"))
            return i + 1;
        i += argv[i + 1] && (takes_value(entries, argv[i]) || takes_value(common_entries, argv[i])) ? 2 : 1;
    }
    return i;
}

/* Copies the arguments, splitting "-j4" into "-j" and "4", since GLib does not accept the joined form. */
static GStrv copy_words(char **argv, guint count) {
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    for (guint i = 0; i < count; i++)
        if (g_str_has_prefix(argv[i], "-j") && g_ascii_isdigit(argv[i][2]))
            g_strv_builder_add_many(words, "-j", argv[i] + 2, NULL);
        else
            g_strv_builder_add(words, argv[i]);
    return g_strv_builder_end(words);
}

static bool verify_program(char **program, GError **error) {
    return (program[0] && (!g_str_equal(program[0], "-m") || program[1])) ||
           gnaw_bad_input(error, "name a script, a command, or a module after -m");
}

GStrv gnaw_cli_parse(const GnawCommand *command, const GOptionEntry *entries, char **argv, int n_operands,
                     GError **error) {
    g_autofree char *name = g_strconcat("gnaw ", command->name, NULL);
    g_autofree char *examples = g_strconcat("Examples:\n", command->examples, NULL);
    g_autoptr(GOptionContext) context = g_option_context_new(command->operands);
    g_set_prgname(name);
    g_option_context_set_summary(context, command->summary);
    g_option_context_set_description(context, examples);
    if (entries)
        g_option_context_add_main_entries(context, entries, NULL);
    g_option_context_add_main_entries(context, common_entries, NULL);

    guint own = n_operands == GNAW_PROGRAM ? find_program(entries, argv) : g_strv_length(argv);
    g_auto(GStrv) words = copy_words(argv, own);
    g_autoptr(GError) cause = NULL;
    if (!g_option_context_parse_strv(context, &words, &cause)) {
        (void)gnaw_bad_input(error, "%s; see %s --help", cause->message, name);
        return NULL;
    }
    if (n_operands == GNAW_PROGRAM)
        return verify_program(argv + own, error) ? g_strdupv(argv + own) : NULL;
    char **operands = words + 1 + (g_strcmp0(words[1], "--") == 0);
    if (n_operands == GNAW_ONE_OR_MORE ? !*operands : g_strv_length(operands) != (guint)n_operands) {
        (void)gnaw_bad_input(error, "usage: %s [options] %s", name, command->operands);
        return NULL;
    }
    return g_strdupv(operands);
}

void gnaw_cli_note(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *note = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (!gnaw_cli.quiet)
        fprintf(stderr, "gnaw: %s\n", note);
}

void gnaw_cli_print_json(const json_t *json) {
    json_dumpf(json, stdout, JSON_INDENT(2));
    putchar('\n');
}

GnawScratch *gnaw_cli_scratch_new(GError **error) {
    return g_dir_make_tmp("gnaw-XXXXXX", error);
}

void gnaw_cli_scratch_free(GnawScratch *scratch) {
    gnaw_file_remove_tree(scratch);
    g_free(scratch);
}
