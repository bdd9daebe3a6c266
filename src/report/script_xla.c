/* The form of repro.py for XLA. It holds the StableHLO that failed, and hands that to jaxlib. */
#include "report/script.h"

static const char execute[] =
    "    client = xla_client.make_cpu_client(asynchronous=False)\n"
    "    device = client.local_devices()[0]\n"
    "    executable = client.compile_and_load(STABLEHLO, [device])\n"
    "    packed = [x.detach().cpu().resolve_conj().resolve_neg().contiguous().view(-1).view(x.shape) "
    "for x in inputs]\n"
    "    buffers = [_jax.dlpack_managed_tensor_to_buffer(x.__dlpack__(), device, None) for x in packed]\n"
    "    arrays = executable.execute_sharded(buffers).disassemble_into_single_device_arrays()\n"
    "    results = [torch.from_dlpack(_jax.buffer_to_dlpack_managed_tensor(x.block_until_ready())) "
    "for (x,) in arrays]\n";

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
        gnaw_print_constant(g_string_append(text, "    inputs.append(torch.tensor("),
                            json_object_get(constant, "values"));
        gnaw_print_constant(g_string_append(text, ", dtype="), json_object_get(constant, "dtype"));
        gnaw_print_constant(g_string_append(text, ").view("), json_object_get(constant, "shape"));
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

bool gnaw_script_xla(GnawScript *script, GError **error) {
    const json_t *program = json_object_get(script->repro->verdict, "stablehlo");
    const json_t *updated = json_object_get(program, "updated");
    GString *text = script->text;
    if (!program)
        return gnaw_cannot(error, "the query failed before XLA was given the graph: %s",
                           gnaw_json_get_string(script->repro->verdict, "message"));
    g_string_append(text, "from jaxlib import _jax, xla_client");
    gnaw_print_one_line(g_string_append(text, "  # jaxlib "), gnaw_json_get_string(program, "jaxlib"));
    g_string_append_c(text, '\n');
    if (!gnaw_script_define(script, false, error))
        return false;
    print_module(text, gnaw_json_get_string(program, "text"));
    g_string_append(text, "def xla(*inputs):\n    inputs = [x for x in inputs if torch.is_tensor(x)]\n");
    print_constants(text, json_object_get(program, "constants"));
    g_string_append(text, execute);
    for (size_t i = 0; i < json_array_size(updated); i++)
        g_string_append_printf(text, "    inputs[%jd].detach().copy_(results[-%zu])\n",
                               (intmax_t)gnaw_json_int_at(updated, i), json_array_size(updated) - i);
    print_returned(g_string_append(text, "    return "), json_object_get(program, "returned"));
    g_string_append(text, "\n\n\n");
    gnaw_script_check(script, "xla");
    return true;
}
