#include "fuzz.h"

#include "tensor/npy.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_tensor_file(data, size, gnaw_npy_recognises, gnaw_npy_parse);
    return 0;
}
