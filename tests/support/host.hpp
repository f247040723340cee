// SPDX-License-Identifier: MIT
// A fresh host for a test: the module, or a private `hetsched-ctl serve`.
#pragma once

#include "support/files.hpp"
#include "support/process.hpp"

#include <nlohmann/json_fwd.hpp>

namespace hetsched::support {

/// A host with no units. If the program started with HETSCHED_HOST=kernel, this is the module,
/// switched on and emptied of units and weights both now and by the destructor. Otherwise it is a
/// `hetsched-ctl serve` of its own, which every user can reach. While it lives, HETSCHED_HOST names
/// it, for this process and its children. Failures are thrown as std::runtime_error. Not
/// thread-safe.
class Host {
  public:
    enum class Kind { kernel, serve };

    /// The kind that the environment asked for when the program started.
    static Kind default_kind();

    explicit Host(Kind kind = default_kind());
    Host(const Host &) = delete;
    Host &operator=(const Host &) = delete;
    ~Host();

    [[nodiscard]] bool is_kernel() const { return kind_ == Kind::kernel; }

    /// The value of HETSCHED_HOST: "kernel", or the socket's path.
    [[nodiscard]] const std::string &address() const { return address_; }

    /// For a test's own files.
    [[nodiscard]] const TempDir &dir() const { return dir_; }

    /// Runs hetsched-ctl against this host.
    [[nodiscard]] Result ctl(const Words &arguments, Options options = {}) const;

    /// The same, but throws unless it succeeds. Returns its standard output.
    std::string must(const Words &arguments) const;

    /// `status --json`, parsed. To use it, include <nlohmann/json.hpp>.
    [[nodiscard]] nlohmann::json status() const;

    /// One entry of its "units"; null if there is no such unit.
    [[nodiscard]] nlohmann::json unit(std::string_view name) const;

    /// The process's first task, with "unit" added; null if it neither holds nor waits.
    [[nodiscard]] nlohmann::json task(pid_t pid) const;

    /// Its "state": "running", "waiting" or "late"; else empty.
    [[nodiscard]] std::string state(pid_t pid) const;

    /// Waits until state(pid) is `wanted`.
    [[nodiscard]] bool reaches(pid_t pid, std::string_view wanted) const;

    /// The rest is for Kind::serve only.
    [[nodiscard]] const Process &serve() const;

    /// Sends the signal and waits for the end.
    Result kill_serve(int signal = 9);

    /// Starts it again on the same socket, with no units, killing it first if it runs.
    void restart_serve(const Options &options = {}, const Words &arguments = {});

  private:
    Kind kind_;
    TempDir dir_;
    std::string address_;
    std::optional<std::string> previous_address_;
    std::optional<Process> serve_;
};

} // namespace hetsched::support
