// SPDX-License-Identifier: MIT
// Child processes that are killed when their owner ends.
#pragma once

#include "support/eventually.hpp"

#include <sys/types.h>

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace hetsched::support {

using Words = std::vector<std::string>;

/// How a child differs from its parent.
struct Options {
    /// Needs root. The child's group id is the same number.
    std::optional<uid_t> uid{};
    /// With `uid`: the supplementary groups.
    std::vector<gid_t> groups{};
    /// Variables to set, or with std::nullopt to unset.
    std::map<std::string, std::optional<std::string>> env{};
    /// Added to the nice level.
    int nice = 0;
    /// Runs in the child, before it changes user: to join a cgroup, say.
    std::function<void()> prepare{};
};

struct Result {
    /// The exit status; 128 plus the signal that killed it; or Result::timed_out.
    int status = 0;
    std::string out;
    std::string err;

    static constexpr int timed_out = -1;
};

/// A child in a process group of its own, with no input and with its output captured. It is killed
/// if the thread that started it ends. The destructor kills the group and reaps the child; until
/// then the pid is not reused. Not thread-safe.
class Process {
  public:
    /// Runs a program, searching PATH. The status is 127 if it cannot be started.
    static Process spawn(const Words &argv, const Options &options = {});

    /// Runs a function, which returns the exit status; an exception gives 126. The child runs no
    /// destructors or exit handlers of the parent's.
    static Process fork(const std::function<int()> &body, const Options &options = {});

    Process(Process &&other) noexcept;
    Process &operator=(Process &&other) noexcept;
    ~Process();

    [[nodiscard]] pid_t pid() const { return pid_; }
    void signal(int number) const;

    /// True until it has ended; a stopped child counts as running.
    [[nodiscard]] bool running() const { return !status(); }
    [[nodiscard]] bool stopped() const;

    /// As Result::status, or nothing if the child still runs after `timeout`.
    [[nodiscard]] std::optional<int> wait(Duration timeout = default_timeout) const;

    /// Waits for the end, and kills a child that is not done after `timeout`.
    Result finish(Duration timeout = default_timeout) const;

    /// Everything written so far.
    [[nodiscard]] std::string out() const;
    [[nodiscard]] std::string err() const;

    /// Waits until standard output contains `text`. False if the child ends without printing it.
    [[nodiscard]] bool prints(std::string_view text, Duration timeout = default_timeout) const;

  private:
    Process() = default;
    [[nodiscard]] std::optional<int> status() const;

    pid_t pid_ = -1;
    int out_ = -1;
    int err_ = -1;
};

/// Runs a program to its end.
Result run(const Words &argv, const Options &options = {}, Duration timeout = default_timeout);

} // namespace hetsched::support
