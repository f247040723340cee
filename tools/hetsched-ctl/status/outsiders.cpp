// SPDX-License-Identifier: MIT
// Asks NVML, which comes with NVIDIA's driver, which processes use each GPU.
#include "base/abi.hpp"
#include "devices/nvml.hpp"
#include "hetsched-ctl/common/proc.hpp"
#include "hetsched-ctl/status/status.hpp"
#include "intercept/environment.hpp"

#include <sys/stat.h>

#include <fstream>

namespace hetsched::ctl {
namespace {

using detail::Nvml;

constexpr unsigned long long not_available = ~0ULL;

/// nvmlProcessInfo_v2_t.
struct NvmlProcess {
    unsigned pid;
    unsigned long long memory;
    unsigned gpu_instance;
    unsigned compute_instance;
};

void *find_card(const Nvml &nvml, std::string_view identity) {
    const std::string value(identity.substr(identity.find(':') + 1));
    void *card = nullptr;
    const auto find = [&](const char *function, const std::string &key) {
        return nvml.call(function, key.c_str(), &card) == Nvml::success;
    };
    const bool found = identity.starts_with("pci:")
                           ? find("nvmlDeviceGetHandleByPciBusId_v2", value)
                           : find("nvmlDeviceGetHandleByUUID", "GPU-" + value) ||
                                 find("nvmlDeviceGetHandleByUUID", "MIG-" + value);
    return found ? card : nullptr;
}

/// Nothing if NVML does not know the card, or refuses to list its processes.
std::optional<std::vector<NvmlProcess>> processes_on(const Nvml &nvml, std::string_view identity) {
    void *card = nvml ? find_card(nvml, identity) : nullptr;
    if (card == nullptr) {
        return std::nullopt;
    }
    for (const char *list :
         {"nvmlDeviceGetComputeRunningProcesses_v3", "nvmlDeviceGetComputeRunningProcesses_v2"}) {
        int status = Nvml::insufficient_size;
        for (unsigned room = 64; status == Nvml::insufficient_size && room <= 65536; room *= 4) {
            std::vector<NvmlProcess> found(room);
            unsigned count = room;
            if (status = nvml.call(list, card, &count, found.data()); status == Nvml::success) {
                found.resize(std::min(count, room));
                return found;
            }
        }
    }
    return std::nullopt;
}

bool in_initial_pid_namespace() {
    constexpr ino_t initial = 0xeffffffc; // PROC_PID_INIT_INO
    struct stat status {};
    return stat("/proc/self/ns/pid", &status) != 0 || status.st_ino == initial;
}

std::string proc_file(unsigned pid, const char *name) {
    return "/proc/" + std::to_string(pid) + '/' + name;
}

bool has_cuda_driver(unsigned pid) {
    std::ifstream maps(proc_file(pid, "maps"));
    for (std::string line; std::getline(maps, line);) {
        if (line.find("/libcuda.so") != line.npos) {
            return true;
        }
    }
    return false;
}

/// hetsched-park tries parking on a throwaway process, which has a context for a few seconds. Any
/// program can take that name, so an older one counts as an outsider.
bool is_parking_probe(pid_t pid) {
    return process_name(pid).starts_with(intercept::park_helper_file) &&
           process_age(pid) < std::chrono::minutes(1);
}

/// In a container, some drivers give the machine's pids, while the host gives the container's. And
/// the host gives zero for a process that it or we cannot see. A pid that matches no task may then
/// be a scheduled process all the same, so it counts only with further evidence. Nothing is
/// returned if there are such pids, and none has any.
std::optional<std::vector<Outsider>> outsiders_among(const std::vector<NvmlProcess> &processes,
                                                     const std::vector<unsigned> &task_pids) {
    const auto is_scheduled = [&](const NvmlProcess &process) {
        return process.pid != 0 && std::ranges::count(task_pids, process.pid) != 0;
    };
    const bool pids_are_ours =
        in_initial_pid_namespace() || std::ranges::any_of(processes, is_scheduled);
    const bool all_tasks_known = std::ranges::count(task_pids, 0U) == 0;

    std::vector<Outsider> outsiders;
    bool in_doubt = false;
    for (const NvmlProcess &process : processes) {
        if (is_scheduled(process)) {
            continue;
        }
        const bool is_local = pids_are_ours ? process.pid != 0 : has_cuda_driver(process.pid);
        if (is_local && is_parking_probe(static_cast<pid_t>(process.pid))) {
            continue;
        }
        if (!task_pids.empty() && !(is_local && all_tasks_known)) {
            in_doubt = true;
            continue;
        }
        Outsider &outsider = outsiders.emplace_back(Outsider{.pid = process.pid});
        if (is_local) {
            outsider.name = process_name(static_cast<pid_t>(process.pid));
        }
        if (process.memory != not_available) {
            outsider.memory = process.memory;
        }
    }
    return in_doubt && outsiders.empty() ? std::nullopt : std::optional(std::move(outsiders));
}

} // namespace

void find_outsiders(Snapshot &snapshot) {
    std::optional<Nvml> nvml; // slow to start on an idle card
    for (UnitView &view : snapshot.units) {
        const auto identity = detail::text(view.unit.identity);
        if (!identity.starts_with("uuid:") && !identity.starts_with("pci:")) {
            continue;
        }
        if (const auto processes = processes_on(nvml ? *nvml : nvml.emplace(), identity)) {
            view.outsiders = outsiders_among(*processes, snapshot.pids);
        }
    }
}

} // namespace hetsched::ctl
