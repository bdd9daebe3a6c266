#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_autoptr(GError) error = NULL;
    g_autoptr(GnawCase) kase = gnaw_case_parse((const char *)data, size, "tensors", &error);
    fuzz_check_outcome(kase, error);
    fuzz_use_case(kase);
    return 0;
}
