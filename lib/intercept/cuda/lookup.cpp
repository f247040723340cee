// SPDX-License-Identifier: MIT
// cuGetProcAddress, through which CUDA's runtime finds every function, this one included.
#include "intercept/cuda/counting/hooks.hpp"
#include "intercept/cuda/entry.hpp"
#include "intercept/cuda/hooks.hpp"
#include "intercept/cuda/stream_lane.hpp"
#include "intercept/cuda/symbols.h"
#include "intercept/cuda/trampolines.hpp"

#include <string_view>

namespace hetsched::intercept::cuda {
namespace {

constexpr std::uint64_t per_thread_flag = 2;

/// The release whose signatures the hooks have.
constexpr int known_version = 13000;

template <auto hook> void *address() {
    return reinterpret_cast<void *>(hook);
}

struct Hook {
    std::string_view name;
    void *(*function)();
    void *(*per_thread)() = nullptr;
    int since = 0;
};

/// A later version of a name comes before an earlier one.
constexpr Hook hooks[] = {
    {"cuLaunchKernel", address<cuLaunchKernel>, address<cuLaunchKernel_ptsz>},
    {"cuLaunchKernelEx", address<cuLaunchKernelEx>, address<cuLaunchKernelEx_ptsz>},
    {"cuLaunchCooperativeKernel", address<cuLaunchCooperativeKernel>,
     address<cuLaunchCooperativeKernel_ptsz>},
    {"cuLaunchCooperativeKernelMultiDevice", address<cuLaunchCooperativeKernelMultiDevice>},
    {"cuLaunch", address<cuLaunch>},
    {"cuLaunchGrid", address<cuLaunchGrid>},
    {"cuLaunchGridAsync", address<cuLaunchGridAsync>},
    {"cuGraphLaunch", address<cuGraphLaunch>, address<cuGraphLaunch_ptsz>},
    {"cuLaunchHostFunc", address<cuLaunchHostFunc>, address<cuLaunchHostFunc_ptsz>},
    {"cuStreamAddCallback", address<cuStreamAddCallback>, address<cuStreamAddCallback_ptsz>},
    {"cuStreamBeginCapture", address<cuStreamBeginCapture_v2>,
     address<cuStreamBeginCapture_v2_ptsz>, 10010},
    {"cuStreamBeginCapture", address<cuStreamBeginCapture>, address<cuStreamBeginCapture_ptsz>},
    {"cuStreamBeginCaptureToGraph", address<cuStreamBeginCaptureToGraph>,
     address<cuStreamBeginCaptureToGraph_ptsz>},
    {"cuStreamEndCapture", address<cuStreamEndCapture>, address<cuStreamEndCapture_ptsz>},
    {"cuCtxGetCurrent", address<cuCtxGetCurrent>},
    {"cuCtxSetCurrent", address<cuCtxSetCurrent>},
    {"cuCtxPushCurrent", address<cuCtxPushCurrent_v2>, nullptr, 4000},
    {"cuCtxPushCurrent", address<cuCtxPushCurrent>},
    {"cuCtxPopCurrent", address<cuCtxPopCurrent_v2>, nullptr, 4000},
    {"cuCtxPopCurrent", address<cuCtxPopCurrent>},
    {"cuCtxGetDevice", address<cuCtxGetDevice_v2>, nullptr, 13000},
    {"cuCtxGetDevice", address<cuCtxGetDevice>},
    {"cuStreamDestroy", address<cuStreamDestroy_v2>, nullptr, 4000},
    {"cuStreamDestroy", address<cuStreamDestroy>},
    {"cuCtxDestroy", address<cuCtxDestroy_v2>, nullptr, 4000},
    {"cuCtxDestroy", address<cuCtxDestroy>},
    {"cuCtxDetach", address<cuCtxDetach>},
    {"cuGreenCtxDestroy", address<cuGreenCtxDestroy>},
    {"cuDevicePrimaryCtxRetain", address<cuDevicePrimaryCtxRetain>},
    {"cuDevicePrimaryCtxRelease", address<cuDevicePrimaryCtxRelease_v2>, nullptr, 11000},
    {"cuDevicePrimaryCtxRelease", address<cuDevicePrimaryCtxRelease>},
    {"cuDevicePrimaryCtxReset", address<cuDevicePrimaryCtxReset_v2>, nullptr, 11000},
    {"cuDevicePrimaryCtxReset", address<cuDevicePrimaryCtxReset>},
    {"cuGetProcAddress", address<cuGetProcAddress_v2>, nullptr, 12000},
    {"cuGetProcAddress", address<cuGetProcAddress>},
};

/// A release after the known one may give an old name to a function with other parameters.
bool has_known_signature(const char *name, void *function, int version, std::uint64_t flags) {
    void *known = nullptr;
    return version <= known_version ||
           (HETSCHED_REAL(cuGetProcAddress).even_if_locked(name, &known, known_version, flags) ==
                success &&
            known == function);
}

bool starts_work(std::string_view name) {
    return (name.starts_with("cuLaunch") && !name.starts_with("cuLaunchHostFunc")) ||
           name.starts_with("cuGraphLaunch");
}

/// Replaces the function that the driver found with our hook or a trampoline. The driver is asked
/// first, so its errors and its missing functions reach the program unchanged.
Result substitute(Result result, const char *name, void **function, int version,
                  std::uint64_t flags) {
    if (result != success || name == nullptr || function == nullptr || *function == nullptr ||
        !wakes_process(name)) {
        return result;
    }
    const bool known = has_known_signature(name, *function, version, flags);
    for (const Hook &hook : hooks) {
        if (!known || hook.name != name || version < hook.since) {
            continue;
        }
        for (const auto form :
             {(flags & per_thread_flag) != 0 ? hook.per_thread : nullptr, hook.function}) {
            if (form != nullptr && hetsched_is_exported(form())) {
                *function = form();
                return result;
            }
        }
    }
    if (void *hook = known ? counting_hook(name, *function, version, (flags & per_thread_flag) != 0)
                           : nullptr) {
        *function = hook;
        return result;
    }
    if (name == std::string_view("cuStreamBeginCapture") ||
        name == std::string_view("cuStreamDestroy")) {
        StreamLane::suspend_queries(); // for good: the shim will not see these calls
    }
    if (name == std::string_view("cuStreamBeginCapture")) {
        add_obstacle(HETSCHED_OBSTACLE_CAPTURE); // likewise
    }
    if (starts_work(name)) {
        warn_unscheduled(name + (" of CUDA version " + std::to_string(version)));
    }
    *function = trampoline_for(*function, known ? name : "");
    return result;
}

} // namespace

Result cuGetProcAddress(const char *name, void **function, int version, std::uint64_t flags) {
    return substitute(
        HETSCHED_REAL(cuGetProcAddress).even_if_locked(name, function, version, flags), name,
        function, version, flags);
}

Result cuGetProcAddress_v2(const char *name, void **function, int version, std::uint64_t flags,
                           int *status) {
    return substitute(
        HETSCHED_REAL(cuGetProcAddress_v2).even_if_locked(name, function, version, flags, status),
        name, function, version, flags);
}

} // namespace hetsched::intercept::cuda
