// SPDX-License-Identifier: MIT
// What the task loop needs from each kind of unit.
#pragma once

#include "hetsched/task/definition.hpp"

namespace hetsched::detail {

/// One run's way to one device.
class Session {
  public:
    Session() = default;
    Session(const Session &) = delete;
    Session &operator=(const Session &) = delete;
    virtual ~Session() = default;

    /// The first argument of the task's untyped::Loader.
    virtual void *device() = 0;

    /// Waits until nothing is in flight.
    virtual void settle() = 0;

    /// Whether steps keep the host's state up to date.
    [[nodiscard]] virtual bool in_place() const { return false; }
};

struct Backend {
    /// The cause and the remedy, if this process can reach no device of the kind; else null.
    const char *(*absence)();

    /// Whether all of this machine's devices of the kind are really its CPU.
    bool (*is_only_a_cpu)();

    /// Opens the unit's device and compiles the task's code for it; slow, the first time in a
    /// process. Throws Errc::no_unit, with the cause and the remedy, if the device is out of reach.
    std::unique_ptr<Session> (*open)(const Definition &task, const hetsched_unit &unit);
};

extern const Backend cpu_backend;
extern const Backend opencl_backend;

} // namespace hetsched::detail
