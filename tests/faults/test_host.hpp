// SPDX-License-Identifier: MIT
// A host that a test can inspect, shut down and restart.
#pragma once

#include "client/connection.hpp"
#include "support/host.hpp"

namespace hetsched::faults {

inline constexpr uid_t alice = 61001;
inline constexpr uid_t bob = 61002;

/// A hold limit that no test reaches.
inline constexpr support::Duration no_hold_limit = std::chrono::hours(1);

/// Whether this is a throwaway guest, where cgroups, CPUs and modules may be changed.
bool in_guest();

/// A Host for the fault tests. It talks to the host directly, since starting hetsched-ctl is slow
/// under emulation. It keeps no file open between calls. Failures are thrown.
class TestHost : public support::Host {
  public:
    using Host::Host;
    ~TestHost();

    /// Adds a custom unit with one slot, and returns its name, which no other test has.
    std::string add_unit(hetsched_overrun overrun, support::Duration hold_limit);

    /// Adds a unit named "cpu", of that kind, with one slot.
    void add_cpu();

    /// As HETSCHED_SWITCH.
    void switch_to(std::uint32_t flags) const;

    /// Kills serve; or switches the module off and unloads it.
    void shut_down();

    /// Starts the host again, and gives it the units that were added before.
    void restart();
    void restore_units();

    [[nodiscard]] std::vector<hetsched_task> tasks() const;
    [[nodiscard]] hetsched_usage usage(const std::string &unit) const;

    /// A task of the process that is not idle; all zero if there is none.
    [[nodiscard]] hetsched_task task_of(pid_t pid) const;
    [[nodiscard]] bool becomes(pid_t pid, hetsched_state state) const;

    /// Waits until the process has a task that holds or waits.
    [[nodiscard]] bool schedules(pid_t pid) const;

    /// Waits until the host has no task, and no slot in use.
    [[nodiscard]] bool empties() const;

    /// Makes one request, which must succeed.
    void request(unsigned command, void *arg) const;

  private:
    template <typename Record> std::vector<Record> list(unsigned what) const;
    [[nodiscard]] std::unique_ptr<detail::Connection> connect() const;
    void add(hetsched_unit unit);

    std::vector<hetsched_unit> units_;
    bool unloaded_ = false;
};

/// A new cgroup in a guest. The destructor waits until it can be removed.
class Cgroup {
  public:
    /// `path` is from the root of the hierarchy, as "/a/b".
    explicit Cgroup(const std::string &path);
    Cgroup(const Cgroup &) = delete;
    Cgroup &operator=(const Cgroup &) = delete;
    ~Cgroup();

    void set(const std::string &file, const std::string &value) const;
    void adopt(pid_t pid) const { set("cgroup.procs", std::to_string(pid)); }

    /// Returns once every process in it is frozen.
    void freeze() const;
    void thaw() const { set("cgroup.freeze", "0"); }

  private:
    std::string folder_;
};

} // namespace hetsched::faults
