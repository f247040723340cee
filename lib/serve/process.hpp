// SPDX-License-Identifier: MIT
// What /proc and a pidfd tell about a client's process.
#pragma once

#include "base/fd.hpp"

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace hetsched::serve {

/// A whole small file; empty if it cannot be read.
std::string read_file(const std::string &path);

/// The rest of the first line of `text` that begins with `key`.
std::string_view line_after(std::string_view text, std::string_view key);

/// A client's process, shared by all of its connections. Where /proc hides the process, or it lies
/// outside the host's pid namespace (pid 0), it counts as running at nice 0 in the root cgroup.
class Process {
  public:
    /// `socket` was connected by `pid`, running as `uid`.
    Process(int socket, pid_t pid, uid_t uid);
    /// Whichever process has `pid` now. It is no client, and kill() does nothing.
    explicit Process(pid_t pid);

    [[nodiscard]] pid_t pid() const { return pid_; }
    /// Readable once the process has exited; -1 if there is none.
    [[nodiscard]] int pidfd() const { return pidfd_.get(); }
    /// Whether this is certainly the process that connected. Before Linux 6.5 it is found by its
    /// pid, which may have been reused.
    [[nodiscard]] bool is_peer() const { return is_peer_; }
    [[nodiscard]] bool exited() const;
    [[nodiscard]] std::string path(std::string_view file) const;

    [[nodiscard]] bool has_thread(pid_t thread) const;
    [[nodiscard]] int nice(pid_t thread) const;
    /// Its path in the v2 hierarchy, at most a few milliseconds old.
    const std::string &cgroup(std::uint64_t now);
    /// Changes when last_cgroup() does. It may be half a second old, and so seldom reads a file.
    std::uint64_t cgroup_version(std::uint64_t now);
    [[nodiscard]] const std::string &last_cgroup() const { return cgroup_; }
    /// Whether a signal or the v2 freezer has stopped it. The freezer's state is cached for 100 ms.
    bool stopped(std::uint64_t now);
    /// Makes cgroup() and stopped() read their files again.
    void invalidate_cache() { cgroup_expiry_ = frozen_expiry_ = 0; }
    void kill() const;

  private:
    bool read_stopped(std::uint64_t now);
    bool frozen(std::uint64_t now);

    pid_t pid_;
    Fd pidfd_;
    bool is_peer_ = false;
    bool pidfd_is_client_ = true;
    std::string cgroup_;
    std::uint64_t cgroup_version_ = 0;
    std::uint64_t cgroup_expiry_ = 0;
    std::uint64_t version_expiry_ = 0;
    bool stopped_ = false;
    std::uint64_t stopped_at_ = 0;
    bool frozen_ = false;
    std::uint64_t frozen_expiry_ = 0;
};

} // namespace hetsched::serve
