// SPDX-License-Identifier: MIT
// What an interceptor puts around each launch of an unmodified program:
//
//     LaunchGuard pass(gate_for(device));              // waits for this process's turn
//     if (driver_launch(...) == success)
//         pass.launched({code, size, queue}, pass.tracked() ? watch_it() : nullptr);
//
// It lives in libhetsched-gate.so, so that a process has one gate for each device, through however
// many APIs it reaches it. Everything here is thread-safe, and may be used again after a fork.
#pragma once

#include "devices/identity.hpp"

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#define HETSCHED_GATE_API __attribute__((visibility("default")))

namespace hetsched::intercept {

class Gate;

/// A device, as an interceptor describes it to the gate.
struct Device {
    unsigned kind = 0; ///< enum hetsched_kind
    detail::DeviceIdentity id;
    bool first = false; ///< the first of its kind, which matches a unit that has no identity
};

/// Gates are never destroyed. This takes a lock and compares strings, so cache the result.
HETSCHED_GATE_API Gate &gate_for(const Device &device);

/// A description of a launch. The gate predicts its time from earlier launches like it.
struct Launch {
    std::uint64_t code = 0;     ///< the same for each launch of one kernel or graph
    std::uint64_t size = 1;     ///< work-items or threads
    const void *lane = nullptr; ///< launches in one lane end in order; null for no order
};

/// A launch that may still be running. The gate calls it and destroys it with no lock held, from
/// one thread at a time: any that launches on the device, or the gate's own, which has no current
/// context. It does neither once exit() has begun.
class HETSCHED_GATE_API Work {
  public:
    virtual ~Work() = default;

    /// Must not block. True after a failure too. Once true, it is not asked again.
    virtual bool done() = 0;

    /// Someone waits for it: a driver that gathers launches must hand this one to the device.
    virtual void flush() {}

    /// May arrange for wake(gate) to be called when it is done, and then returns true. Otherwise
    /// the gate polls more often. Called at most once.
    virtual bool wake_when_done(Gate & /*gate*/) { return false; }
};

/// Permission to launch, held for as long as the object lives. The constructor waits until the
/// process holds the device's unit, has not been asked to yield it, and has room for more work in
/// flight. It waits for the process's own work only while that makes progress. The unit is kept
/// while a LaunchGuard lives or any Work is not done.
class HETSCHED_GATE_API LaunchGuard {
  public:
    explicit LaunchGuard(Gate &gate);
    LaunchGuard(const LaunchGuard &) = delete;
    LaunchGuard &operator=(const LaunchGuard &) = delete;
    ~LaunchGuard();

    /// False if the gate has no use for a Work, as when there is no host.
    [[nodiscard]] bool tracked() const { return tracked_; }

    /// Counts a launch that the driver accepted. Null `work`: it has ended, or cannot be watched.
    void launched(const Launch &launch, std::unique_ptr<Work> work);

  private:
    Gate &gate_;
    bool tracked_;
};

/// Has the gate look at its work again. Safe in a driver's callback.
HETSCHED_GATE_API void wake(Gate &gate);

/// Destroys, in every gate, the Work that is done and any that `doomed` picks: for example before
/// the context of its events is destroyed. Must not be called from a Work's own functions.
HETSCHED_GATE_API void collect(const std::function<bool(Work &)> &doomed = {});

/// Marks the time for which the driver runs one of the program's callbacks. The driver may finish
/// nothing until the callback returns, so meanwhile the gates hardly wait for work in flight.
class HETSCHED_GATE_API InCallback {
  public:
    InCallback();
    InCallback(const InCallback &) = delete;
    InCallback &operator=(const InCallback &) = delete;
    ~InCallback();
};

/// Says, once for each `path`: "hetsched: PROGRAM uses PATH, which is not scheduled."
HETSCHED_GATE_API void warn_unscheduled(const std::string &path);

} // namespace hetsched::intercept
