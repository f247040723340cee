// SPDX-License-Identifier: MIT
#include "serve/process.hpp"

#include <fcntl.h>
#include <mntent.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <sstream>

namespace hetsched::serve {
namespace {

constexpr int so_peerpidfd = 77; // Linux 6.5
constexpr std::uint64_t cgroup_lifetime_ns = 5'000'000;
constexpr std::uint64_t version_lifetime_ns = 500'000'000;
constexpr std::uint64_t frozen_lifetime_ns = 100'000'000;

std::string find_cgroup2_mount() {
    std::string found;
    if (FILE *mounts = setmntent("/proc/self/mounts", "re")) {
        mntent entry{};
        std::array<char, 4096> strings{};
        while (found.empty() &&
               getmntent_r(mounts, &entry, strings.data(), strings.size()) != nullptr) {
            if (std::string_view(entry.mnt_type) == "cgroup2") {
                found = entry.mnt_dir;
            }
        }
        endmntent(mounts);
    }
    return found;
}

} // namespace

std::string read_file(const std::string &path) {
    const Fd fd(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    std::string text;
    std::array<char, 4096> block;
    for (ssize_t got = 0; fd && (got = read(fd.get(), block.data(), block.size())) > 0;) {
        text.append(block.data(), got);
    }
    return text;
}

std::string_view line_after(std::string_view text, std::string_view key) {
    while (!text.empty()) {
        const std::string_view line = text.substr(0, text.find('\n'));
        if (line.starts_with(key)) {
            return line.substr(key.size());
        }
        text.remove_prefix(std::min(text.size(), line.size() + 1));
    }
    return {};
}

Process::Process(int socket, pid_t pid, uid_t uid) : pid_(pid) {
    int fd = -1;
    socklen_t size = sizeof fd;
    if (getsockopt(socket, SOL_SOCKET, so_peerpidfd, &fd, &size) == 0) {
        pidfd_ = Fd(fd);
        is_peer_ = true;
    } else if (pid != 0) {
        // The client may have exited and its pid been reused. So kill() acts only if this process
        // has the client's uid.
        pidfd_ = Fd(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)));
        std::istringstream uids{std::string(line_after(read_file(path("status")), "Uid:"))};
        pidfd_is_client_ = false;
        for (uid_t one = 0; uids >> one;) {
            pidfd_is_client_ |= one == uid;
        }
    }
}

Process::Process(pid_t pid)
    : pid_(pid), pidfd_(static_cast<int>(syscall(SYS_pidfd_open, pid, 0))),
      pidfd_is_client_(false) {}

std::string Process::path(std::string_view file) const {
    return ("/proc/" + std::to_string(pid_) + "/").append(file);
}

bool Process::exited() const {
    pollfd watch{pidfd_.get(), POLLIN, 0};
    return pidfd_ ? poll(&watch, 1, 0) > 0 : pid_ != 0 && ::kill(pid_, 0) != 0 && errno == ESRCH;
}

bool Process::has_thread(pid_t thread) const {
    return tgkill(pid_, thread, 0) == 0 || errno == EPERM;
}

int Process::nice(pid_t thread) const {
    if (thread == 0) {
        return 0;
    }
    errno = 0;
    const int value = getpriority(PRIO_PROCESS, thread);
    return errno == 0 ? value : 0;
}

const std::string &Process::cgroup(std::uint64_t now) {
    if (now >= cgroup_expiry_) {
        std::string found(line_after(read_file(path("cgroup")), "0::"));
        // The pid of a process that has exited may be another's.
        if (!found.empty() && found != cgroup_ && !exited()) {
            cgroup_ = std::move(found);
            ++cgroup_version_;
        }
        cgroup_expiry_ = now + cgroup_lifetime_ns;
        version_expiry_ = now + version_lifetime_ns;
    }
    return cgroup_;
}

std::uint64_t Process::cgroup_version(std::uint64_t now) {
    if (now >= version_expiry_) {
        cgroup(now);
    }
    return cgroup_version_;
}

bool Process::frozen(std::uint64_t now) {
    // Never destroyed: an embedded host's thread runs on while its process exits.
    static const std::string &mount = *new std::string(find_cgroup2_mount());
    if (now >= frozen_expiry_) {
        frozen_ = !mount.empty() &&
                  line_after(read_file(mount + cgroup(now) + "/cgroup.events"), "frozen ") == "1";
        frozen_expiry_ = now + frozen_lifetime_ns;
    }
    return frozen_;
}

bool Process::stopped(std::uint64_t now) {
    // One event may ask about each of thousands of threads.
    if (std::exchange(stopped_at_, now) != now) {
        stopped_ = read_stopped(now);
    }
    return stopped_;
}

bool Process::read_stopped(std::uint64_t now) {
    // The process's own stat file would add up all of its threads at each read.
    const Fd stat(
        open(path("task/" + std::to_string(pid_) + "/stat").c_str(), O_RDONLY | O_CLOEXEC));
    // "PID (NAME) STATE ...", where the name may hold anything but is short, and numbers follow.
    std::array<char, 96> head;
    const ssize_t got = read(stat.get(), head.data(), head.size());
    const std::string_view text(head.data(), got > 0 ? got : 0);
    const std::size_t name_end = text.rfind(')');
    if (name_end == std::string_view::npos) {
        return false;
    }
    const std::string_view rest = text.substr(name_end);
    return rest.starts_with(") T") || (!rest.starts_with(") R") && frozen(now));
}

void Process::kill() const {
    if (pidfd_is_client_) {
        syscall(SYS_pidfd_send_signal, pidfd_.get(), SIGKILL, nullptr, 0);
    }
}

} // namespace hetsched::serve
