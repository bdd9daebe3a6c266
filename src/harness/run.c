/* The function `run` of a harness. */
#include "graph/symbols.h"
#include "harness/harness.h"

static void print_mark(GnawHarness *harness, const char *function, guint input, uint64_t axes) {
    int64_t numbers[GNAW_MAX_RANK];
    int count = 0;
    for (int axis = 0; axis < GNAW_MAX_RANK; axis++)
        if (axes >> axis & 1)
            numbers[count++] = axis;
    if (!count)
        return;
    g_string_append_printf(harness->run, "    torch._dynamo.%s(%s, %s", function,
                           harness->printed->variables[input], count > 1 ? "[" : "");
    gnaw_print_numbers(harness->run, numbers, count);
    g_string_append(harness->run, count > 1 ? "])\n" : ")\n");
}

static void print_modes(GString *text, const GnawSettings *settings) {
    g_autoptr(GString) modes = g_string_new(settings->inference ? ", torch.inference_mode()"
                                            : settings->grad    ? ""
                                                                : ", torch.no_grad()");
    gnaw_arg_foreach (dtype, &settings->autocast)
        g_string_append_printf(modes, ", torch.autocast(\"%s\", torch.%s)", dtype->key, dtype->text);
    gnaw_arg_foreach (kernel, &settings->sdpa)
        g_string_append_printf(modes, "%storch.nn.attention.SDPBackend.%s",
                               kernel > settings->sdpa.items ? ", " : ", torch.nn.attention.sdpa_kernel([",
                               kernel->text);
    if (settings->sdpa.count)
        g_string_append(modes, settings->sdpa_in_order ? "], set_priority=True)" : "])");
    if (modes->len)
        g_string_append_printf(text, "    with %s:\n    ", modes->str + strlen(", "));
}

static bool find_first_node(const GnawArg *arg, void *name) {
    return !(*(const char **)name = gnaw_arg_node(arg));
}

static const char *output_at(const GnawHarness *harness, int64_t index) {
    return harness->kase->graph->outputs.count > 1
               ? gnaw_arena_printf(harness->arena, "output[%jd]", (intmax_t)index)
               : "output";
}

static void print_backward(GnawHarness *harness) {
    const GnawGraph *graph = harness->kase->graph;
    const GnawNode *only = graph->outputs.count == 1 ? gnaw_graph_node_of(graph, graph->outputs.items) : NULL;
    /* Where the one output is a tensor that is known to need a gradient, the same reads better without lists.
     */
    if (only && only->value->dtype && harness->repro &&
        harness->repro->verdict->wrong.what == GNAW_GRADIENT) {
        g_string_append_printf(
            harness->run,
            "    output.backward(torch.randn(output.shape, generator=torch.manual_seed(%d)).to(output))\n",
            gnaw_node_seed(only->name));
        return;
    }
    GString *seeded = gnaw_harness_new_text(harness, NULL);
    gnaw_arg_foreach (output, &graph->outputs) {
        const char *name = NULL;
        if (!gnaw_arg_walk(output, find_first_node, (void *)&name))
            g_string_append_printf(seeded, "%s(%s, %d)", seeded->len ? ", " : "",
                                   output_at(harness, output - graph->outputs.items), gnaw_node_seed(name));
    }
    g_string_append_printf(
        harness->run,
        "    grad_roots = [(t, seed) for part, seed in [%s] for t in torch.utils._pytree.tree_leaves(part)\n"
        "                  if torch.is_tensor(t) and t.requires_grad]\n"
        "    grad_noise = [torch.randn(t.shape, generator=torch.manual_seed(seed)).to(t)\n"
        "                  for t, seed in grad_roots]\n"
        "    torch.autograd.backward([t for t, _ in grad_roots], grad_noise)\n",
        seeded->str);
}

static void print_wrong_value(GnawHarness *harness, const GnawWrongValue *wrong) {
    const GnawGraph *graph = harness->kase->graph;
    uint64_t index = wrong->path[0];
    if (wrong->what > GNAW_OUTPUT && index < graph->n_inputs) {
        bool is_gradient = wrong->what == GNAW_GRADIENT;
        g_string_append_printf(harness->run, "%s%s%s",
                               is_gradient && graph->nodes[index].value->non_leaf ? "_" : "",
                               harness->printed->variables[index], is_gradient ? ".grad" : "");
        return;
    }
    g_string_append(harness->run, wrong->what ? output_at(harness, wrong->path[0]) : "output");
    for (int depth = 1; depth < wrong->depth; depth++)
        g_string_append_printf(harness->run, "[%jd]", (intmax_t)wrong->path[depth]);
}

bool gnaw_harness_print_run(GnawHarness *harness, bool whole, GError **error) {
    const GnawCase *kase = harness->kase;
    const GnawVerdict *verdict = harness->repro ? harness->repro->verdict : NULL;
    GString *text = harness->run;
    g_string_printf(text, "def run(function%s%s):\n", whole ? "" : ", ", whole ? "" : harness->parameters);
    if (whole && !gnaw_harness_print_inputs(harness, error))
        return false;
    g_autofree GnawMarks *marks = gnaw_case_marks(kase);
    gnaw_foreach_parameter (index, harness) {
        print_mark(harness, "mark_static", index, harness->marks_sizes ? marks[index].static_axes : 0);
        print_mark(harness, "maybe_mark_dynamic", index,
                   harness->marks_sizes ? marks[index].dynamic_axes : 0);
    }
    if (!whole) {
        g_string_append_printf(text, "    return function(%s)\n", harness->parameters);
        return true;
    }
    /* A query seeds around the call itself, since it is yet to learn whether the model draws random numbers.
     */
    if (verdict && (verdict->draws || gnaw_arg_get(&kase->settings.config, GNAW_EAGER_RANDOMNESS)))
        g_string_append(text, "    torch.manual_seed(0)\n");
    print_modes(text, &kase->settings);
    g_string_append_printf(text, "    output = function(%s)\n", harness->parameters);
    if (kase->settings.backward)
        print_backward(harness);
    uint64_t gpus = verdict && verdict->wrong.what ? 0 : gnaw_case_gpus(kase);
    for (int index = 0; gpus; index++, gpus >>= 1)
        if (gpus & 1)
            g_string_append_printf(text, "    torch.cuda.synchronize(%d)\n", index);
    g_string_append(text, verdict ? "    return " : "    return locals()");
    if (verdict)
        print_wrong_value(harness, &verdict->wrong);
    g_string_append(text, "\n\n\n");
    return true;
}
