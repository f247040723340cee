// SPDX-License-Identifier: MIT
#include "intercept/cuda/counting/nvml_card.hpp"

#include "base/pid_namespace.hpp"
#include "base/signals.hpp"

#include <dlfcn.h>

namespace hetsched::intercept::cuda {
namespace {

using detail::Nvml;

/// It is never shut down, since the memory thread may be using it as the program ends.
constinit std::atomic<const Nvml *> the_nvml;

const Nvml &started_nvml() {
    const Nvml *nvml = the_nvml;
    if (nvml == nullptr) {
        const detail::SignalsBlocked for_its_threads;
        auto fresh = std::make_unique<const Nvml>();
        if (the_nvml.compare_exchange_strong(nvml, fresh.get())) {
            nvml = fresh.release();
        }
    }
    return *nvml;
}

} // namespace

void NvmlCard::load() {
    dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
}

bool NvmlCard::opens_quickly() {
    return the_nvml != nullptr;
}

std::unique_ptr<NvmlCard> NvmlCard::open(const Device &device) {
    const Nvml &nvml = started_nvml();
    const std::optional<Nvml::Device> found = nvml.find(device.id.identity());
    return found ? std::make_unique<NvmlCard>(nvml, *found) : nullptr;
}

bool NvmlCard::pids_are_ours() {
    return detail::in_initial_pid_namespace().value_or(false);
}

std::optional<DeviceMemory> NvmlCard::memory() const {
    nvmlMemory_t figures{};
    if (nvml_.nvmlDeviceGetMemoryInfo(device_.handle, &figures) != NVML_SUCCESS) {
        return std::nullopt;
    }
    return DeviceMemory{.free = figures.free, .total = figures.total};
}

std::optional<NvmlCard::Processes> NvmlCard::processes() const {
    const std::optional<Nvml::Processes> list = nvml_.compute_processes(device_.handle);
    if (!list) {
        return std::nullopt;
    }
    Processes found;
    for (const nvmlProcessInfo_v2_t &process : *list) {
        if (const auto bytes = Nvml::bytes_of(process); bytes && process.pid != 0) {
            found[process.pid] = *bytes;
        }
    }
    return found;
}

} // namespace hetsched::intercept::cuda
