// SPDX-License-Identifier: MIT
// What the task loop needs from each kind of unit.
#pragma once

#include "runtime/task/definition.hpp"

namespace hetsched::detail {

/// One run's connection to one device.
class Session {
  public:
    Session() = default;
    Session(const Session &) = delete;
    Session &operator=(const Session &) = delete;
    virtual ~Session() = default;

    /// The first argument of the task's untyped::Loader.
    virtual void *device() = 0;

    /// Waits for all work that is queued on the device.
    virtual void synchronize() = 0;

    /// Whether steps work directly on the state object, so that there is nothing to load or save.
    [[nodiscard]] virtual bool in_place() const { return false; }

    /// Whether state can stay on the device while another task holds the unit.
    [[nodiscard]] virtual bool keeps_state() const { return true; }

    /// The run is not expected here soon: frees what opening took from the device, unless the run
    /// has been here. prepare() takes it again.
    virtual void set_aside() noexcept {}

    /// Called with the unit held, before each load. An FPGA gets its image here.
    virtual void prepare() {}

    /// Called once for each prepare(), after the state has been freed and before the unit is
    /// released.
    virtual void clean_up() noexcept {}

    /// The time that prepare() takes when another task has had the unit in between.
    [[nodiscard]] virtual std::chrono::nanoseconds switch_cost() const { return {}; }
};

/// The entry points of the code for one kind of unit.
struct Backend {
    /// The cause and the remedy, if this process can reach no device of the kind; else null.
    const char *(*why_unavailable)();

    /// Whether all of this machine's devices of the kind are really its CPU.
    bool (*is_only_a_cpu)();

    /// Opens the unit's device and compiles the task's code for it; slow, the first time in a
    /// process. Throws Errc::no_unit, with the cause and the remedy, if the device is out of reach;
    /// Errc::device if it fails; and Errc::build only for a mistake in the code.
    std::unique_ptr<Session> (*open)(const Definition &task, const hetsched_unit &unit);
};

extern const Backend cpu_backend;
extern const Backend opencl_backend;
extern const Backend cuda_backend;
extern const Backend fpga_backend;

/// Indexed by kind. A task can have code only for these.
inline constexpr std::array backends{&cpu_backend, &opencl_backend, &cuda_backend, &fpga_backend};

inline const Backend &backend_for(const Definition &task, unsigned kind) {
    return task.own_backends[kind] != nullptr ? *task.own_backends[kind] : *backends[kind];
}

} // namespace hetsched::detail
