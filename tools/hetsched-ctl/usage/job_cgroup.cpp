// SPDX-License-Identifier: MIT
#include "hetsched-ctl/usage/job_cgroup.hpp"

#include <algorithm>

namespace hetsched::ctl::usage {
namespace {

/// Docker, Podman, containerd and CRI-O put the id in the name, with either cgroup driver.
bool has_container_id(std::string_view name) {
    constexpr std::size_t id_digits = 64;
    std::size_t digits = 0;
    return std::ranges::any_of(name, [&](char c) {
        digits = (c >= '0' && c <= '9') || (c >= 'a' && c <= 'f') ? digits + 1 : 0;
        return digits == id_digits;
    });
}

bool is_job_or_container(std::string_view parent, std::string_view name) {
    const auto is_named = [&](std::string_view prefix, std::string_view suffix) {
        return name.starts_with(prefix) && name.ends_with(suffix);
    };
    // Slurm names a job by its number or its SLUID. Our prolog makes slurm-jobs.
    return parent.ends_with("slurmstepd.scope") || parent == "slurm-jobs" ||
           has_container_id(name) || is_named("apptainer-", ".scope") ||
           is_named("singularity-", ".scope") || is_named("lxc.payload.", "") ||
           is_named("systemd-nspawn@", ".service") ||
           (parent == "machine.slice" && name.ends_with(".scope"));
}

} // namespace

std::string_view job_cgroup(std::string_view path) {
    std::string_view parent;
    for (std::size_t begin = 1; begin < path.size();) {
        const std::size_t end = std::min(path.find('/', begin), path.size());
        const std::string_view name = path.substr(begin, end - begin);
        if (is_job_or_container(parent, name)) {
            return path.substr(0, end);
        }
        parent = name;
        begin = end + 1;
    }
    return path;
}

} // namespace hetsched::ctl::usage
