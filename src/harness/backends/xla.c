/* XLA's CPU compiler. The harness holds the StableHLO that python/gnaw/backends/xla.py lowered, and hands it
 * to jaxlib. */
#include "harness/harness.h"

static const char compile[] = "client = xla_client.make_cpu_client(asynchronous=False)\n"
                              "executable = client.compile_and_load(STABLEHLO, client.local_devices()[:1])\n";

static const char execute[] =
    "results = [t.new_empty(t.shape, device=\"cpu\").copy_(t.detach()) for t in tensors]\n"
    "results = [_jax.dlpack_managed_tensor_to_buffer(t.__dlpack__(), client.local_devices()[0], None) for t "
    "in results]\n"
    "results = executable.execute_sharded(results).disassemble_into_single_device_arrays()\n"
    "results = [torch.from_dlpack(_jax.buffer_to_dlpack_managed_tensor(t.block_until_ready())) for (t,) in "
    "results]\n";

static void print_module(GString *text, const char *module) {
    g_string_append(text, "STABLEHLO = '''\n");
    for (; module && *module; module++)
        g_string_append_c(g_string_append(text, *module == '\\' || *module == '\'' ? "\\" : ""), *module);
    g_string_append(text, "'''\n\n\n");
}

static void print_constants(GString *text, const json_t *constants) {
    size_t index;
    json_t *constant;
    json_array_foreach (constants, index, constant) {
        gnaw_print_json_constant(g_string_append(text, "tensors.append(torch.tensor("),
                                 json_object_get(constant, "values"));
        gnaw_print_json_constant(g_string_append(text, ", dtype="), json_object_get(constant, "dtype"));
        gnaw_print_json_constant(g_string_append(text, ").view("), json_object_get(constant, "shape"));
        g_string_append(text, "))\n");
    }
}

static void print_returned(GString *text, const json_t *returned) {
    size_t index;
    json_t *item;
    if (json_is_object(returned)) {
        g_string_append_printf(text, "results[%jd]%s", (intmax_t)gnaw_json_get_int(returned, "result"),
                               gnaw_json_get_bool(returned, "number") ? ".item()" : "");
    } else if (json_is_array(returned)) {
        g_string_append_c(text, '[');
        json_array_foreach (returned, index, item)
            print_returned(g_string_append(text, index ? ", " : ""), item);
        g_string_append_c(text, ']');
    } else {
        g_string_append(text, "None");
    }
}

static void print(GnawHarness *harness) {
    const json_t *lowered = harness->lowered, *updated = json_object_get(lowered, "updated");
    const char *version = gnaw_json_get_string(lowered, "jaxlib");
    GString *call = g_string_append(harness->call, "tensors = ["),
            *result = gnaw_harness_new_text(harness, NULL);
    gnaw_print_one_line(g_string_append(harness->imports, "from jaxlib import _jax, xla_client  # jaxlib "),
                        version ? version : "");
    g_string_append_c(harness->imports, '\n');
    print_module(harness->definitions, gnaw_json_get_string(lowered, "text"));
    g_string_append(harness->compile, compile);
    gnaw_foreach_parameter (index, harness)
        if (harness->kase->graph->nodes[index].value->dtype)
            g_string_append_printf(call, "%s%s", g_str_has_suffix(call->str, "[") ? "" : ", ",
                                   harness->printed->variables[index]);
    print_constants(g_string_append(call, "]\n"), json_object_get(lowered, "constants"));
    g_string_append(call, execute);
    for (size_t i = 0; i < json_array_size(updated); i++)
        g_string_append_printf(call, "tensors[%jd].detach().copy_(results[-%zu])\n",
                               (intmax_t)gnaw_json_int_at(updated, i), json_array_size(updated) - i);
    print_returned(result, json_object_get(lowered, "returned"));
    harness->result = result->str;
}

const GnawBackend gnaw_backend_xla = {
    .name = "xla", .warm_up = "stablehlo", .lower = "gnaw.backends.xla:lower", .print = print};
