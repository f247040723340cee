// SPDX-License-Identifier: MIT
#include "hetsched-ctl/outsiders/process.hpp"

#include "control/format.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/syscall.h>

#include <fstream>
#include <sstream>

namespace hetsched::ctl::outsiders {

ProcessHandle::ProcessHandle(pid_t pid)
    : pid_(pid),
      folder_(open(fmt::format("/proc/{}", pid).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {}

std::string ProcessHandle::folder() const {
    return fmt::format("/proc/self/fd/{}", folder_.get());
}

bool ProcessHandle::exists() const {
    return faccessat(folder_.get(), "stat", F_OK, 0) == 0;
}

std::string ProcessHandle::name() const {
    std::string name;
    std::getline(std::ifstream(folder() + "/comm"), name);
    return name;
}

ProcessHandle::Status ProcessHandle::status() const {
    Status status;
    std::ifstream lines(folder() + "/status");
    for (std::string key, rest; lines >> key && std::getline(lines, rest);) {
        std::istringstream value(rest);
        if (key == "State:") {
            value >> status.state;
        } else if (key == "Uid:") {
            value >> status.uid;
        } else if (key == "PPid:") {
            value >> status.parent;
        } else if (key == "TracerPid:") {
            value >> status.tracer;
        } else if (key == "ShdPnd:") {
            value >> std::hex >> status.pending;
        }
    }
    return status;
}

long ProcessHandle::stat_field(int number) const {
    std::string stat;
    std::getline(std::ifstream(folder() + "/stat"), stat, '\0');
    std::istringstream fields(stat.substr(stat.rfind(')') + 1));
    std::string field;
    for (int at = 3; at <= number; ++at) {
        fields >> field;
    }
    return std::atol(field.c_str());
}

bool ProcessHandle::has_terminal() const {
    return stat_field(7) != 0;
}

bool ProcessHandle::is_in_session_leaders_group() const {
    return stat_field(5) == stat_field(6);
}

bool ProcessHandle::is_exiting() const {
    constexpr long pf_exiting = 4;
    return (stat_field(9) & pf_exiting) != 0;
}

int ProcessHandle::signal(int number) const {
    return syscall(SYS_pidfd_send_signal, folder_.get(), number, nullptr, 0) == 0 ? 0 : errno;
}

std::string ProcessHandle::description() const {
    return fmt::format("{} (pid {}, uid {})", quote(name()), pid_, status().uid);
}

} // namespace hetsched::ctl::outsiders
