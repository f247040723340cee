// SPDX-License-Identifier: MIT
// A CUDA program for simulated cards, which knows nothing of hetsched.
//
//   cuda-burst LAUNCHES MICROSECONDS
//
// It keeps the card busy with so many kernels of that length, and prints when that began and ended,
// in nanoseconds. With none, it only starts the driver.
#include "cuda/double/abi.hpp"
#include "cuda/double/card/model.hpp"

#include <cuda.h>

#include <cstdio>
#include <cstdlib>

namespace {

void must(CUresult result, unsigned line = __builtin_LINE()) {
    if (result != CUDA_SUCCESS) {
        std::fprintf(stderr, "cuda-burst: line %u: CUDA error %d\n", line, result);
        std::exit(1);
    }
}

} // namespace

int main(int argc, char **argv) {
    must(argc == 3 ? cuInit(0) : CUDA_ERROR_INVALID_VALUE);
    const long launches = std::atol(argv[1]);
    if (launches == 0) {
        return 0;
    }
    std::size_t total = 0;
    CUcontext context = nullptr;
    CUdeviceptr buffer = 0;
    CUmodule module = nullptr;
    CUfunction function = nullptr;
    must(cuDeviceTotalMem(&total, 0)); // as CUDA's runtime does
    must(cuDevicePrimaryCtxRetain(&context, 0));
    must(cuCtxSetCurrent(context));
    must(cuMemAlloc(&buffer, 4096));
    must(cuModuleLoadData(&module, cuda_double::simulated_image));
    must(cuModuleGetFunction(&function, module, "kernel"));

    cuda_double::card::Kernel kernel{std::chrono::microseconds(std::atol(argv[2]))};
    void *argument = &kernel;
    const auto began = std::chrono::steady_clock::now();
    for (long i = 1; i <= launches; ++i) {
        must(cuLaunchKernel(function, 128, 1, 1, 256, 1, 1, 0, nullptr, &argument, nullptr));
        if (i % 50 == 0 || i == launches) {
            must(cuStreamSynchronize(nullptr));
        }
    }
    std::printf("%ld %ld\n", began.time_since_epoch().count(),
                std::chrono::steady_clock::now().time_since_epoch().count());
}
