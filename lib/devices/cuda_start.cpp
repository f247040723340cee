// SPDX-License-Identifier: MIT
#include "devices/cuda_start.hpp"

#include "devices/cuda.hpp"
#include "devices/symbols.hpp"

#include <algorithm>

namespace hetsched::detail {
namespace {

struct StartError {
    int code;
    const char *name;
    const char *remedy;
};

// The names are here because a driver that has not started, or the toolkit's stub, may give none.
constexpr StartError start_errors[] = {
    {2, "CUDA_ERROR_OUT_OF_MEMORY", "raise `ulimit -v`, or free some of the machine's memory"},
    {3, "CUDA_ERROR_NOT_INITIALIZED",
     "check the driver with nvidia-smi, and on a machine with NVSwitch, nvidia-fabricmanager"},
    {34, "CUDA_ERROR_STUB_LIBRARY",
     "libcuda.so.1 is the toolkit's stub, so take its folder out of the loader's path"},
    {100, "CUDA_ERROR_NO_DEVICE",
     "check CUDA_VISIBLE_DEVICES, the permissions of /dev/nvidia*, and that nvidia-smi lists a "
     "card; if it does not, install the driver that suits the card"},
    {304, "CUDA_ERROR_OPERATING_SYSTEM", "check that this process may open /dev/nvidia*"},
    {802, "CUDA_ERROR_SYSTEM_NOT_READY",
     "start NVIDIA's fabric manager, of the driver's version: `systemctl start "
     "nvidia-fabricmanager`"},
    {803, "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH",
     "libcuda.so.1 and the kernel's driver have different versions, so reboot after an upgrade"},
    {804, "CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE",
     "take the cuda-compat libraries out of the loader's path, or reboot after an upgrade"},
    {805, "CUDA_ERROR_MPS_CONNECTION_FAILED",
     "restart nvidia-cuda-mps-control, or check CUDA_MPS_PIPE_DIRECTORY"},
    {999, "CUDA_ERROR_UNKNOWN",
     "check that the module nvidia_uvm is loaded and /dev/nvidia-uvm opens, and see `dmesg`"}};

const char *drivers_name_for(int code) {
    const char *name = nullptr;
    if (int (*get_name)(int, const char **) = nullptr;
        find_symbol(dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL), "cuGetErrorName", get_name)) {
        get_name(code, &name);
    }
    return name != nullptr ? name : "an error";
}

std::string explain_start(int code) {
    const auto *known = std::ranges::find(start_errors, code, &StartError::code);
    const StartError error =
        known != std::end(start_errors)
            ? *known
            : StartError{code, drivers_name_for(code), "check the driver with nvidia-smi"};
    return std::string("cuInit failed with ") + error.name + " (" + std::to_string(code) + "); " +
           error.remedy;
}

} // namespace

const char *cuda_start_problem() {
    local_hardware();
    if (cuda_init_status() == 0) {
        return nullptr;
    }
    // Never destroyed: tasks in other threads may outlive main().
    static const auto *const problem = new std::string(explain_start(cuda_init_status()));
    return problem->c_str();
}

} // namespace hetsched::detail
