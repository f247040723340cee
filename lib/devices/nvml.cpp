// SPDX-License-Identifier: MIT
#include "devices/nvml.hpp"

#include "devices/symbols.hpp"

#include <algorithm>
#include <string>

namespace hetsched::detail {
namespace {

template <typename... Args>
void find_in_nvml(void *library, const char *name, nvmlReturn_t (*&function)(Args...)) {
    if (library == nullptr || !find_symbol(library, name, function)) {
        function = [](Args...) { return NVML_ERROR_FUNCTION_NOT_FOUND; };
    }
}

// Both versions of each list have this entry. CUDA 12.2.0's header had a longer one by mistake.
static_assert(sizeof(nvmlProcessInfo_v2_t) == 24, "set NVML_INCLUDE_DIR to another nvml.h");
using ListFunction = decltype(&::nvmlDeviceGetComputeRunningProcesses_v2);

std::optional<Nvml::Processes> list_processes(nvmlDevice_t device, ListFunction newer,
                                              ListFunction older) {
    for (const ListFunction list : {newer, older}) {
        nvmlReturn_t status = NVML_ERROR_INSUFFICIENT_SIZE;
        for (unsigned room = 64; status == NVML_ERROR_INSUFFICIENT_SIZE && room <= 65536;
             room *= 4) {
            Nvml::Processes found(room);
            unsigned count = room;
            if (status = list(device, &count, found.data()); status == NVML_SUCCESS) {
                found.resize(std::min(count, room));
                return found;
            }
        }
    }
    return std::nullopt;
}

} // namespace

Nvml::Nvml() {
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
#define HETSCHED_FIND(name) find_in_nvml(library, #name, name);
    HETSCHED_NVML_FUNCTIONS(HETSCHED_FIND)
#undef HETSCHED_FIND
    started_ = nvmlInit_v2() == NVML_SUCCESS;
}

Nvml::~Nvml() {
    if (started_) {
        nvmlShutdown();
    }
}

std::optional<Nvml::Device> Nvml::find(std::string_view identity) const {
    const std::string value(identity.substr(identity.find(':') + 1));
    Device device;
    if (started_ && identity.starts_with("pci:") &&
        nvmlDeviceGetHandleByPciBusId_v2(value.c_str(), &device.handle) == NVML_SUCCESS) {
        return device;
    }
    if (started_ && identity.starts_with("uuid:")) {
        for (const bool is_mig : {false, true}) {
            const std::string uuid = (is_mig ? "MIG-" : "GPU-") + value;
            if (nvmlDeviceGetHandleByUUID(uuid.c_str(), &device.handle) == NVML_SUCCESS) {
                device.is_mig = is_mig;
                return device;
            }
        }
    }
    return std::nullopt;
}

std::optional<Nvml::Processes> Nvml::compute_processes(nvmlDevice_t device) const {
    return list_processes(device, nvmlDeviceGetComputeRunningProcesses_v3,
                          nvmlDeviceGetComputeRunningProcesses_v2);
}

std::optional<Nvml::Processes> Nvml::mps_clients(nvmlDevice_t device) const {
    return list_processes(device, nvmlDeviceGetMPSComputeRunningProcesses_v3,
                          nvmlDeviceGetMPSComputeRunningProcesses_v2);
}

std::optional<unsigned long long> Nvml::bytes_of(const nvmlProcessInfo_v2_t &process) {
    constexpr auto not_available = static_cast<unsigned long long>(NVML_VALUE_NOT_AVAILABLE);
    return process.usedGpuMemory != not_available ? std::optional(process.usedGpuMemory)
                                                  : std::nullopt;
}

} // namespace hetsched::detail
