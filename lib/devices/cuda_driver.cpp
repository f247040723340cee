// SPDX-License-Identifier: MIT
#ifdef HETSCHED_CUDA
#include "devices/cuda_driver.hpp"

#include "devices/symbols.hpp"

#include <dlfcn.h>

#include <optional>

namespace hetsched::detail {
namespace {

std::optional<CudaDriver> load_cuda_driver() {
    // Never closed: a started driver has threads of its own.
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr) {
        return std::nullopt;
    }
    CudaDriver driver;
    bool complete = true;
#define HETSCHED_QUOTE(name) #name
#define HETSCHED_FIND(name)                                                                        \
    complete = complete && find_symbol(library, HETSCHED_QUOTE(name), driver.name);
    HETSCHED_CUDA_FUNCTIONS(HETSCHED_FIND)
#undef HETSCHED_FIND
#undef HETSCHED_QUOTE
    find_symbol(library, "cuFuncGetParamInfo", driver.cuFuncGetParamInfo);
    return complete ? std::optional(driver) : std::nullopt;
}

const char *remedy(CUresult status) {
    switch (status) {
    case CUDA_ERROR_OUT_OF_MEMORY:
        return "use less memory, or declare it with Options::memory() so that tasks take turns";
    case CUDA_ERROR_INVALID_VALUE:
        return "check the sizes against the card's limits";
    case CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES:
        return "use fewer threads in a block";
    case CUDA_ERROR_LAUNCH_TIMEOUT:
        return "make steps shorter, since a card with a display limits a kernel's time";
    case CUDA_ERROR_ASSERT:
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_LAUNCH_FAILED:
    case CUDA_ERROR_MISALIGNED_ADDRESS:
        return "a kernel faulted, which ends this process's use of the card; check its indices "
               "with compute-sanitizer";
    case CUDA_ERROR_INVALID_IMAGE:
    case CUDA_ERROR_INVALID_PTX:
        return "give PTX, a cubin or a fatbin that the toolkit made";
    case CUDA_ERROR_NO_BINARY_FOR_GPU:
        return "compile for this card, or include PTX";
    case CUDA_ERROR_UNSUPPORTED_PTX_VERSION:
        return "update the driver, or use an older toolkit";
    case CUDA_ERROR_DEVICE_UNAVAILABLE:
        return "another process has the card in exclusive mode; see `nvidia-smi -c`";
    default:
        return "check the card and its driver with nvidia-smi";
    }
}

} // namespace

const CudaDriver *cuda_driver() {
    static const std::optional<CudaDriver> driver = load_cuda_driver();
    return driver ? &*driver : nullptr;
}

std::string explain_cuda(CUresult status) {
    const char *name = nullptr;
    cuda_driver()->cuGetErrorName(status, &name);
    return (name != nullptr ? name : "error " + std::to_string(status)) + "; " + remedy(status);
}

} // namespace hetsched::detail
#endif
