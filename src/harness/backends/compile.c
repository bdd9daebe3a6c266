/* torch.compile, with Inductor or with any other backend. */
#include "graph/symbols.h"
#include "harness/harness.h"

static void print(GnawHarness *harness) {
    const GnawSettings *settings = &harness->kase->settings;
    const char *backend = gnaw_settings_backend(settings), *colon = strchr(backend, ':');
    GString *call = gnaw_harness_new_text(harness, "torch.compile(model, fullgraph=True");
    if (gnaw_case_is_dynamic(harness->kase))
        g_string_append(call, ", dynamic=True");
    if (harness->repro && g_str_has_prefix(backend, "__main__:")) {
        g_string_append_printf(call, ", backend=%s", colon + 1);
    } else if (colon) {
        g_string_append_printf(harness->imports, "from %.*s import %.*s as backend\n", (int)(colon - backend),
                               backend, (int)strcspn(colon + 1, "."), colon + 1);
        g_string_append_printf(call, ", backend=backend%s", strchrnul(colon, '.'));
    } else if (!g_str_equal(backend, "inductor")) {
        gnaw_print_string(g_string_append(call, ", backend="), backend);
    }
    if (settings->mode)
        gnaw_print_string(g_string_append(call, ", mode="), settings->mode);
    if (settings->options.count)
        gnaw_print_constant(g_string_append(call, ", options="), &settings->options);
    harness->compiled = g_string_append_c(call, ')')->str;
    harness->marks_sizes = true;
}

const GnawBackend gnaw_backend_inductor = {.name = "inductor",
                                           .has_kernels = true,
                                           .has_gradients = true,
                                           .can_offload = true,
                                           .warm_up = "inductor",
                                           .earlier = (const char *const[]){"eager", "aot_eager", NULL},
                                           .print = print};
const GnawBackend gnaw_backend_dynamo = {.has_gradients = true,
                                         .can_offload = true,
                                         .warm_up = "aot_eager",
                                         .earlier = (const char *const[]){"eager", NULL},
                                         .print = print};
