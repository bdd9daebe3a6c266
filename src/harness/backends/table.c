#include "harness/backend.h"

extern const GnawBackend gnaw_backend_inductor, gnaw_backend_aoti, gnaw_backend_export, gnaw_backend_xla,
    gnaw_backend_command, gnaw_backend_dynamo;

static const GnawBackend *const named[] = {&gnaw_backend_inductor, &gnaw_backend_aoti, &gnaw_backend_export,
                                           &gnaw_backend_xla};

const GnawBackend *gnaw_backend_for(const GnawSettings *settings, bool has_command) {
    for (size_t i = 0; !has_command && i < G_N_ELEMENTS(named); i++)
        if (g_str_equal(named[i]->name, gnaw_settings_backend(settings)))
            return named[i];
    return has_command ? &gnaw_backend_command : &gnaw_backend_dynamo;
}

const char *gnaw_backend_stage(const char *name) {
    return g_str_equal(name, "eager") ? "dynamo" : g_str_equal(name, "aot_eager") ? "aot-autograd" : name;
}
