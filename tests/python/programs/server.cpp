// server PACKAGE [FIRST]: runs a package twice on the numbers 0 to 23, or with another first one.
#include <ATen/ops/arange.h>
#include <torch/csrc/inductor/aoti_package/model_package_loader.h>

#include <cmath>
#include <cstdio>

int main(int argc, char **argv) {
    torch::inductor::AOTIModelPackageLoader package(argv[1]);
    at::Tensor input = at::arange(24, at::kFloat).reshape({3, 8});
    if (argc > 2)
        input.data_ptr<float>()[0] = std::strtof(argv[2], nullptr);
    for (int turn = 0; turn < 2; turn++)
        std::printf("first number %a\n", package.run({input})[0].data_ptr<float>()[0]);
}
