// SPDX-License-Identifier: MIT
#include "control/status/standing.hpp"

#include "base/pid_namespace.hpp"
#include "control/proc.hpp"
#include "intercept/environment.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

namespace hetsched::ctl::outsiders {
namespace {

constexpr std::string_view mps_server_file = "nvidia-cuda-mps-server";

bool is_same_file(const std::string &one, const std::string &other) {
    std::error_code missing;
    return std::filesystem::equivalent(one, other, missing);
}

/// Whether it runs a file of root's or ours that has one of the names. Where /proc denies us the
/// file, the process's name has to do; we cannot signal another user's process either.
bool runs_one_of(pid_t pid, std::initializer_list<std::string_view> files) {
    constexpr std::size_t longest_process_name = 15;
    const std::string link = fmt::format("/proc/{}/exe", pid);
    std::error_code hidden;
    const std::filesystem::path path = std::filesystem::read_symlink(link, hidden);
    if (hidden == std::errc::permission_denied) {
        return std::ranges::any_of(files, [name = process_name(pid)](std::string_view known) {
            return known.substr(0, longest_process_name) == name;
        });
    }
    const std::string file = path.filename();
    struct stat status {};
    if (std::ranges::count(files, file.substr(0, file.find(" (deleted)"))) == 0 ||
        stat(link.c_str(), &status) != 0 || (status.st_uid != 0 && status.st_uid != geteuid())) {
        return false;
    }
    // In a user namespace, anyone can mount any file under any name.
    const std::string users = fmt::format("/proc/{}/ns/user", pid);
    return access(users.c_str(), F_OK) != 0 || is_same_file(users, "/proc/self/ns/user") ||
           is_same_file(link, path);
}

/// The parking probe has a context for a few seconds, and may come from a user's own copy of
/// hetsched. Its name alone will do, but not for long.
bool is_helper(pid_t pid) {
    return runs_one_of(pid, {"hetsched-ctl", intercept::park_helper_file}) ||
           (process_name(pid).starts_with(intercept::park_helper_file) &&
            process_age(pid) < std::chrono::minutes(1));
}

} // namespace

// In a container, some drivers give the machine's pids, while the host gives the container's. And
// the host gives zero for a process that it or we cannot see. A pid that matches no task may then
// be a scheduled process all the same, so it counts only with further evidence.
std::vector<Standing> classify(const Sample &sample, std::span<const unsigned> task_pids) {
    const auto is_scheduled = [&](pid_t pid) {
        return pid > 0 && std::ranges::count(task_pids, static_cast<unsigned>(pid)) != 0;
    };
    const bool pids_are_ours = sample.has_our_pids ||
                               detail::in_initial_pid_namespace().value_or(true) ||
                               std::ranges::any_of(sample.users, is_scheduled, &DeviceUser::pid);
    const bool all_tasks_known = std::ranges::count(task_pids, 0U) == 0;

    const auto standing_of = [&](pid_t pid) {
        if (is_scheduled(pid)) {
            return Standing::scheduled;
        }
        const bool is_local =
            pids_are_ours ? pid > 0 : has_mapped(fmt::format("/proc/{}", pid), {"/libcuda.so"});
        if (is_local && runs_one_of(pid, {mps_server_file, "nvidia-cuda-mps-control"})) {
            return Standing::exempt;
        }
        if (is_local && is_helper(pid)) {
            return all_tasks_known ? Standing::helper : Standing::exempt;
        }
        if (!task_pids.empty() && !(is_local && all_tasks_known)) {
            return Standing::unknown;
        }
        return is_local ? Standing::outsider : Standing::foreign;
    };
    std::vector<Standing> standings(sample.users.size());
    std::ranges::transform(sample.users, standings.begin(), standing_of, &DeviceUser::pid);
    return standings;
}

bool is_mps_server(pid_t pid) {
    return runs_one_of(pid, {mps_server_file});
}

bool is_display_server(pid_t pid) {
    return runs_one_of(pid, {"Xorg", "Xwayland", "gnome-shell", "mutter", "kwin_wayland",
                             "kwin_x11", "sway", "weston", "Hyprland", "gamescope"});
}

} // namespace hetsched::ctl::outsiders
