// SPDX-License-Identifier: MIT
// A handle on somebody else's process.
#pragma once

#include "base/fd.hpp"

#include <sys/types.h>

#include <cstdint>
#include <string>

namespace hetsched::ctl::outsiders {

/// It keeps the process's folder in /proc open, which serves as a pidfd too. So nothing that is
/// read or sent through it can concern a later process with the same pid. Thread-safe.
class ProcessHandle {
  public:
    explicit ProcessHandle(pid_t pid);

    struct Status {
        char state = 'X'; ///< as in proc(5)
        uid_t uid = 0;    ///< the real one
        pid_t parent = 0;
        pid_t tracer = 0;
        std::uint64_t pending = 0; ///< bit N-1 for signal N
    };

    [[nodiscard]] pid_t pid() const { return pid_; }
    /// A path to its folder.
    [[nodiscard]] std::string folder() const;
    /// Until it has been reaped; false from the start if /proc hides it.
    [[nodiscard]] bool exists() const;
    [[nodiscard]] std::string name() const;
    [[nodiscard]] Status status() const;
    [[nodiscard]] bool has_terminal() const;
    [[nodiscard]] bool is_in_session_leaders_group() const;
    /// Also if only its main thread has exited.
    [[nodiscard]] bool is_exiting() const;

    /// Returns 0 or an errno.
    int signal(int number) const; // NOLINT(modernize-use-nodiscard)

    /// "'NAME' (pid N, uid N)", safe to print.
    [[nodiscard]] std::string description() const;

  private:
    /// A number from /proc/PID/stat, counted as in proc(5); zero if the process has gone.
    [[nodiscard]] long stat_field(int number) const;

    pid_t pid_;
    Fd folder_;
};

} // namespace hetsched::ctl::outsiders
