/* The options of run, reduce, check and triage. */
#include "base/text.h"
#include "cli/reducing.h"
#include "oracle/launch.h"
#include "reduce/cause.h"

#include <math.h>

static struct {
    char *folder, *backend, *test, *test_format, *check_str, *memory_limit, *disk_limit;
    char **imports, **exports, **known;
    double rtol, atol, timeout, max_time;
    int jobs;
    gint64 call;
    gboolean every_call, keep_going, offload, explain, fix;
    GnawPython *python;
} given = {.rtol = -INFINITY,
           .atol = -INFINITY,
           .timeout = -INFINITY,
           .max_time = -INFINITY,
           .jobs = G_MININT,
           .call = G_MININT64};

#define TEXT G_OPTION_ARG_FILENAME
#define TEXTS G_OPTION_ARG_FILENAME_ARRAY
#define NUMBER G_OPTION_ARG_DOUBLE
#define FLAG G_OPTION_ARG_NONE

static const struct {
    GnawUse from; /* this command and the later ones in GnawUse accept the option */
    GOptionEntry entry;
} table[] = {
    {GNAW_FOR_REDUCE, {"output", 'o', 0, TEXT, &given.folder, "The output folder (gnaw-out)", "DIR"}},
    {GNAW_FOR_CHECK,
     {"backend", 0, 0, TEXT, &given.backend, "inductor, aoti, export, xla, another name, or module:function",
      "NAME"}},
    {GNAW_FOR_REDUCE,
     {"jobs", 'j', 0, G_OPTION_ARG_INT, &given.jobs, "Queries at once (the cores, up to 8)", "N"}},
    {GNAW_FOR_CHECK,
     {"timeout", 0, 0, NUMBER, &given.timeout, "A compile or a call that takes longer is a hang", "SECONDS"}},
    {GNAW_FOR_REDUCE,
     {"max-time", 0, 0, NUMBER, &given.max_time, "Stop the search then, and keep the best so far",
      "SECONDS"}},
    {GNAW_FOR_RUN,
     {"every-call", 0, 0, FLAG, &given.every_call, "Check each call, not just calls 1 to 4, 8, 16 and so on",
      NULL}},
    {GNAW_FOR_RUN,
     {"call", 0, 0, G_OPTION_ARG_INT64, &given.call, "Check this call of each compiled function too", "N"}},
    {GNAW_FOR_RUN,
     {"keep-going", 0, 0, FLAG, &given.keep_going, "Let the program finish, and reduce each distinct failure",
      NULL}},
    {GNAW_FOR_RUN,
     {"fix", 0, 0, FLAG, &given.fix, "Then find a change with which the program passes, and write a patch",
      NULL}},
    {GNAW_FOR_REDUCE,
     {"known", 0, 0, TEXTS, &given.known,
      "Stop early if it is the bug of this output folder; may be repeated", "DIR"}},
    {GNAW_FOR_CHECK,
     {"test", 0, 0, TEXT, &given.test, "It gets a candidate's path, and exits 0 if the bug is there",
      "COMMAND"}},
    {GNAW_FOR_CHECK,
     {"test-format", 0, 0, TEXT, &given.test_format, "What it gets: case, pt2 or stablehlo", "FORMAT"}},
    {GNAW_FOR_CHECK,
     {"check-str", 0, 0, TEXT, &given.check_str, "Only a failure with this in its message counts", "TEXT"}},
    {GNAW_FOR_CHECK,
     {"import", 0, 0, TEXTS, &given.imports, "Import this before each query; may be repeated", "MODULE"}},
    {GNAW_FOR_CHECK,
     {"rtol", 0, 0, NUMBER, &given.rtol, "Compare with eager mode by this relative tolerance", "R"}},
    {GNAW_FOR_CHECK, {"atol", 0, 0, NUMBER, &given.atol, "And by this absolute one", "A"}},
    {GNAW_FOR_CHECK,
     {"memory-limit", 0, 0, TEXT, &given.memory_limit, "For all queries together, such as 8G", "SIZE"}},
    {GNAW_FOR_REDUCE, {"disk-limit", 0, 0, TEXT, &given.disk_limit, "For recorded values", "SIZE"}},
    {GNAW_FOR_CHECK,
     {"offload", 0, 0, FLAG, &given.offload, "Load each input just before its first use", NULL}},
    {GNAW_FOR_REDUCE,
     {"export", 0, 0, TEXTS, &given.exports, "Also save the result as stablehlo, hlo-text, hlo-json or pt2",
      "FORMAT"}},
    {GNAW_FOR_REDUCE,
     {"explain", 0, 0, FLAG, &given.explain, "Then find the stage that fails, and workarounds", NULL}},
};

/* triage has these of the table, and some that mean more there. */
static const char *const for_triage[] = {"output", "backend", "timeout", "every-call",
                                         "import", "rtol",    "atol",    NULL};
static const GOptionEntry of_triage[] = {
    {"jobs", 'j', 0, G_OPTION_ARG_INT, &given.jobs, "Inputs at once (the cores)", "N"},
    {"max-time", 0, 0, NUMBER, &given.max_time, "For each input (3600)", "SECONDS"},
    {"memory-limit", 0, 0, TEXT, &given.memory_limit,
     "For all inputs together; with Ray, for the queries of each", "SIZE"},
    {"ray", 0, 0, TEXT, &gnaw_cli.ray, "Run on this Ray cluster, such as auto or host:6379", "ADDRESS"},
};

static bool parse_size(const char *option, const char *text, uint64_t *bytes, GError **error) {
    return !text || (gnaw_text_size(option, text, bytes, error) &&
                     (*bytes || gnaw_bad_input(error, "%s takes a size above 0", option)));
}

/* An option that was not given becomes `otherwise`. */
static bool take_number(const char *option, double *number, double otherwise, GError **error) {
    bool may_be_zero = otherwise < 0;
    if (*number == -INFINITY) {
        *number = otherwise;
        return true;
    }
    return (isfinite(*number) && (*number > 0 || (may_be_zero && *number == 0))) ||
           gnaw_bad_input(error, "%s takes a number %s 0", option,
                          may_be_zero ? "that is not below" : "above");
}

static bool take_choice(const char *option, char *text, const char *choices, GError **error) {
    g_auto(GStrv) words = g_strsplit(choices, ", ", -1);
    for (char *letter = text; letter && *letter; letter++)
        *letter = g_ascii_tolower(*letter);
    return !text || g_strv_contains((const char *const *)words, text) ||
           gnaw_bad_input(error, "%s takes one of %s; not '%s'", option, choices, text);
}

static bool verify(GError **error) {
    for (char **format = given.exports; format && *format; format++)
        if (!take_choice("--export", *format, "stablehlo, hlo-text, hlo-json, pt2", error))
            return false;
    if (given.jobs != G_MININT && (given.jobs < 1 || given.jobs > 256))
        return gnaw_bad_input(error, "-j takes a number from 1 to 256");
    if (given.call != G_MININT64 && given.call < 1)
        return gnaw_bad_input(error, "--call takes a number above 0");
    if (given.test_format && !given.test)
        return gnaw_bad_input(error, "--test-format is for --test");
    if (given.test && (given.backend || !*g_strstrip(given.test)))
        return gnaw_bad_input(error, given.backend ? "give --test or --backend, not both"
                                                   : "--test takes a command");
    if (given.fix && (given.test || given.backend))
        return gnaw_bad_input(error, "--fix is for the program's own compiler, so it takes no %s",
                              given.test ? "--test" : "--backend");
    for (char **folder = given.known; folder && *folder; folder++) {
        g_autoptr(GnawCause) cause = gnaw_cause_load(*folder, error);
        if (!cause)
            return false;
    }
    if (gnaw_cli.ray && !*g_strstrip(gnaw_cli.ray))
        return gnaw_bad_input(error, "--ray takes an address, such as auto");
    if (given.folder && !*given.folder)
        return gnaw_bad_input(error, "-o takes a folder");
    return take_choice("--test-format", given.test_format, "case, pt2, stablehlo", error) &&
           take_number("--rtol", &given.rtol, -1, error) && take_number("--atol", &given.atol, -1, error) &&
           take_number("--timeout", &given.timeout, 0, error) &&
           take_number("--max-time", &given.max_time, 0, error);
}

static void note(const char *text) {
    gnaw_cli_hide_progress();
    gnaw_cli_note("%s", text);
}

GStrv gnaw_cli_parse_session(const GnawCommand *command, GnawUse use, char **argv,
                             GnawSessionOptions *options, GError **error) {
    static const int n_operands[] = {[GNAW_FOR_CHECK] = 1,
                                     [GNAW_FOR_REDUCE] = GNAW_ONE_OR_MORE,
                                     [GNAW_FOR_RUN] = GNAW_PROGRAM,
                                     [GNAW_FOR_TRIAGE] = GNAW_ONE_OR_MORE};
    GOptionEntry entries[G_N_ELEMENTS(table) + 2] = {0};
    size_t count = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(table); i++)
        if (use == GNAW_FOR_TRIAGE ? g_strv_contains(for_triage, table[i].entry.long_name)
                                   : use >= table[i].from)
            entries[count++] = table[i].entry;
    for (size_t i = 0; use == GNAW_FOR_TRIAGE && i < G_N_ELEMENTS(of_triage); i++)
        entries[count++] = of_triage[i];
    if (use != GNAW_FOR_RUN)
        entries[count] = (GOptionEntry)GNAW_DEVICE_OPTION;
    g_auto(GStrv) operands = gnaw_cli_parse(command, entries, argv, n_operands[use], error);
    if (!operands || !verify(error))
        return NULL;
    /* Queries need the torch that the program has. */
    g_autofree char *named =
        use == GNAW_FOR_RUN && gnaw_launch_names_python(operands) ? g_find_program_in_path(*operands) : NULL;
    if (!(given.python = gnaw_python_find(gnaw_cli.python ? gnaw_cli.python : named, error)))
        return NULL;
    g_auto(GStrv) launch = use == GNAW_FOR_RUN ? gnaw_launch_command(given.python, operands, error) : NULL;
    if (use == GNAW_FOR_RUN && !launch)
        return NULL;
    *options = (GnawSessionOptions){
        .python = given.python,
        .folder = given.folder ? given.folder : "gnaw-out",
        .backend = given.backend,
        .imports = given.imports,
        .test = given.test,
        .test_format = given.test_format,
        .check_str = given.check_str,
        .rtol = given.rtol,
        .atol = given.atol,
        .timeout = given.timeout,
        .max_time = given.max_time,
        .jobs = MAX(given.jobs, 0),
        .every_call = given.every_call,
        .call = MAX(given.call, 0),
        .keep_going = given.keep_going,
        .offload = given.offload,
        .explain = given.explain,
        .fix = given.fix,
        .known = given.known,
        .quiet_stdout = gnaw_cli.json,
        .exports = given.exports,
        .note = note,
        .progress = gnaw_cli.quiet ? NULL : gnaw_cli_show_progress,
    };
    return parse_size("--memory-limit", given.memory_limit, &options->memory_limit, error) &&
                   parse_size("--disk-limit", given.disk_limit, &options->disk_limit, error)
               ? g_steal_pointer(&operands)
               : NULL;
}
