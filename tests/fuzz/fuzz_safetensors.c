#include "fuzz.h"

#include "tensor/safetensors.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_tensor_file(data, size, gnaw_safetensors_recognises, gnaw_safetensors_parse);
    return 0;
}
