// SPDX-License-Identifier: MIT
#include "intercept/cuda/counting/nvml_card.hpp"

#include "base/signals.hpp"
#include "devices/nvml.hpp"

#include <sys/stat.h>

#include <vector>

namespace hetsched::intercept::cuda {
namespace {

using detail::Nvml;

/// nvmlProcessInfo_v2_t.
struct NvmlProcess {
    static constexpr unsigned long long not_available = ~0ULL;

    unsigned pid;
    unsigned long long bytes;
    unsigned gpu_instance;
    unsigned compute_instance;
};

/// It is never shut down, since the memory thread may be using it as the program ends.
const Nvml &started_nvml() {
    static std::atomic<const Nvml *> started;
    const Nvml *nvml = started;
    if (nvml == nullptr) {
        const detail::SignalsBlocked for_its_threads;
        auto fresh = std::make_unique<const Nvml>();
        if (started.compare_exchange_strong(nvml, fresh.get())) {
            nvml = fresh.release();
        }
    }
    return *nvml;
}

} // namespace

std::unique_ptr<NvmlCard> NvmlCard::open(const Device &device) {
    const Nvml &nvml = started_nvml();
    auto card = std::make_unique<NvmlCard>();
    const auto find = [&](const char *function, const char *prefix, const std::string &identity) {
        const std::string key = prefix + identity.substr(identity.find(':') + 1);
        return nvml && !identity.empty() &&
               nvml.call(function, key.c_str(), &card->handle_) == Nvml::success;
    };
    // A MIG instance has its card's bus address, so that is only for a driver with no UUIDs.
    if (device.id.uuid.empty() ? !find("nvmlDeviceGetHandleByPciBusId_v2", "", device.id.pci)
                               : !find("nvmlDeviceGetHandleByUUID", "GPU-", device.id.uuid)) {
        card->is_mig_ = find("nvmlDeviceGetHandleByUUID", "MIG-", device.id.uuid);
        if (!card->is_mig_) {
            return nullptr;
        }
    }
    nvml.find("nvmlDeviceGetMemoryInfo", card->get_memory_);
    if (!nvml.find("nvmlDeviceGetComputeRunningProcesses_v3", card->get_processes_)) {
        nvml.find("nvmlDeviceGetComputeRunningProcesses_v2", card->get_processes_);
    }
    return card;
}

bool NvmlCard::pids_are_ours() {
    constexpr ino_t initial_namespace = 0xeffffffc; // PROC_PID_INIT_INO
    struct stat status {};
    return stat("/proc/self/ns/pid", &status) == 0 && status.st_ino == initial_namespace;
}

std::optional<DeviceMemory> NvmlCard::memory() const {
    struct {
        unsigned long long total, free, used;
    } figures{};
    if (get_memory_ == nullptr || get_memory_(handle_, &figures) != Nvml::success) {
        return std::nullopt;
    }
    return DeviceMemory{.free = figures.free, .total = figures.total};
}

std::optional<NvmlCard::Processes> NvmlCard::processes() const {
    std::vector<NvmlProcess> list;
    unsigned count = 0;
    int status = get_processes_ != nullptr ? Nvml::insufficient_size : -1;
    for (unsigned room = 64; status == Nvml::insufficient_size && room <= 65536; room *= 4) {
        list.resize(count = room);
        status = get_processes_(handle_, &count, list.data());
    }
    if (status != Nvml::success || count > list.size()) {
        return std::nullopt;
    }
    Processes found;
    for (const NvmlProcess &process : std::span(list).first(count)) {
        if (process.pid != 0 && process.bytes != NvmlProcess::not_available) {
            found[process.pid] = process.bytes;
        }
    }
    return found;
}

} // namespace hetsched::intercept::cuda
