// SPDX-License-Identifier: MIT
#include "control/proc.hpp"

#include "base/abi.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <iterator>
#include <sstream>
#include <vector>

namespace hetsched::ctl {
namespace {

/// The rest of the last line of /proc/PID/FILE that begins with `key`.
std::string proc_line(pid_t pid, const char *file, std::string_view key) {
    std::ifstream lines(fmt::format("/proc/{}/{}", pid, file));
    std::string found;
    for (std::string line; std::getline(lines, line);) {
        if (line.starts_with(key)) {
            found = line.substr(key.size());
        }
    }
    return found;
}

std::vector<std::uint32_t> status_numbers(pid_t pid, std::string_view key) {
    std::istringstream numbers(proc_line(pid, "status", key));
    return {std::istream_iterator<std::uint32_t>(numbers), {}};
}

} // namespace

std::string process_name(pid_t pid) {
    return proc_line(pid, "comm", "");
}

std::optional<std::chrono::milliseconds> process_age(pid_t pid) {
    constexpr int start_time_field = 22;
    const std::string stat = proc_line(pid, "stat", "");
    std::istringstream fields(stat.substr(stat.rfind(')') + 1));
    std::string skipped;
    for (int field = 3; field < start_time_field; ++field) {
        fields >> skipped;
    }
    long ticks = 0;
    timespec now{};
    if (!(fields >> ticks) || clock_gettime(CLOCK_BOOTTIME, &now) != 0) {
        return std::nullopt;
    }
    return std::chrono::milliseconds(now.tv_sec * 1000 + now.tv_nsec / 1000000 -
                                     ticks * 1000 / sysconf(_SC_CLK_TCK));
}

bool has_mapped(const std::string &folder, std::initializer_list<std::string_view> parts) {
    std::ifstream maps(folder + "/maps");
    for (std::string line; std::getline(maps, line);) {
        if (std::ranges::any_of(parts, [&](auto part) { return line.find(part) != line.npos; })) {
            return true;
        }
    }
    return false;
}

bool is_alive(pid_t pid) {
    return (kill(pid, 0) == 0 || errno != ESRCH) &&
           !proc_line(pid, "status", "State:").ends_with("(zombie)");
}

bool descends_from(pid_t pid, pid_t ancestor) {
    while (pid > 1 && pid != ancestor) {
        const auto parent = status_numbers(pid, "PPid:");
        pid = parent.empty() ? 0 : static_cast<pid_t>(parent.front());
    }
    return pid == ancestor;
}

std::string process_cgroup(pid_t pid) {
    return proc_line(pid, "cgroup", "0::");
}

bool is_member(pid_t pid, const hetsched_rule &party) {
    if (party.type == HETSCHED_GROUP_GID) {
        const auto own = status_numbers(pid, "Gid:"); // real, effective and so on
        return (own.size() > 1 && own[1] == party.id) ||
               std::ranges::count(status_numbers(pid, "Groups:"), party.id) != 0;
    }
    const std::string path(detail::text(party.path));
    return path == "/" || (process_cgroup(pid) + '/').starts_with(path + '/');
}

} // namespace hetsched::ctl
