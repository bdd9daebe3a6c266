#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) json = gnaw_json_parse((const char *)data, size, &error);
    g_autoptr(GnawCase) kase = json ? gnaw_case_new(json, "tensors", &error) : NULL;
    fuzz_check_outcome(kase, error);
    fuzz_use_case(kase);
    return 0;
}
