#include "harness/harness.h"

#include "graph/devices.h"

static const char load_op[] =
    "@torch.library.custom_op(\"repro::load_input\", mutates_args=())\n"
    "def load_input(name: str, shape: list[int], stride: list[int], offset: int, dtype: torch.dtype,\n"
    "               device: str) -> torch.Tensor:\n"
    "    \"\"\"The inputs do not fit in memory together, so each is loaded when it is needed.\"\"\"\n"
    "    path = INPUTS / name\n"
    "    flat = torch.from_file(str(path), size=path.stat().st_size // dtype.itemsize, dtype=dtype)\n"
    "    return flat.to(device).as_strided(shape, stride, offset)\n\n\n"
    "@load_input.register_fake\n"
    "def _(name, shape, stride, offset, dtype, device):\n"
    "    size = offset + 1 + sum((n - 1) * step for n, step in zip(shape, stride))\n"
    "    return torch.empty(max(size, 0), dtype=dtype, device=device).as_strided(shape, stride, "
    "offset)\n\n\n";

static void free_text(gpointer text) {
    g_string_free(text, TRUE);
}

GString *gnaw_harness_new_text(const GnawHarness *harness, const char *start) {
    return gnaw_arena_own(harness->arena, g_string_new(start), free_text);
}

static void print_import(GString *imports, const char *module, size_t length) {
    g_autofree char *line = g_strdup_printf("import %.*s\n", (int)length, module);
    if (!strstr(imports->str, line))
        g_string_append(imports, line);
}

static void print_imports(GnawHarness *harness) {
    const GnawSettings *settings = &harness->kase->settings;
    GString *text = harness->imports;
    for (guint i = 0; i < harness->printed->modules->len; i++)
        print_import(text, harness->printed->modules->pdata[i], strlen(harness->printed->modules->pdata[i]));

    gnaw_arg_foreach (module, &settings->imports)
        print_import(text, module->text, strlen(module->text));
    gnaw_arg_foreach (entry, &settings->config)
        if (strstr(entry->key, "config.") && !harness->backend->ask)
            print_import(text, entry->key, strstr(entry->key, "config.") + strlen("config") - entry->key);
}

GnawHarness gnaw_harness_begin(GnawHarness parts, bool offload) {
    GnawHarness *harness = &parts;
    const GnawCase *kase = harness->kase;
    const GnawBackend *backend = harness->backend;
    GnawPrintFlags flags = GNAW_PRINT_DEL | (harness->repro ? GNAW_PRINT_ORIGINS : GNAW_PRINT_NAMES) |
                           (offload && backend->can_offload ? GNAW_PRINT_OFFLOAD : 0) |
                           (backend->style ? backend->style(kase) : 0);
    harness->arena = gnaw_arena_new(NULL);
    harness->printed = gnaw_case_print(kase, flags);
    harness->standard = g_hash_table_new(g_str_hash, g_str_equal);
    harness->files = g_hash_table_new(g_str_hash, g_str_equal);
    harness->held = gnaw_arena_array(harness->arena, bool, kase->graph->n_inputs);
    harness->eager = flags & GNAW_PRINT_MODULE ? "Model()" : "model";
    GString *parameters,
        **texts[] = {&parameters,   &harness->imports, &harness->setup,   &harness->definitions,
                     &harness->run, &harness->trace,   &harness->compile, &harness->call};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        *texts[i] = gnaw_harness_new_text(harness, NULL);
    gnaw_foreach_parameter (index, harness)
        g_string_append_printf(parameters, "%s%s", parameters->len ? ", " : "",
                               harness->printed->variables[index]);
    harness->parameters = parameters->str;

    print_imports(harness);
    if (harness->repro)
        gnaw_print_definitions(harness->imports, &kase->settings);
    g_autofree char *settings = gnaw_case_print_settings(kase);
    g_string_append(harness->setup, settings);
    if (!backend->ask)
        gnaw_print_config(harness->setup, &kase->settings);
    for (guint i = 0; i < harness->printed->loaded->len; i++)
        g_hash_table_add(
            harness->files,
            (char *)kase->graph->nodes[g_array_index(harness->printed->loaded, guint, i)].value->data);
    g_string_printf(harness->definitions, "%s%s\n\n", harness->printed->loaded->len ? load_op : "",
                    harness->printed->source);
    if (harness->lowered || !backend->lower)
        backend->print(harness);
    return parts;
}

void gnaw_harness_clear(GnawHarness *harness) {
    gnaw_printed_free(harness->printed);
    g_hash_table_unref(harness->standard);
    g_hash_table_unref(harness->files);
    gnaw_arena_unref(harness->arena);
}

/* Dynamo guards its code itself. Any other compiled function is good for one set of input types and held
 * values. */
static json_t *reuse_key(const GnawHarness *harness) {
    json_t *key = json_pack("[s]", harness->setup->str);
    for (guint i = 0; (harness->result || harness->backend->lower) && i < harness->kase->graph->n_inputs;
         i++) {
        GnawValue value = *harness->kase->graph->nodes[i].value;
        value.data = harness->held[i] ? value.data : NULL;
        json_array_append_new(key, gnaw_value_json(&value));
    }
    return key;
}

static json_t *list_indices(const GArray *indices, const bool *filter) {
    json_t *list = json_array();
    for (guint i = 0; i < indices->len; i++)
        if (!filter || filter[g_array_index(indices, guint, i)])
            json_array_append_new(list, json_integer(g_array_index(indices, guint, i)));
    return list;
}

char *gnaw_harness_text(const GnawCase *kase, int flags, const char *lowered, GError **error) {
    g_autoptr(json_t) given = lowered ? gnaw_json_parse(lowered, strlen(lowered), NULL) : NULL;
    const GnawBackend *backend = gnaw_backend_for(&kase->settings, flags & GNAW_WITH_COMMAND);
    g_auto(GnawHarness) harness = gnaw_harness_begin(
        (GnawHarness){.kase = kase, .backend = backend, .lowered = given}, flags & GNAW_WITH_OFFLOAD);
    if (!gnaw_harness_print_run(&harness, flags & GNAW_WITH_RUN, error))
        return NULL;
    const GnawPrinted *printed = harness.printed;
    g_autoptr(json_t) json =
        json_pack("{ss ss ss ss ss? ss ss ss ss? so so so so si so ss? ss?}", "imports", harness.imports->str,
                  "setup", flags & GNAW_WITH_RUN ? harness.setup->str : "", "definitions",
                  g_string_append(harness.definitions, harness.run->str)->str, "eager", harness.eager,
                  "compiled", harness.compiled, "trace", harness.trace->str, "compile", harness.compile->str,
                  "call", harness.call->str, "result", harness.result, "variables",
                  gnaw_json_words(printed->variables), "parameters", list_indices(printed->parameters, NULL),
                  "held", list_indices(printed->parameters, harness.held), "loaded",
                  list_indices(printed->loaded, NULL), "calls", gnaw_case_count_calls(kase), "reuse_key",
                  reuse_key(&harness), "lower", backend->lower, "ask", backend->ask);
    return gnaw_json_text(json);
}
