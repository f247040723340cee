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
std::optional<std::vector<Outsider>> outsiders_among(const Nvml::Processes &processes,
                                                     const std::vector<unsigned> &task_pids) {
    const auto is_scheduled = [&](const nvmlProcessInfo_v2_t &process) {
        return process.pid != 0 && std::ranges::count(task_pids, process.pid) != 0;
    };
    const bool pids_are_ours =
        in_initial_pid_namespace() || std::ranges::any_of(processes, is_scheduled);
    const bool all_tasks_known = std::ranges::count(task_pids, 0U) == 0;

    std::vector<Outsider> outsiders;
    bool in_doubt = false;
    for (const nvmlProcessInfo_v2_t &process : processes) {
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
        outsider.memory = Nvml::bytes_of(process);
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
        const auto device = (nvml ? *nvml : nvml.emplace()).find(identity);
        if (const auto processes =
                device ? nvml->compute_processes(device->handle) : std::nullopt) {
            view.outsiders = outsiders_among(*processes, snapshot.pids);
        }
    }
}

} // namespace hetsched::ctl
