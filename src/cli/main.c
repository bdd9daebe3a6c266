#include "base/process.h"
#include "cli/cli.h"
#include "oracle/zygote.h"

#include <errno.h>
#include <locale.h>
#include <stdio.h>

static const GnawCommand *const commands[] = {
    &gnaw_command_run,   &gnaw_command_reduce, &gnaw_command_check,  &gnaw_command_triage,
    &gnaw_command_trace, &gnaw_command_diff,   &gnaw_command_export, &gnaw_command_show,
};

static void print_help(FILE *to) {
    fputs("Usage: gnaw COMMAND [options] ...\n\n"
          "Reduces a program that breaks under an ML compiler to a few ops on tiny tensors.\n\nCommands:\n",
          to);
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        fprintf(to, "  %-8s%s\n", commands[i]->name, commands[i]->summary);
    fputs("\nStart with:\n  gnaw run train.py --lr 0.1\n\n"
          "gnaw COMMAND --help lists a command's options; gnaw --version prints the version.\n",
          to);
}

/* A measure of how far a typo is from a name: the letters that only one of them has, ignoring order. */
static int count_stray_letters(const char *typed, const char *name) {
    int balance[256] = {0}, strays = 0;
    for (; *typed; typed++)
        balance[(unsigned char)g_ascii_tolower(*typed)]++;
    for (; *name; name++)
        balance[(unsigned char)*name]--;
    for (size_t letter = 0; letter < G_N_ELEMENTS(balance); letter++)
        strays += abs(balance[letter]);
    return strays;
}

static int refuse_command(const char *typed) {
    const char *nearest = NULL;
    int fewest = 3;
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        int strays = count_stray_letters(typed, commands[i]->name);
        if (strays < fewest) {
            fewest = strays;
            nearest = commands[i]->name;
        }
    }
    fprintf(stderr, "gnaw: there is no command '%s'; ", typed);
    if (g_str_has_suffix(typed, ".py"))
        fprintf(stderr, "did you mean 'gnaw run %s'?\n", typed);
    else if (typed[0] == '-')
        fputs("options go after the command, as in 'gnaw run --quiet train.py'\n", stderr);
    else if (nearest)
        fprintf(stderr, "did you mean '%s'?\n", nearest);
    else
        fputs("see gnaw --help\n", stderr);
    return GNAW_EXIT_BAD_INPUT;
}

static int run_command(const GnawCommand *command, char **argv) {
    g_autoptr(GError) error = NULL;
    gnaw_process_catch_interrupts();
    gnaw_zygote_find_shared();
    int status = command->run(argv, &error);
    if ((fflush(stdout) != 0 || ferror(stdout)) && errno != EPIPE && !error)
        (void)gnaw_cannot_do(&error, "write", "the output");
    if (!error && gnaw_process_go_on(&error))
        return status;
    fprintf(stderr, "gnaw: %s\n", error->message);
    if (g_error_matches(error, GNAW_ERROR, GNAW_ERROR_INTERRUPTED))
        return GNAW_EXIT_INTERRUPTED;
    return g_error_matches(error, GNAW_ERROR, GNAW_ERROR_INPUT) ? GNAW_EXIT_BAD_INPUT : GNAW_EXIT_CANNOT;
}

int main(int argc, char **argv) {
    setlocale(LC_CTYPE, "C.UTF-8");
    if (argc < 2) {
        print_help(stderr);
        return GNAW_EXIT_BAD_INPUT;
    }
    if (argc == 3 && g_str_equal(argv[1], "help")) {
        argv[1] = argv[2];
        argv[2] = "--help";
    }
    if (g_strv_contains((const char *[]){"--help", "-h", "help", NULL}, argv[1])) {
        print_help(stdout);
        return GNAW_EXIT_YES;
    }
    if (g_str_equal(argv[1], "--version")) {
        puts("gnaw " GNAW_VERSION);
        return GNAW_EXIT_YES;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        if (g_str_equal(argv[1], commands[i]->name))
            return run_command(commands[i], argv + 1);
    return refuse_command(argv[1]);
}
