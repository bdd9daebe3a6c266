#include "base/file.h"
#include "graph/devices.h"
#include "harness/harness.h"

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

/* Returns the expression for the function under test. */
static const char *define_compiled(const GnawHarness *harness, GString *text) {
    if (harness->repro->without_compiler || !harness->result)
        return harness->repro->without_compiler ? harness->eager : harness->compiled;
    g_autoptr(GString) body = g_string_new(NULL);
    g_string_printf(body, "\n%s%s%s%sreturn %s", harness->trace->str, harness->compile->str,
                    harness->repro->verdict->draws ? "torch.manual_seed(0)\n" : "", harness->call->str,
                    harness->result);
    g_string_replace(body, "\n", "\n    ", 0);
    g_string_append_printf(text, "def compiled(%s):%s\n\n\n", harness->parameters, body->str);
    return "compiled";
}

static void print_check(GnawHarness *harness, GString *text) {
    const GnawRepro *repro = harness->repro;
    const GnawVerdict *verdict = repro->verdict;
    const char *compiled = define_compiled(harness, text);
    int n_calls = gnaw_case_count_calls(repro->kase);
    GString *indent = gnaw_harness_new_text(harness, repro->runs > 1 ? "    " : "");
    g_string_append_printf(text, "%s%srun(%s)\n", verdict->overrun ? guard : "",
                           verdict->wrong.what ? "expected = " : "", harness->eager);
    if (repro->runs > 1)
        g_string_append_printf(
            text, "for _ in range(%u):  # it does not fail every time\n    torch.compiler.reset()\n",
            repro->runs);
    if (repro->hang_limit) {
        g_hash_table_add(harness->standard, "faulthandler");
        g_string_append_printf(text, "%sfaulthandler.dump_traceback_later(%.0f, exit=True)\n", indent->str,
                               repro->hang_limit);
    }
    if (n_calls > 1) {
        g_string_append_printf(
            text,
            "%scompiled = %s\n"
            "%sfor _ in range(%d):  # CUDA graphs are warmed up, recorded, and then replayed\n"
            "%s    torch.compiler.cudagraph_mark_step_begin()\n",
            indent->str, compiled, indent->str, n_calls, indent->str);
        g_string_append(indent, "    ");
        compiled = "compiled";
    }
    g_string_append_printf(text, "%s%srun(%s)\n", indent->str, verdict->wrong.what ? "actual = " : "",
                           compiled);
    if (verdict->overrun)
        g_string_append_printf(text,
                               "%sassert all((margin == 0xA5).all() for margin in margins), \"a kernel wrote "
                               "past its buffer\"\n",
                               indent->str);
    if (repro->hang_limit)
        g_string_append(text, "faulthandler.cancel_dump_traceback_later()\n");
    if (!verdict->wrong.what)
        return;
    g_string_append_printf(text, "%storch.testing.assert_close(actual, expected, ", indent->str);
    if (verdict->wrong.tolerance.rtol >= 0)
        g_string_append_printf(text, "rtol=%.3g, atol=%.3g, ", verdict->wrong.tolerance.rtol,
                               verdict->wrong.tolerance.atol);
    g_string_append(text, harness->backend->lower && gnaw_case_gpus(repro->kase)
                              ? "equal_nan=True, check_device=False)\n"
                              : "equal_nan=True)\n");
}

void gnaw_repro_print_title(GString *text, const GnawRepro *repro) {
    const char *torch = repro->kase->settings.torch;
    g_autofree char *title =
        g_strdup_printf("%s%s%s: %s", gnaw_verdict_name(repro->verdict), torch ? " in torch " : "",
                        torch ? torch : "", repro->verdict->signature);
    gnaw_print_string(g_string_append(text, "\"\""), title);
    g_string_append(text, "\"\"\n\n");
}

static void print_head(const GnawHarness *harness, GString *text) {
    const GnawSettings *settings = &harness->kase->settings;
    bool has_files = g_hash_table_size(harness->files);
    gnaw_repro_print_title(text, harness->repro);
    if (has_files)
        g_hash_table_add(harness->standard, "pathlib");
    if (settings->path.count)
        g_hash_table_add(harness->standard, "sys");
    g_autoptr(GList) modules = g_list_sort(g_hash_table_get_keys(harness->standard), (GCompareFunc)strcmp);
    for (const GList *module = modules; module; module = module->next)
        g_string_append_printf(text, "import %s\n%s", (char *)module->data, module->next ? "" : "\n");
    g_string_append(text, "import torch\n");
    if (settings->path.count) {
        gnaw_print_constant(g_string_append(text, "\nsys.path[:0] = "), &settings->path);
        g_string_append_c(text, '\n');
    }
    g_string_append_printf(text, "%s%s%s%s\n\n", harness->imports->str,
                           has_files || harness->setup->len ? "\n" : "",
                           has_files ? "INPUTS = pathlib.Path(__file__).resolve().parent / \"inputs\"\n" : "",
                           harness->setup->str);
}

bool gnaw_repro_save(const GnawRepro *repro, const char *text, GHashTable *files, GError **error) {
    g_autofree char *path = g_build_filename(repro->folder, "repro.py", NULL);
    g_autofree char *inputs = g_build_filename(repro->folder, "inputs", NULL);
    g_autoptr(GList) hashes = g_hash_table_get_keys(files);
    for (const GList *hash = hashes; hash; hash = hash->next)
        if (!gnaw_file_make_folder(inputs, error) ||
            !gnaw_store_share(repro->kase->store, inputs, hash->data, false, error))
            return false;
    g_autofree char *test = g_build_filename(repro->folder, GNAW_TEST_FILE, NULL);
    return (!repro->test || gnaw_file_write_private(test, repro->test, error)) &&
           gnaw_file_write(path, text, strlen(text), false, error);
}

bool gnaw_repro_write(const GnawRepro *repro, GError **error) {
    if (repro->kase->source)
        return gnaw_repro_write_source(repro, error);
    if (repro->kase->module)
        return gnaw_repro_write_module(repro, error);
    const GnawBackend *backend = gnaw_backend_for(&repro->kase->settings, repro->test);
    if (backend->lower && !repro->verdict->lowered)
        return gnaw_cannot(error, "the query failed before the backend was given the graph: %s",
                           repro->verdict->message);
    g_auto(GnawHarness) harness = gnaw_harness_begin(
        (GnawHarness){
            .kase = repro->kase, .backend = backend, .repro = repro, .lowered = repro->verdict->lowered},
        repro->offload);
    if (!gnaw_harness_print_run(&harness, true, error))
        return false;
    GString *text = gnaw_harness_new_text(&harness, NULL), *ending = gnaw_harness_new_text(&harness, NULL);
    if (backend->ask)
        g_string_printf(ending, "run(%s)\n%s", harness.eager,
                        repro->without_compiler ? "" : harness.call->str);
    else
        print_check(&harness, ending);
    print_head(&harness, text);
    g_string_append_printf(text, "%s%s%s", harness.definitions->str, harness.run->str, ending->str);

    return gnaw_repro_save(repro, text->str, harness.files, error);
}
