/* torch.export and AOTInductor. */
#include "harness/harness.h"

static bool is_weight(const GnawValue *value) {
    return value->weight || value->parameter;
}

/* A model without weights can be the module that is exported. */
static GnawPrintFlags style(const GnawCase *kase) {
    gnaw_foreach_input (input, kase->graph)
        if (is_weight(input->value))
            return 0;
    return GNAW_PRINT_MODULE;
}

/* Each list here starts with ", ". */
static const char *joined(const GString *list) {
    return list->str + MIN(list->len, strlen(", "));
}

/* A size may have been reduced to below its range. Export takes a least size of 2 for granted. */
static void append_dim(GString *text, const GnawArg *range, int64_t size) {
    int64_t least = gnaw_arg_int(gnaw_arg_at(range, 0)), greatest = gnaw_arg_int(gnaw_arg_at(range, 1));
    g_autoptr(GString) bounds = g_string_new(NULL);
    if (2 < least && least <= size)
        g_string_append_printf(bounds, ", min=%jd", (intmax_t)least);
    if (size <= greatest && greatest < INT64_C(1) << 62)
        g_string_append_printf(bounds, ", max=%jd", (intmax_t)greatest);
    g_string_append_printf(text, bounds->len ? "torch.export.Dim.AUTO(%s)" : "torch.export.Dim.AUTO%s",
                           joined(bounds));
}

static void append_shape(GString *shapes, const GnawCase *kase, const GnawValue *value) {
    g_autoptr(GString) axes = g_string_new(NULL);
    for (int axis = 0; axis < value->rank; axis++)
        if (gnaw_value_symbol(value, axis) && value->shape[axis] > 1) {
            g_string_append_printf(axes, ", %d: ", axis);
            append_dim(axes, gnaw_arg_get(kase->ranges, gnaw_value_symbol(value, axis)), value->shape[axis]);
        }
    g_string_append_printf(shapes, axes->len ? ", {%s}" : ", None%s", joined(axes));
}

/* Prints the module, and its export as `program` in `text`. Returns the arguments of a call. */
static const char *print_export(GnawHarness *harness, GString *text) {
    const GnawCase *kase = harness->kase;
    GString *weights, *buffers, *inputs, *passed, *shapes,
        **lists[] = {&weights, &buffers, &inputs, &passed, &shapes};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        *lists[i] = gnaw_harness_new_text(harness, NULL);
    gnaw_foreach_parameter (index, harness) {
        const char *name = harness->printed->variables[index];
        bool held = harness->held[index] = is_weight(kase->graph->nodes[index].value);
        g_string_append_printf(held ? weights : inputs, ", %s", name);
        /* A buffer cannot have the name of a module's method. */
        g_string_append_printf(passed, held ? ", self.own_%s" : ", %s", name);
        if (held)
            g_string_append_printf(buffers, "        self.register_buffer(\"own_%s\", %s.detach())\n", name,
                                   name);
        else
            append_shape(shapes, kase, kase->graph->nodes[index].value);
    }
    if (!style(kase))
        g_string_append_printf(
            harness->definitions,
            "class Model(torch.nn.Module):\n    def __init__(self%s):\n        super().__init__()\n%s\n"
            "    def forward(self%s):\n        return model(%s)\n\n\n",
            weights->str, buffers->str, inputs->str, joined(passed));
    g_string_printf(text, "program = torch.export.export(Model(%s), (%s%s)", joined(weights), joined(inputs),
                    inputs->len && !strchr(joined(inputs), ',') ? "," : "");
    if (strchr(shapes->str, '{'))
        g_string_append_printf(text, ", dynamic_shapes=[%s]", joined(shapes));
    g_string_append(text, ")\n");
    return joined(inputs);
}

static void print_exported(GnawHarness *harness) {
    harness->result =
        gnaw_arena_printf(harness->arena, "executable(%s)", print_export(harness, harness->compile));
    g_string_append(harness->compile, "executable = program.module()\n");
}

static void print(GnawHarness *harness) {
    const GnawCase *kase = harness->kase;
    const char *inputs = print_export(harness, harness->trace);
    /* Queries that run side by side must not write to the same file in Inductor's cache. */
    g_string_printf(harness->compile, "package = torch._inductor.aoti_compile_and_package(program%s",
                    harness->repro ? "" : ", package_path=SCRATCH + \"/model.pt2\"");
    if (kase->settings.options.count)
        gnaw_print_constant(g_string_append(harness->compile, ", inductor_configs="),
                            &kase->settings.options);
    g_string_append(harness->compile, ")\nexecutable = torch._inductor.aoti_load_package(package)\n");
    harness->result = gnaw_arena_printf(harness->arena, "executable(%s)", inputs);
}

const GnawBackend gnaw_backend_aoti = {
    .name = "aoti",
    .has_kernels = true,
    .can_offload = true,
    .warm_up = "inductor",
    .exports = "lambda *args, **options: torch._inductor.aoti_load_package(\n"
               "    torch._inductor.aoti_compile_and_package(torch.export.export(*args, **options)%s))",
    .earlier = (const char *const[]){"export", NULL},
    .quicker = "inductor",
    .style = style,
    .print = print};

const GnawBackend gnaw_backend_export = {
    .name = "export",
    .can_offload = true,
    .warm_up = "export",
    .exports = "lambda *args, **options: torch.export.export(*args, **options).module()",
    .style = style,
    .print = print_exported};
