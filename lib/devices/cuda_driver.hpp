// SPDX-License-Identifier: MIT
// The CUDA driver, opened at run time.
#pragma once

#include <hetsched/error.hpp>

#include <cuda.h>

#include <string_view>

namespace hetsched::detail {

// The macros in cuda.h add version suffixes such as _v2 to these names, both here and wherever a
// member of CudaDriver is used.
#define HETSCHED_CUDA_FUNCTIONS(X)                                                                 \
    X(cuCtxPopCurrent)                                                                             \
    X(cuCtxPushCurrent)                                                                            \
    X(cuDeviceGet)                                                                                 \
    X(cuDeviceGetAttribute)                                                                        \
    X(cuDeviceGetName)                                                                             \
    X(cuDevicePrimaryCtxRetain)                                                                    \
    X(cuDriverGetVersion)                                                                          \
    X(cuEventCreate)                                                                               \
    X(cuEventDestroy)                                                                              \
    X(cuEventRecord)                                                                               \
    X(cuEventSynchronize)                                                                          \
    X(cuFuncGetAttribute)                                                                          \
    X(cuFuncSetAttribute)                                                                          \
    X(cuGetErrorName)                                                                              \
    X(cuLaunchKernel)                                                                              \
    X(cuMemAlloc)                                                                                  \
    X(cuMemFree)                                                                                   \
    X(cuMemFreeHost)                                                                               \
    X(cuMemHostAlloc)                                                                              \
    X(cuMemcpyDtoHAsync)                                                                           \
    X(cuMemcpyHtoDAsync)                                                                           \
    X(cuModuleGetFunction)                                                                         \
    X(cuModuleLoadDataEx)                                                                          \
    X(cuModuleUnload)                                                                              \
    X(cuPointerGetAttribute)                                                                       \
    X(cuStreamCreate)                                                                              \
    X(cuStreamDestroy)                                                                             \
    X(cuStreamSynchronize)

/// The driver functions that we call.
struct CudaDriver {
// NOLINTNEXTLINE(bugprone-macro-parentheses): a declarator
#define HETSCHED_DECLARE(name) decltype(&::name) name = nullptr;
    HETSCHED_CUDA_FUNCTIONS(HETSCHED_DECLARE)
#undef HETSCHED_DECLARE

    /// Null before CUDA 12.4.
    CUresult (*cuFuncGetParamInfo)(CUfunction, std::size_t, std::size_t *, std::size_t *) = nullptr;
};

/// Null if libcuda.so.1 is missing or too old. It does not call cuInit(); local_hardware() does.
/// Thread-safe.
const CudaDriver *cuda_driver();

/// The code's name, and what to do about it.
std::string explain_cuda(CUresult status);

/// Throws Errc::device unless the status is success. `action` and `object` follow "cannot".
inline void check_cuda(CUresult status, std::string_view action, std::string_view object = {}) {
    if (status != CUDA_SUCCESS) {
        throw Error(Errc::device, "CUDA cannot " + std::string(action) + std::string(object) +
                                      ": " + explain_cuda(status));
    }
}

/// Makes a context the thread's current one for a while. If the driver refuses, the calls that
/// follow fail too, and say why.
class CurrentContext {
  public:
    explicit CurrentContext(CUcontext context)
        : pushed_(cuda_driver()->cuCtxPushCurrent(context) == CUDA_SUCCESS) {}
    CurrentContext(const CurrentContext &) = delete;
    CurrentContext &operator=(const CurrentContext &) = delete;
    ~CurrentContext() {
        if (CUcontext ours = nullptr; pushed_) {
            cuda_driver()->cuCtxPopCurrent(&ours);
        }
    }

  private:
    bool pushed_;
};

} // namespace hetsched::detail
