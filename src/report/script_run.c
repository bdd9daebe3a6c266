/* How repro.py sets torch up, runs the model, and judges what it sees. */
#include "graph/devices.h"
#include "graph/settings.h"
#include "graph/symbols.h"
#include "report/script.h"

/* python/gnaw/internals/canaries.py is how the overrun was found. */
static const char guard[] =
    "def allocate(shape, stride, dtype):\n"
    "    \"\"\"A margin after each of Inductor's buffers makes an overrun show every time.\"\"\"\n"
    "    size = max(0, 1 + sum((n - 1) * step for n, step in zip(shape, stride)))\n"
    "    memory = torch.full((size * dtype.itemsize + 1024,), 0xA5, dtype=torch.uint8)\n"
    "    margins.append(memory[-1024:])\n"
    "    return memory.view(dtype).as_strided(shape, stride).detach()\n\n\n"
    "margins = []\n"
    "torch._C._dynamo.guards._empty_strided_cpu = allocate\n";

static const char load_op[] =
    "@torch.library.custom_op(\"repro::load_input\", mutates_args=())\n"
    "def load_input(name: str, shape: list[int], stride: list[int], offset: int, dtype: torch.dtype,\n"
    "               device: str) -> torch.Tensor:\n"
    "    \"\"\"The inputs do not fit in memory together, so each is loaded when it is needed.\"\"\"\n"
    "    path = HERE / \"inputs\" / name\n"
    "    flat = torch.from_file(str(path), size=path.stat().st_size // dtype.itemsize, dtype=dtype)\n"
    "    return flat.to(device).as_strided(shape, stride, offset)\n\n\n"
    "@load_input.register_fake\n"
    "def _(name, shape, stride, offset, dtype, device):\n"
    "    size = offset + 1 + sum((n - 1) * step for n, step in zip(shape, stride))\n"
    "    return torch.empty(max(size, 0), dtype=dtype, device=device).as_strided(shape, stride, "
    "offset)\n\n\n";

static bool import_object(const json_t *arg, void *modules) {
    const char *name = gnaw_json_get_string(arg, "object");
    if (name && strchr(name, '.') && !g_str_has_prefix(name, "torch."))
        g_ptr_array_add(modules, g_strndup(name, strrchr(name, '.') - name));
    return true;
}

static void print_imports(GnawScript *script) {
    const json_t *settings = script->repro->kase->settings;
    g_autoptr(GPtrArray) modules =
        g_ptr_array_copy(script->printed->modules, (GCopyFunc)(void *)g_strdup, NULL);
    g_autoptr(json_t) constants = json_pack("[{sO*}{sO*}]", "dict", json_object_get(settings, "config"),
                                            "dict", json_object_get(settings, "options"));
    size_t index;
    json_t *entry;
    gnaw_arg_walk(constants, import_object, modules);
    json_array_foreach (json_object_get(settings, "imports"), index, entry)
        g_ptr_array_add(modules, g_strdup(json_string_value(entry)));
    const char *key;
    json_object_foreach (json_object_get(settings, "config"), key, entry)
        if (strstr(key, "config."))
            g_ptr_array_add(modules, g_strndup(key, strstr(key, "config.") + strlen("config") - key));
    if (json_array_size(json_object_get(settings, "path"))) {
        g_hash_table_add(script->imports, "sys");
        gnaw_print_constant(g_string_append(script->text, "\nsys.path[:0] = "),
                            json_object_get(settings, "path"));
        g_string_append_c(script->text, '\n');
    }
    g_autoptr(GHashTable) done = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < modules->len; i++)
        if (g_hash_table_add(done, modules->pdata[i]))
            g_string_append_printf(script->text, "import %s\n", (char *)modules->pdata[i]);
    g_auto(GStrv) backend = g_strsplit(gnaw_settings_backend(settings), ":", 2);
    if (backend[1] && !script->repro->test)
        g_string_append_printf(script->text, "from %s import %.*s as backend\n", backend[0],
                               (int)strcspn(backend[1], "."), backend[1]);
}

static void print_settings(GnawScript *script) {
    const json_t *settings = script->repro->kase->settings;
    g_autofree char *statements = gnaw_print_settings(settings);
    g_autoptr(GString) text = g_string_new(statements);
    gnaw_print_config(text, settings);
    g_string_append_printf(script->text, "%s%s\n\n", text->len ? "\n" : "", text->str);
}

static void print_marks(GnawScript *script) {
    g_autoptr(json_t) marks = gnaw_case_marks(script->repro->kase);
    for (guint i = 0; i < script->printed->parameters->len; i++) {
        guint input = g_array_index(script->printed->parameters, guint, i);
        for (int own = 0; own < 2; own++) {
            const json_t *axes = json_object_get(json_array_get(marks, input), own ? "own" : "static");
            if (json_array_size(axes) == 0)
                continue;
            g_string_append_printf(script->text, "    torch._dynamo.%s(%s, ",
                                   own ? "maybe_mark_dynamic" : "mark_static",
                                   script->printed->variables[input]);
            gnaw_print_constant(script->text, json_array_size(axes) > 1 ? axes : json_array_get(axes, 0));
            g_string_append(script->text, ")\n");
        }
    }
}

static void print_call(GnawScript *script) {
    const json_t *settings = script->repro->kase->settings;
    g_autoptr(GString) modes = g_string_new(NULL);
    if (gnaw_json_get_bool(settings, "inference"))
        g_string_append(modes, ", torch.inference_mode()");
    else if (!gnaw_json_get_bool(settings, "grad"))
        g_string_append(modes, ", torch.no_grad()");
    const char *device;
    json_t *dtype;
    json_object_foreach (json_object_get(settings, "autocast"), device, dtype)
        g_string_append_printf(modes, ", torch.autocast(\"%s\", torch.%s)", device, json_string_value(dtype));
    const json_t *attention = json_object_get(settings, "sdpa");
    for (size_t i = 0; i < json_array_size(attention); i++)
        g_string_append_printf(modes, "%storch.nn.attention.SDPBackend.%s",
                               i ? ", " : ", torch.nn.attention.sdpa_kernel([",
                               json_string_value(json_array_get(attention, i)));
    if (json_array_size(attention))
        g_string_append(modes,
                        gnaw_json_get_bool(settings, "sdpa_in_order") ? "], set_priority=True)" : "])");
    if (json_object_get(json_object_get(settings, "config"), "torch._inductor.config.fallback_random"))
        g_string_append(script->text, "    torch.manual_seed(0)\n");
    if (modes->len)
        g_string_append_printf(script->text, "    with %s:\n    ", modes->str + 2);
    g_string_append(script->text, "    output = function(");
    for (guint i = 0; i < script->printed->parameters->len; i++)
        g_string_append_printf(
            script->text, "%s%s", i ? ", " : "",
            script->printed->variables[g_array_index(script->printed->parameters, guint, i)]);
    g_string_append(script->text, ")\n");
}

/* Appends "(expression, seed), " for each tensor within a value that could take a gradient. */
static guint list_outputs(GString *list, const json_t *value, const char *expression, int seed) {
    guint count = 0;
    size_t index;
    json_t *item;
    json_array_foreach (json_object_get(value, "items"), index, item) {
        g_autofree char *inner = g_strdup_printf("%s[%zu]", expression, index);
        count += list_outputs(list, item, inner, seed);
    }
    if (value && !(gnaw_value_is_tensor(value) && gnaw_dtype_is_inexact(gnaw_value_layout(value).dtype)))
        return count;
    g_string_append_printf(list, "%s(%s, %d)", list->len ? ", " : "", expression, seed);
    return 1;
}

static char *output_expression(const GnawGraph *graph, size_t index) {
    return json_array_size(graph->outputs) > 1 ? g_strdup_printf("output[%zu]", index) : g_strdup("output");
}

static void print_backward(GnawScript *script) {
    const GnawGraph *graph = script->repro->kase->graph;
    g_autoptr(GString) list = g_string_new(NULL);
    guint count = 0;
    size_t index;
    json_t *output;
    json_array_foreach (graph->outputs, index, output) {
        const GnawNode *node = gnaw_graph_node_of(graph, output);
        g_autofree char *expression = output_expression(graph, index);
        count += node ? list_outputs(list, node->value, expression, gnaw_node_seed(node->name)) : 0;
    }
    if (count == 1 && g_str_has_prefix(list->str, "(output,"))
        g_string_append_printf(
            script->text,
            "    output.backward(torch.randn(output.shape, generator=torch.manual_seed(%s).to(output))\n",
            list->str + strlen("(output, "));
    else if (count)
        g_string_append_printf(script->text,
                               "    _roots = [(t, seed) for t, seed in [%s] if t.requires_grad]\n"
                               "    _noise = [torch.randn(t.shape, generator=torch.manual_seed(seed)).to(t) "
                               "for t, seed in _roots]\n"
                               "    torch.autograd.backward([t for t, _ in _roots], _noise)\n",
                               list->str);
}

static void print_return(GnawScript *script) {
    const GnawGraph *graph = script->repro->kase->graph;
    const json_t *difference = json_object_get(script->repro->verdict, "difference");
    const json_t *path = json_object_get(difference, "path");
    const char *what = gnaw_json_get_string(difference, "what");
    size_t index = gnaw_json_int_at(path, 0);
    g_autofree char *output = what ? output_expression(graph, index) : g_strdup("output");
    g_string_append(script->text, "    return ");
    if (!what || g_str_equal(what, "output") || index >= graph->n_inputs) {
        g_string_append(script->text, output);
        for (size_t depth = 1; depth < json_array_size(path); depth++)
            g_string_append_printf(script->text, "[%jd]", (intmax_t)gnaw_json_int_at(path, depth));
    } else {
        bool gradient = g_str_equal(what, "gradient");
        g_string_append_printf(script->text, "%s%s%s",
                               gradient && json_object_get(graph->nodes[index].value, "non_leaf") ? "_" : "",
                               script->printed->variables[index], gradient ? ".grad" : "");
    }
    g_string_append(script->text, "\n\n\n");
}

bool gnaw_script_define(GnawScript *script, bool marks, GError **error) {
    print_imports(script);
    print_settings(script);
    if (script->printed->n_loads) {
        g_string_append(script->text, load_op);
        gnaw_case_add_hashes(script->repro->kase, script->files);
    }
    g_string_append_printf(script->text, "%s\n\ndef run(function):\n", script->printed->source);
    if (!gnaw_script_inputs(script, error))
        return false;
    if (marks)
        print_marks(script);
    print_call(script);
    if (gnaw_json_get_bool(script->repro->kase->settings, "backward"))
        print_backward(script);
    uint64_t gpus = gnaw_case_gpus(script->repro->kase);
    for (int index = 0; !json_object_get(script->repro->verdict, "difference") && gpus; index++, gpus >>= 1)
        if (gpus & 1)
            g_string_append_printf(script->text, "    torch.cuda.synchronize(%d)\n", index);
    print_return(script);
    return true;
}

void gnaw_script_check(GnawScript *script, const char *compiled) {
    const GnawRepro *repro = script->repro;
    const json_t *difference = json_object_get(repro->verdict, "difference");
    bool overrun = gnaw_json_get_bool(repro->verdict, "overrun");
    int n_calls = gnaw_case_count_calls(repro->kase);
    g_autoptr(GString) indents = g_string_new(repro->runs > 1 ? "    " : "");
    const char *indent = indents->str;
    GString *text = script->text;
    g_string_append_printf(text, "%s%srun(model)\n", overrun ? guard : "", difference ? "expected = " : "");
    if (repro->runs > 1)
        g_string_append_printf(
            text, "for _ in range(%u):  # it does not fail every time\n    torch.compiler.reset()\n",
            repro->runs);
    if (repro->hang_limit) {
        g_hash_table_add(script->imports, "faulthandler");
        g_string_append_printf(text, "%sfaulthandler.dump_traceback_later(%.0f, exit=True)\n", indent,
                               repro->hang_limit);
    }
    if (n_calls > 1) {
        g_string_append_printf(
            text,
            "%scompiled = %s\n"
            "%sfor _ in range(%d):  # CUDA graphs are warmed up, recorded, and then replayed\n"
            "%s    torch.compiler.cudagraph_mark_step_begin()\n",
            indent, compiled, indent, n_calls, indent);
        indent = g_string_append(indents, "    ")->str;
        compiled = "compiled";
    }
    g_string_append_printf(text, "%s%srun(%s)\n", indent, difference ? "actual = " : "", compiled);
    if (repro->hang_limit)
        g_string_append(text, "faulthandler.cancel_dump_traceback_later()\n");
    if (overrun)
        g_string_append_printf(text,
                               "%sassert all((margin == 0xA5).all() for margin in margins), \"a kernel wrote "
                               "past its buffer\"\n",
                               indent);
    if (!difference)
        return;
    g_string_append_printf(text, "%storch.testing.assert_close(actual, expected, ", indent);
    if (json_object_get(difference, "rtol"))
        g_string_append_printf(text, "rtol=%.3g, atol=%.3g, ", gnaw_json_get_number(difference, "rtol"),
                               gnaw_json_get_number(difference, "atol"));
    g_string_append(text, "equal_nan=True)\n");
}
