#include "fuzz.h"

#include "tensor/npz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_tensor_file(data, size, gnaw_npz_recognises, gnaw_npz_parse);
    return 0;
}
