/* A case as a call of torch.export. Workers export the same text that a repro holds. */
#include "graph/print.h"

static const char holding_weights[] =
    "    def __init__(self, *weights):\n"
    "        super().__init__()\n"
    "        for index, weight in enumerate(weights):\n"
    "            self.register_buffer(f\"weight_{index}\", weight.detach())\n\n";

/* Lists of arguments, each of which starts with ", ". */
typedef struct {
    GString *all, *weights, *inputs, *passed, *shapes;
    json_t *held; /* the indices of the inputs that the package holds as its weights */
    bool dynamic;
} Arguments;

static void arguments_clear(Arguments *arguments) {
    GString *lists[] = {arguments->all, arguments->weights, arguments->inputs, arguments->passed,
                        arguments->shapes};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        g_string_free(lists[i], TRUE);
    json_decref(arguments->held);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Arguments, arguments_clear)

static const char *joined(const GString *list) {
    return list->str + MIN(list->len, strlen(", "));
}

/* A size may have been reduced to below its range. Export takes a least size of 2 for granted. */
static void append_dim(GString *text, const json_t *range, int64_t size) {
    int64_t least = gnaw_json_int_at(range, 0), greatest = gnaw_json_int_at(range, 1);
    g_autoptr(GString) bounds = g_string_new(NULL);
    if (2 < least && least <= size)
        g_string_append_printf(bounds, ", min=%jd", (intmax_t)least);
    if (size <= greatest && greatest < INT64_C(1) << 62)
        g_string_append_printf(bounds, ", max=%jd", (intmax_t)greatest);
    g_string_append(text, "torch.export.Dim.AUTO");
    if (bounds->len)
        g_string_append_printf(text, "(%s)", joined(bounds));
}

static void add_shape(Arguments *arguments, const GnawCase *kase, const json_t *value) {
    const json_t *shape = json_object_get(value, "shape");
    g_autoptr(GString) axes = g_string_new(NULL);
    for (size_t axis = 0; axis < json_array_size(shape); axis++) {
        const char *symbol = gnaw_value_symbol(value, axis);
        if (!symbol || gnaw_json_int_at(shape, axis) < 2)
            continue;
        g_string_append_printf(axes, ", %zu: ", axis);
        append_dim(axes, json_object_get(json_object_get(kase->json, "ranges"), symbol),
                   gnaw_json_int_at(shape, axis));
    }
    if (axes->len)
        g_string_append_printf(arguments->shapes, ", {%s}", joined(axes));
    else
        g_string_append(arguments->shapes, ", None");
    arguments->dynamic |= axes->len > 0;
}

static Arguments list_arguments(const GnawCase *kase, const GnawPrinted *printed) {
    Arguments arguments = {g_string_new(NULL),
                           g_string_new(NULL),
                           g_string_new(NULL),
                           g_string_new(NULL),
                           g_string_new(NULL),
                           json_array(),
                           false};
    for (guint i = 0; i < printed->parameters->len; i++) {
        guint input = g_array_index(printed->parameters, guint, i);
        const json_t *value = kase->graph->nodes[input].value;
        bool is_weight = json_object_get(value, "weight") || gnaw_json_get_bool(value, "parameter");
        g_string_append_printf(arguments.all, ", %s", printed->variables[input]);
        g_string_append_printf(is_weight ? arguments.weights : arguments.inputs, ", %s",
                               printed->variables[input]);
        if (is_weight) {
            g_string_append_printf(arguments.passed, ", self.weight_%zu", json_array_size(arguments.held));
            json_array_append_new(arguments.held, json_integer(input));
        } else {
            g_string_append_printf(arguments.passed, ", %s", printed->variables[input]);
            add_shape(&arguments, kase, value);
        }
    }
    return arguments;
}

static void append_export(GString *text, const Arguments *arguments) {
    const char *inputs = joined(arguments->inputs);
    g_string_append_printf(text,
                           "class Module(torch.nn.Module):\n%s"
                           "    def forward(self%s):\n        return model(%s)\n\n\n"
                           "def export(%s):\n    return torch.export.export(Module(%s), (%s%s)",
                           arguments->weights->len ? holding_weights : "", arguments->inputs->str,
                           joined(arguments->passed), joined(arguments->all), joined(arguments->weights),
                           inputs, *inputs && !strchr(inputs, ',') ? "," : "");
    if (arguments->dynamic)
        g_string_append_printf(text, ", dynamic_shapes=[%s]", joined(arguments->shapes));
    g_string_append(text, ")\n\n\n");
}

json_t *gnaw_print_export(const GnawCase *kase, const GnawPrinted *printed) {
    g_auto(Arguments) arguments = list_arguments(kase, printed);
    g_autoptr(GString) text = g_string_new(NULL);
    append_export(text, &arguments);
    return json_pack("{sssOssss}", "source", text->str, "weights", arguments.held, "all",
                     joined(arguments.all), "inputs", joined(arguments.inputs));
}

char *gnaw_print_export_json(const GnawCase *kase, GnawPrintFlags flags) {
    g_autoptr(GnawPrinted) printed = gnaw_case_print(kase, flags);
    g_autoptr(json_t) json = gnaw_print_export(kase, printed);
    return gnaw_json_text(json);
}
