/* A run of the program under python/gnaw/capture/timing.py, with no checks. */
#include "base/file.h"
#include "base/process.h"
#include "fix/fix.h"
#include "oracle/launch.h"

/* Negative unless every step has it. */
static double add_up(const json_t *steps, const char *key) {
    double sum = json_array_size(steps) ? 0 : -1;
    size_t index;
    json_t *step;
    json_array_foreach (steps, index, step) {
        if (!json_is_number(json_object_get(step, key)))
            return -1;
        sum += gnaw_json_get_number(step, key);
    }
    return sum;
}

static GnawStep read_steps(const char *folder) {
    g_autofree char *path = g_build_filename(folder, "steps", NULL);
    g_autofree char *text = NULL;
    g_auto(GStrv) lines = g_strsplit(g_file_get_contents(path, &text, NULL, NULL) ? text : "", "\n", -1);
    g_autoptr(json_t) steps = json_array();
    for (char **line = lines; *line && line[1]; line++)
        json_array_append_new(steps, json_loads(*line, 0, NULL));
    double ops = add_up(steps, "ops");
    return (GnawStep){add_up(steps, "compiled"), add_up(steps, "eager"),
                      ops > 0 ? add_up(steps, "compiled_ops") / ops : -1};
}

bool gnaw_fix_time_step(const GnawPython *python, const GnawTimingOptions *options, GnawStep *step,
                        GError **error) {
    g_auto(GStrv) argv = gnaw_launch_command(python, options->program, error);
    if (!argv || !gnaw_file_make_folder(options->folder, error))
        return false;
    g_auto(GStrv) environment = g_strdupv(python->environment);
    environment = g_environ_setenv(environment, "GNAW_HOOK", "gnaw.capture.timing:install", TRUE);
    environment = g_environ_setenv(environment, "GNAW_PLAN", options->folder, TRUE);
    g_autofree char *log = g_build_filename(options->folder, "log", NULL);
    g_autofree char *ended = g_build_filename(options->folder, "ended", NULL);
    GnawSpawn spawn = {
        .argv = (const char *const *)argv, .environment = environment, .log = log, .note = options->note};
    g_autoptr(GnawProcess) process = gnaw_process_start(&spawn, error);
    if (!process)
        return false;
    double end = gnaw_now() + options->limit;
    while (!gnaw_process_ended(process, NULL) && !g_file_test(ended, G_FILE_TEST_EXISTS) &&
           gnaw_now() < end) {
        if (!gnaw_process_go_on(error))
            return false;
        g_usleep(20000);
    }
    if (!gnaw_process_ended(process, NULL))
        gnaw_process_interrupt(process);
    while (gnaw_process_is_cleaning_up(process) && gnaw_process_go_on(NULL) &&
           gnaw_now() < end + options->limit)
        ;
    *step = read_steps(options->folder);
    return gnaw_process_go_on(error);
}
