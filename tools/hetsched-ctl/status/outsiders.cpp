// SPDX-License-Identifier: MIT
// Asks NVML, which comes with NVIDIA's driver, which processes use each GPU.
#include "base/abi.hpp"
#include "hetsched-ctl/status/status.hpp"

#include <dlfcn.h>

#include <fstream>

namespace hetsched::ctl {
namespace {

constexpr int insufficient_size = 7;
constexpr unsigned long long not_available = ~0ULL;

/// nvmlProcessInfo_v2_t.
struct NvmlProcess {
    unsigned pid;
    unsigned long long memory;
    unsigned gpu_instance;
    unsigned compute_instance;
};

/// The NVML library, loaded at run time. If it is absent, every query returns nothing.
class Nvml {
  public:
    Nvml() : started_(call("nvmlInit_v2") == 0) {}
    Nvml(const Nvml &) = delete;
    Nvml &operator=(const Nvml &) = delete;
    ~Nvml() {
        if (started_) {
            call("nvmlShutdown");
        }
    }

    /// Nothing if NVML does not know the card, or refuses to list its processes.
    [[nodiscard]] std::optional<std::vector<NvmlProcess>>
    processes(std::string_view identity) const {
        void *card = started_ ? find(identity) : nullptr;
        if (card == nullptr) {
            return std::nullopt;
        }
        for (const char *list : {"nvmlDeviceGetComputeRunningProcesses_v3",
                                 "nvmlDeviceGetComputeRunningProcesses_v2"}) {
            int status = insufficient_size;
            for (unsigned room = 64; status == insufficient_size && room <= 65536; room *= 4) {
                std::vector<NvmlProcess> found(room);
                unsigned count = room;
                if (status = call(list, card, &count, found.data()); status == 0) {
                    found.resize(std::min(count, room));
                    return found;
                }
            }
        }
        return std::nullopt;
    }

  private:
    template <typename... Args> int call(const char *name, Args... args) const {
        void *function = library_ != nullptr ? dlsym(library_, name) : nullptr;
        return function != nullptr ? reinterpret_cast<int (*)(Args...)>(function)(args...) : -1;
    }

    [[nodiscard]] void *find(std::string_view identity) const {
        const std::string value(identity.substr(identity.find(':') + 1));
        void *card = nullptr;
        const bool found =
            identity.starts_with("pci:")
                ? call("nvmlDeviceGetHandleByPciBusId_v2", value.c_str(), &card) == 0
                : call("nvmlDeviceGetHandleByUUID", ("GPU-" + value).c_str(), &card) == 0 ||
                      call("nvmlDeviceGetHandleByUUID", ("MIG-" + value).c_str(), &card) == 0;
        return found ? card : nullptr;
    }

    void *library_ = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
    bool started_;
};

Outsider to_outsider(const NvmlProcess &process) {
    Outsider outsider{.pid = process.pid};
    std::getline(std::ifstream("/proc/" + std::to_string(process.pid) + "/comm"), outsider.name);
    if (process.memory != not_available) {
        outsider.memory = process.memory;
    }
    return outsider;
}

} // namespace

void find_outsiders(Snapshot &snapshot) {
    std::optional<Nvml> nvml; // slow to start on an idle card
    for (UnitView &view : snapshot.units) {
        const auto identity = detail::text(view.unit.identity);
        if (!identity.starts_with("uuid:") && !identity.starts_with("pci:")) {
            continue;
        }
        if (const auto processes = (nvml ? *nvml : nvml.emplace()).processes(identity)) {
            auto &outsiders = view.outsiders.emplace();
            for (const NvmlProcess &process : *processes) {
                if (std::ranges::count(snapshot.pids, process.pid) == 0) {
                    outsiders.push_back(to_outsider(process));
                }
            }
        }
    }
}

} // namespace hetsched::ctl
