// SPDX-License-Identifier: MIT
#include "intercept/cuda/tools.hpp"

#include "base/fd.hpp"
#include "intercept/cuda/driver.hpp"
#include "intercept/cuda/entry.hpp"
#include "intercept/cuda/libraries.hpp"
#include "intercept/cuda/symbols.h"

#include <fcntl.h>
#include <unwind.h>

#include <array>
#include <cstdlib>

namespace hetsched::intercept::cuda {
namespace {

/// It is no counted obstacle, because a forked child inherits the profiler.
constinit std::atomic<bool> is_profiled = false;

bool is_traced() {
    const Fd file(open("/proc/self/status", O_RDONLY | O_CLOEXEC));
    std::array<char, 512> text{};
    if (!file || read(file.get(), text.data(), text.size() - 1) <= 0) {
        return false;
    }
    const std::string_view status = text.data();
    return status.find("\nTracerPid:\t") != std::string_view::npos &&
           status.find("\nTracerPid:\t0\n") == std::string_view::npos;
}

bool is_called_by_cupti() {
    struct Search {
        int frames_left = 16; ///< about half of them are dlsym()'s
        bool found = false;
    } search;
    const auto visit = [](_Unwind_Context *frame, void *data) {
        auto &[frames_left, found] = *static_cast<Search *>(data);
        found = lies_in_library(_Unwind_GetIP(frame), "libcupti");
        return found || --frames_left == 0 ? _URC_END_OF_STACK : _URC_NO_REASON;
    };
    _Unwind_Backtrace(visit, &search);
    return search.found;
}

} // namespace

/// PyTorch and JAX always load CUPTI, and JAX asks for its version, but it leaves the driver alone
/// until something is profiled. It then looks this function up in the shim, and afterwards finds
/// the real driver in /proc/self/maps and calls that. So a parked process must be restored now.
extern "C" void hetsched_export_table_looked_up() {
    if (is_called_by_cupti()) {
        const DriverCall unparked;
        is_profiled = true;
    }
}

extern "C" Result hetsched_get_export_table(const void **table, const void *id) {
    const DriverCall inside;
    return HETSCHED_REAL(cuGetExportTable)(table, id);
}

/// The first is the driver's. The others are set by Nsight Systems and Nsight Compute.
void note_injected_tool() {
    for (const char *name : {"CUDA_INJECTION64_PATH", "NSYS_PROFILING_SESSION_ID",
                             "NV_COMPUTE_PROFILER_PERFWORKS_DIR"}) {
        if (const char *value = std::getenv(name); value != nullptr && *value != '\0') {
            is_profiled = true;
        }
    }
}

bool has_tool_attached() {
    return is_profiled || is_traced();
}

} // namespace hetsched::intercept::cuda
