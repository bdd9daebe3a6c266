#include "fuzz.h"

#include "tensor/npy.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_autoptr(GBytes) bytes = g_bytes_new_static(data, size);
    if (!gnaw_npy_recognises(bytes))
        return 0;
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) tensors = gnaw_npy_parse(bytes, &error);
    fuzz_check_outcome(tensors, error);
    fuzz_use_tensors(tensors);
    return 0;
}
