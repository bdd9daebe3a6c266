/* The harness and the repro of a case whose ops are StableHLO's. They need only jaxlib, which brings NumPy
 * and ml_dtypes with it. */
#include "base/file.h"
#include "harness/repro.h"
#include "print/print.h"

enum { MAX_INLINE_ELEMENTS = 64 };

static const char imports[] = "import ml_dtypes  # adds bfloat16 and others to NumPy\n"
                              "import numpy\n"
                              "from jaxlib import _jax, xla_client\n\n";

static const char functions[] =
    "UNOPTIMISED = {\n"
    "    \"xla_backend_optimization_level\": 0,\n"
    "    \"xla_disable_hlo_passes\": \"algsimp,constant_folding,cse,dot-merger,fusion,reshape-mover,\"\n"
    "    \"simplify-fp-conversions,simplify-while-loops,simplify-conditional,transpose-folding\",\n"
    "}\n"
    "client = xla_client.make_cpu_client(asynchronous=False)\n"
    "devices = client.local_devices()[:1]\n\n\n"
    "class Unsharded(_jax.SingleDeviceSharding):\n"
    "    memory_kind = None\n\n"
    "    def _to_xla_hlo_sharding(self, rank):\n"
    "        return xla_client.HloSharding.replicate()\n\n\n"
    "def build(module, **flags):\n"
    "    options = xla_client.CompileOptions()\n"
    "    options.env_option_overrides = list(flags.items())\n"
    "    return client.compile_and_load(module, devices, options)\n\n\n"
    "def call(executable, inputs):\n"
    "    kinds = [type(\"Type\", (), {\"shape\": x.shape, \"dtype\": x.dtype, \"weak_type\": False}) for x "
    "in inputs]\n"
    "    place = Unsharded(devices[0])\n"
    "    given = [_jax.batched_device_put(kind, place, [x], devices, enable_x64=True) for kind, x in "
    "zip(kinds, inputs)]\n"
    "    results = executable.execute_sharded(given).disassemble_into_single_device_arrays()\n"
    "    return [x._single_device_array_to_np_array_did_copy()[0].copy() for (x,) in results]\n\n\n";

static bool print_data(GString *text, const GnawCase *kase, const GnawNode *input, GHashTable *files,
                       GError **error) {
    const char *dtype = input->value->dtype->name;
    GnawTensor tensor;
    g_autoptr(GBytes) bytes = gnaw_case_map_input(kase, input, &tensor, error);
    if (!bytes)
        return false;
    g_autoptr(GString) elements = g_string_new(NULL);
    int64_t count = gnaw_tensor_count(&tensor);
    for (int64_t i = 0; count <= MAX_INLINE_ELEMENTS && i < count; i++)
        gnaw_tensor_append_element(g_string_append(elements, i ? ", " : ""), tensor.dtype,
                                   gnaw_tensor_at(&tensor, i));
    g_string_replace(elements, "torch.", "numpy.", 0);
    if (count <= MAX_INLINE_ELEMENTS) {
        g_string_append_printf(text, "numpy.array([%s], \"%s\")", elements->str, dtype);
    } else {
        g_hash_table_add(files, (char *)input->value->data);
        g_string_append_printf(text, "numpy.fromfile(INPUTS / \"%s\", \"%s\")", input->value->data, dtype);
    }
    return true;
}

static void print_fill(GString *text, const GnawNode *input, int64_t count) {
    const GnawArg *fill = input->value->fill;
    if (g_strcmp0(gnaw_arg_string(fill), "randn") == 0)
        g_string_append_printf(text, "numpy.random.RandomState(%d).randn(%jd)", gnaw_node_seed(input->name),
                               (intmax_t)count);
    else if (g_strcmp0(gnaw_arg_string(fill), "arange") == 0)
        g_string_append_printf(text, "numpy.arange(%jd)", (intmax_t)count);
    else
        g_string_append_printf(text, "numpy.full(%jd, %jd)", (intmax_t)count, (intmax_t)gnaw_arg_int(fill));
    g_string_append_printf(text, ".astype(\"%s\")", input->value->dtype->name);
}

static bool print_harness(GString *text, const GnawCase *kase, GHashTable *files, GError **error) {
    g_string_append_printf(text, "%sinputs = [\n", functions);
    gnaw_foreach_input (input, kase->graph) {
        const GnawValue *value = input->value;
        if (!value->dtype || !gnaw_dtype_in_mlir(value->dtype) || value->stride ||
            !gnaw_value_is_dense(value))
            return gnaw_bad_input(error, "input %s of the module is no row-major tensor", input->name);
        GnawTensor layout = gnaw_value_layout(value);
        g_string_append(text, "    ");
        if (value->fill)
            print_fill(text, input, gnaw_tensor_count(&layout));
        else if (!print_data(text, kase, input, files, error))
            return false;
        gnaw_print_numbers(g_string_append(text, ".reshape(["), value->shape, value->rank);
        g_string_append(text, "]),\n");
    }
    g_string_append(text, "]\n");
    return true;
}

char *gnaw_module_harness_text(const GnawCase *kase, GError **error) {
    g_autoptr(GString) text = g_string_new(imports);
    g_autoptr(GHashTable) files = g_hash_table_new(g_str_hash, g_str_equal);
    return print_harness(text, kase, files, error) ? g_string_free(g_steal_pointer(&text), FALSE) : NULL;
}

static void print_check(GString *text, const GnawRepro *repro) {
    const GnawWrongValue *wrong = &repro->verdict->wrong;
    const char *indent = repro->runs > 1 ? "    " : "";
    g_string_append(text, "module = (HERE / \"" GNAW_MODULE_FILE "\").read_text(\"utf-8\")\n");
    if (wrong->what)
        g_string_append_printf(text, "expected = call(build(module, **UNOPTIMISED), inputs)[%jd]\n",
                               (intmax_t)wrong->path[0]);
    else if (repro->without_compiler)
        return;
    if (repro->hang_limit)
        g_string_append_printf(text, "faulthandler.dump_traceback_later(%.0f, exit=True)\n",
                               repro->hang_limit);
    if (repro->runs > 1)
        g_string_append_printf(text, "for _ in range(%u):  # it does not fail every time\n", repro->runs);
    g_string_append_printf(text, "%sresults = call(build(module%s), inputs)\n", indent,
                           repro->without_compiler ? ", **UNOPTIMISED" : "");
    if (!wrong->what)
        return;
    g_string_append_printf(text, "%sactual = results[%jd]\n%s", indent, (intmax_t)wrong->path[0], indent);
    if (wrong->tolerance.rtol > 0 || wrong->tolerance.atol > 0)
        g_string_append_printf(text,
                               "wide = complex if numpy.iscomplexobj(actual) else float\n%s"
                               "numpy.testing.assert_allclose(actual.astype(wide), expected.astype(wide), "
                               "rtol=%.3g, atol=%.3g)\n",
                               indent, wrong->tolerance.rtol, wrong->tolerance.atol);
    else
        g_string_append(text, "numpy.testing.assert_array_equal(actual, expected)\n");
}

bool gnaw_repro_write_module(const GnawRepro *repro, GError **error) {
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GHashTable) files = g_hash_table_new(g_str_hash, g_str_equal);
    gnaw_repro_print_title(text, repro);
    if (repro->test) {
        g_string_append(text, "import os\nimport pathlib\nimport subprocess\n\n");
        if (!repro->without_compiler)
            gnaw_repro_print_command(text, repro);
    } else {
        g_string_append_printf(text,
                               "%simport pathlib\n\n%sHERE = pathlib.Path(__file__).resolve().parent\n"
                               "INPUTS = HERE / \"inputs\"\n",
                               repro->hang_limit ? "import faulthandler\n" : "", imports);
        if (!print_harness(text, repro->kase, files, error))
            return false;
        print_check(text, repro);
    }
    g_autofree char *path = g_build_filename(repro->folder, GNAW_MODULE_FILE, NULL);
    g_autofree char *module = gnaw_module_text(repro->kase);
    return gnaw_file_write_text(path, repro->module ? repro->module : module, error) &&
           gnaw_repro_save(repro, text->str, files, error);
}
