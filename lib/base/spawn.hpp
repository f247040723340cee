// SPDX-License-Identifier: MIT
// Starting a program, or a function in a forked child, and waiting for it.
#pragma once

#include <sys/types.h>

#include <functional>
#include <string>
#include <vector>

namespace hetsched::detail {

struct SpawnOptions {
    /// The descriptors that become the child's 0, 1, 2 and 3. With -1, it inherits ours.
    int input = -1;
    int output = -1;
    int errors = -1;
    int extra = -1;

    /// Keeps this process's state from the child. It runs in / and in a process group of its own,
    /// with default signal handling and only a standard PATH in its environment. Its input is
    /// /dev/null unless one is given, and it has no descriptor above 2 but `extra`.
    bool isolated = false;
};

/// Starts `command`, which is not empty, searching PATH. Returns the pid, or a negative errno.
pid_t spawn(const std::vector<std::string> &command, const SpawnOptions &options = {});

/// Replaces this process with `command`, searching PATH. Returns only if that fails, with a
/// negative errno.
int execute(const std::vector<std::string> &command);

/// The strings as a null-terminated array, for argv or environ. It points into `words`.
std::vector<char *> c_strings(const std::vector<std::string> &words);

/// Runs `body` in a forked child, which exits with what it returns, or with 126 if it throws. The
/// child runs no destructors or exit handlers of the parent's. Returns the pid, or a negative
/// errno.
pid_t fork_child(const std::function<int()> &body);

/// Waits for a child to end, and returns its status as waitpid() gives it: 0 for success. The
/// status is -1, for which WIFEXITED() is false, if `child` is a negative errno or was reaped
/// elsewhere.
int wait_for_exit(pid_t child);

struct Captured {
    int error = 0;   ///< a negative errno if the child did not start
    int status = -1; ///< as from wait_for_exit()
    std::string output;
};

/// Gives `start` the writing end of a pipe, reads all that the child which it starts writes there,
/// and waits for that child. `start` returns as spawn() and fork_child() do:
///
///     capture([&](int pipe) { return spawn(command, {.output = pipe}); });
Captured capture(const std::function<pid_t(int pipe)> &start);

} // namespace hetsched::detail
