/* The statements that put a case's settings in force for a whole process. */
#include "graph/print.h"

static void print_call(GString *text, const char *function, const json_t *argument) {
    if (!argument)
        return;
    g_string_append_printf(text, "torch.%s(", function);
    gnaw_print_constant(text, argument);
    g_string_append(text, ")\n");
}

static void print_assignment(GString *text, const char *prefix, const char *name, const char *suffix,
                             const json_t *value) {
    g_string_append_printf(text, "%s%s%s = ", prefix, name, suffix);
    gnaw_print_constant(text, value);
    g_string_append_c(text, '\n');
}

char *gnaw_print_settings(const json_t *settings) {
    GString *text = g_string_new(NULL);
    print_call(text, "set_num_threads", json_object_get(settings, "threads"));
    print_call(text, "set_float32_matmul_precision", json_object_get(settings, "matmul_precision"));
    print_call(text, "set_flush_denormal", json_object_get(settings, "flush_denormal"));
    print_call(text, "cuda.set_device", json_object_get(settings, "device"));
    if (json_object_get(settings, "default_dtype"))
        g_string_append_printf(text, "torch.set_default_dtype(torch.%s)\n",
                               gnaw_json_get_string(settings, "default_dtype"));
    if (gnaw_json_get_bool(settings, "deterministic") || gnaw_json_get_string(settings, "deterministic"))
        g_string_append_printf(text, "torch.use_deterministic_algorithms(True%s)\n",
                               gnaw_json_get_string(settings, "deterministic") ? ", warn_only=True" : "");
    const char *name;
    json_t *value;
    json_object_foreach (json_object_get(settings, "flags"), name, value)
        if (g_str_equal(name, "cuda.allow_fp16_bf16_reduction_math_sdp"))
            print_call(text, "backends.cuda.allow_fp16_bf16_reduction_math_sdp", value);
        else
            print_assignment(text, "torch.backends.", name, "", value);
    json_object_foreach (json_object_get(settings, "fp32_precision"), name, value)
        print_assignment(text, "torch.backends.", name, ".fp32_precision", value);
    return g_string_free(text, FALSE);
}

void gnaw_print_config(GString *text, const json_t *settings) {
    const char *name;
    json_t *value;
    json_object_foreach (json_object_get(settings, "config"), name, value)
        print_assignment(text, "", name, "", value);
}
