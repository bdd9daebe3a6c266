#include "fuzz.h"

#include "tensor/pt.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_tensor_file(data, size, gnaw_pt_recognises, gnaw_pt_parse);
    return 0;
}
