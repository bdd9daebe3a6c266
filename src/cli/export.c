#include "cli/cli.h"

static const char *const formats[] = {"stablehlo", "hlo-text", "hlo-json", "pt2", NULL};

typedef struct {
    char *to, *output;
    char **shapes, **custom_calls;
    gboolean no_metadata, no_composites, inline_weights, for_iree, fixed, force;
} Options;

static void clear_options(Options *options) {
    g_free(options->to);
    g_free(options->output);
    g_strfreev(options->shapes);
    g_strfreev(options->custom_calls);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Options, clear_options)

static bool verify_options(const Options *options, GError **error) {
    if (!options->to || !g_strv_contains(formats, options->to))
        return gnaw_bad_input(error, "--to must be stablehlo, hlo-text, hlo-json or pt2");
    if (!options->output || !*options->output)
        return gnaw_bad_input(error, "name the output with -o");
    if (!g_utf8_validate(options->output, -1, NULL))
        return gnaw_bad_input(error, "the path after -o is not UTF-8");
    if (options->shapes && !g_str_has_prefix(options->to, "hlo-"))
        return gnaw_bad_input(error, "--shape goes with hlo-text and hlo-json; %s keeps symbolic sizes",
                              options->to);
    if ((options->fixed || options->inline_weights || options->for_iree) &&
        !g_str_equal(options->to, "stablehlo"))
        return gnaw_bad_input(error, "%s goes with --to stablehlo",
                              options->fixed      ? "--static"
                              : options->for_iree ? "--for-iree"
                                                  : "--inline-weights");
    if (g_str_equal(options->to, "stablehlo"))
        return true;
    if (g_file_test(options->output, G_FILE_TEST_EXISTS) &&
        !g_file_test(options->output, G_FILE_TEST_IS_REGULAR))
        return gnaw_bad_input(error, "%s is not a regular file, and %s is written as one", options->output,
                              options->to);
    return options->force || !g_file_test(options->output, G_FILE_TEST_EXISTS) ||
           gnaw_bad_input(error, "%s exists; name another file, or replace it with --force", options->output);
}

static bool is_dynamic_tensor(const GnawNode *input) {
    return input->value->symbols;
}

/* Returns text such as "x=?x4 y=?", where ? is a symbolic size. */
static char *list_dynamic_inputs(const GnawGraph *graph) {
    GString *text = g_string_new(NULL);
    gnaw_foreach_input (input, graph) {
        if (!is_dynamic_tensor(input))
            continue;
        GnawTensor layout = gnaw_value_layout(input->value);
        g_string_append_printf(text, "%s%s=", text->len ? " " : "", input->name);
        for (int axis = 0; axis < layout.rank; axis++) {
            g_string_append(text, axis ? "x" : "");
            if (gnaw_value_symbol(input->value, axis))
                g_string_append_c(text, '?');
            else
                g_string_append_printf(text, "%jd", (intmax_t)layout.shape[axis]);
        }
    }
    return g_string_free(g_string_append(text, text->len ? "" : "none"), FALSE);
}

/* The input that `name` names, or without a name the next dynamic one that has no shape yet. */
static const GnawNode *find_input(const GnawGraph *graph, const char *name, const json_t *shapes) {
    gnaw_foreach_input (input, graph)
        if (name ? input->value->dtype && g_str_equal(input->name, name)
                 : is_dynamic_tensor(input) && !json_object_get(shapes, input->name))
            return input;
    return NULL;
}

/* Parses one --shape. Adds the shape to `shapes`, and the sizes that it gives symbols to `symbols`. */
static bool read_shape(const GnawGraph *graph, const char *text, json_t *shapes, json_t *symbols,
                       GError **error) {
    const char *equals = strchr(text, '=');
    g_autofree char *name = equals ? g_strstrip(g_strndup(text, equals - text)) : NULL;
    const GnawNode *input = find_input(graph, name, shapes);
    if (!input)
        return gnaw_bad_input(error, "there is no such input");
    g_auto(GStrv) words = g_strsplit_set(equals ? equals + 1 : text, "xX,", -1);
    GnawTensor layout = gnaw_value_layout(input->value);
    if ((int)g_strv_length(words) != layout.rank)
        return gnaw_bad_input(error, "%s has %d axes", input->name, layout.rank);
    json_t *shape = json_array();
    json_object_set_new(shapes, input->name, shape);
    for (int axis = 0; axis < layout.rank; axis++) {
        const char *symbol = gnaw_value_symbol(input->value, axis);
        gint64 size;
        if (!g_ascii_string_to_signed(g_strstrip(words[axis]), 10, 0, INT32_MAX, &size, NULL))
            return gnaw_bad_input(error, "\"%s\" is not a size from 0 to %d", words[axis], INT32_MAX);
        if (!symbol && size != layout.shape[axis])
            return gnaw_bad_input(error, "axis %d of %s is always %jd", axis, input->name,
                                  (intmax_t)layout.shape[axis]);
        json_array_append_new(shape, json_integer(size));
        if (symbol)
            json_object_set_new(symbols, symbol, json_integer(size));
    }
    return true;
}

/* The shape of each tensor input, by name. An input without a --shape takes its symbolic sizes from the
 * inputs that have one. */
static json_t *read_shapes(const GnawGraph *graph, char **texts, GError **error) {
    g_autoptr(json_t) shapes = json_object();
    g_autoptr(json_t) symbols = json_object();
    for (; texts && *texts; texts++)
        if (!read_shape(graph, *texts, shapes, symbols, error)) {
            g_autofree char *inputs = list_dynamic_inputs(graph);
            g_prefix_error(error, "--shape %s (inputs with symbolic sizes: %s): ", *texts, inputs);
            return NULL;
        }
    for (const GnawNode *input; json_object_size(symbols) && (input = find_input(graph, NULL, shapes));) {
        json_t *shape = json_array();
        for (int axis = 0; axis < input->value->rank; axis++) {
            json_t *size = json_object_get(symbols, gnaw_value_symbol(input->value, axis));
            json_array_append_new(shape, size ? json_incref(size) : json_integer(input->value->shape[axis]));
        }
        json_object_set_new(shapes, input->name, shape);
    }
    return g_steal_pointer(&shapes);
}

static void report(const Options *options, const json_t *answer) {
    size_t index;
    json_t *note, *notes = json_object_get(answer, "notes");
    json_array_foreach (notes, index, note)
        gnaw_cli_note("%s", json_string_value(note));
    gnaw_cli_note("wrote %s", options->output);
    if (gnaw_cli.json) {
        g_autoptr(json_t) result =
            json_pack("{sssssO}", "to", options->to, "path", options->output, "notes", notes);
        gnaw_cli_print_json(result);
    }
}

static bool export_case(const GnawCase *kase, const Options *options, const char *scratch, GError **error) {
    g_autoptr(json_t) shapes = read_shapes(kase->graph, options->shapes, error);
    g_autoptr(GnawPython) python = shapes ? gnaw_python_find(gnaw_cli.python, error) : NULL;
    g_autofree char *folder = g_build_filename(scratch, "case", NULL);
    if (!python || !gnaw_case_save(kase, folder, false, error))
        return false;
    g_autoptr(json_t) request =
        json_pack("{sosssssOsbsbsbsbsbsbso}", "case", gnaw_json_string(folder), "to", options->to, "path",
                  options->output, "shapes", shapes, "metadata", !options->no_metadata, "dynamic",
                  !options->fixed, "replace", options->force, "composites", !options->no_composites,
                  "inline_weights", options->inline_weights, "for_iree", options->for_iree, "custom_calls",
                  gnaw_json_words(options->custom_calls));
    g_autoptr(json_t) answer = gnaw_python_call(python, "gnaw.export.files:main", request, error);
    if (answer)
        report(options, answer);
    return answer;
}

static int export(char **argv, GError **error) {
    g_auto(Options) options = {0};
    const GOptionEntry entries[] = {
        {"to", 0, 0, G_OPTION_ARG_FILENAME, &options.to, "stablehlo (a folder), hlo-text, hlo-json or pt2",
         "FORMAT"},
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &options.output, "Where to write it", "PATH"},
        {"shape", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options.shapes,
         "Write HLO for this shape of an input; may be repeated", "[NAME=]2x3"},
        {"static", 0, 0, G_OPTION_ARG_NONE, &options.fixed, "Write StableHLO for the example's sizes only",
         NULL},
        {"no-metadata", 0, 0, G_OPTION_ARG_NONE, &options.no_metadata, "Leave out where each op came from",
         NULL},
        {"no-composites", 0, 0, G_OPTION_ARG_NONE, &options.no_composites,
         "Spell out ops such as gelu in place", NULL},
        {"inline-weights", 0, 0, G_OPTION_ARG_NONE, &options.inline_weights,
         "Write the weights into the module", NULL},
        {"for-iree", 0, 0, G_OPTION_ARG_NONE, &options.for_iree,
         "For symbolic sizes, use only ops that IREE compiles", NULL},
        {"custom-call", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options.custom_calls,
         "Write this op, or those of this namespace, as custom calls; may be repeated", "NAME"},
        {"force", 0, 0, G_OPTION_ARG_NONE, &options.force, "Replace a file that exists", NULL},
        GNAW_DEVICE_OPTION,
        G_OPTION_ENTRY_NULL,
    };
    g_auto(GStrv) operands = gnaw_cli_parse(&gnaw_command_export, entries, argv, 1, error);
    g_autoptr(GnawScratch) scratch =
        operands && verify_options(&options, error) ? gnaw_cli_scratch_new(error) : NULL;
    g_autoptr(GnawCase) kase = scratch ? gnaw_cli_open_input(operands[0], scratch, error) : NULL;
    if (kase && kase->source)
        (void)gnaw_bad_input(error, "%s is Python source, and only a graph can be exported", operands[0]);
    else if (kase && kase->module)
        (void)gnaw_bad_input(error, "%s is StableHLO already; gnaw show prints it", operands[0]);
    else if (kase)
        export_case(kase, &options, scratch, error);
    return GNAW_EXIT_YES;
}

const GnawCommand gnaw_command_export = {
    "export",
    "INPUT --to FORMAT -o PATH",
    "Write a graph as StableHLO, HLO or an exported program",
    "  gnaw export gnaw-out/case --to stablehlo -o exported\n"
    "  gnaw export model.pt2 --to hlo-text --shape x=8x128 -o model.hlo\n",
    export,
};
