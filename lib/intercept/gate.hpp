// SPDX-License-Identifier: MIT
// What an interceptor puts around each launch of an unmodified program:
//
//     LaunchGuard guard(lane.gate());                // waits until the launch may go ahead
//     if (guard.refusal() != 0)
//         return the_drivers_error;
//     const Watch watch = guard.metered() ? guard.watch_for(what) : Watch::nothing;
//     if (driver_launch(...) == success)             // with the events that `watch` needs
//         guard.launched(lane, what, make_work(watch));
//
// It lives in libhetsched-gate.so, so that a process has one gate for each device, through however
// many APIs it reaches it. Everything here is thread-safe, and may be used again after a fork.
#pragma once

#include "devices/identity.hpp"

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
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
    std::uint64_t code = 0; ///< the same for each launch of one kernel or graph
    std::uint64_t size = 1; ///< work-items or threads
};

/// A stream or a queue. It must be owned by a shared_ptr. The gate keeps a reference from a launch
/// until it has seen the lane idle, so a lane may outlive the driver's object.
class HETSCHED_GATE_API Lane : public std::enable_shared_from_this<Lane> {
  public:
    /// `in_order`: launches end in the order in which they were made.
    Lane(Gate &gate, bool in_order) : gate_(gate), in_order_(in_order) {}
    Lane(const Lane &) = delete;
    Lane &operator=(const Lane &) = delete;
    virtual ~Lane() = default;

    /// Whether all launches so far have ended. It is asked only after a launch that got no Work,
    /// every few milliseconds, and is called as a Work is. It must not block, and must hand
    /// gathered launches to the device. True after a failure too, and if it cannot be known.
    virtual bool idle() = 0;

    /// Whether some launch has ended since the last call, if that can be known for free. It follows
    /// a call to idle(), and keeps the gate from taking a long backlog for stalled work.
    virtual bool progressed() { return false; }

    [[nodiscard]] Gate &gate() const { return gate_; }
    [[nodiscard]] bool in_order() const { return in_order_; }

  private:
    friend class Gate;
    friend class InFlightLaunches;

    Gate &gate_;
    const bool in_order_;
    std::atomic<bool> listed_ = false;   ///< its gate has it among the lanes to ask
    std::atomic<bool> launched_ = false; ///< since the gate last asked
};

/// A launch that may still be running. The gate calls it and destroys it with no lock held, from
/// one thread at a time: any that launches on the device, or the gate's own, which has no current
/// context. It does neither once exit() has begun.
class HETSCHED_GATE_API Work {
  public:
    virtual ~Work() = default;

    /// Must not block. True after a failure too. Once true, it is not asked again.
    virtual bool done() = 0;

    /// Once it is done: the time from its start to its end, not counting the wait for earlier
    /// launches in its lane. Other processes' time slices may be in it.
    virtual std::optional<std::chrono::nanoseconds> duration() = 0;

    /// Someone waits for it: a driver that gathers launches must hand this one to the device.
    virtual void flush() {}

    /// May arrange for wake(gate) to be called when it is done, and then returns true. Otherwise
    /// the gate polls more often. Called at most once.
    virtual bool wake_when_done(Gate & /*gate*/) { return false; }
};

/// What the gate needs to know of a launch. For Watch::nothing it needs no Work.
enum class Watch { nothing, end, duration };

/// The gate's answer to a launch.
struct Admission {
    bool metered = false;
    int refusal = 0;
};

/// Permission to launch, held for as long as the object lives. The constructor waits until the
/// process has a grant on the device's unit and room for more work in flight, unless its work in
/// flight has stopped making progress. While the process is alone on the unit, a guard takes no
/// lock and reads no clock.
class HETSCHED_GATE_API LaunchGuard {
  public:
    explicit LaunchGuard(Gate &gate);
    LaunchGuard(const LaunchGuard &) = delete;
    LaunchGuard &operator=(const LaunchGuard &) = delete;
    ~LaunchGuard();

    /// Zero, or why the launch must not be made: -EACCES if the unit excludes the user, else a lack
    /// of descriptors or tasks. The gate has said so on standard error.
    [[nodiscard]] int refusal() const { return admission_.refusal; }

    /// False if the gate has no use for a description or a Work: the process is alone on the unit,
    /// or there is no host.
    [[nodiscard]] bool metered() const { return admission_.metered; }

    /// Only if metered(). The gate asks for little when kernels are short. An interceptor for which
    /// events are cheap may time every launch.
    [[nodiscard]] Watch watch_for(const Launch &launch) const;

    /// Counts a launch that the driver accepted. With a null `work`, the lane tells when it ends.
    void launched(Lane &lane, const Launch &launch, std::unique_ptr<Work> work);

  private:
    Gate &gate_;
    Admission admission_;
};

/// Has the gate look at its work again. Safe in a driver's callback.
HETSCHED_GATE_API void wake(Gate &gate);

/// Destroys, in every gate, the Work that is done. Must not be called from a Work's own functions.
HETSCHED_GATE_API void collect();

/// Marks the time for which the driver runs one of the program's callbacks. The driver may finish
/// nothing until the callback returns, so meanwhile the gates hardly wait for work in flight.
class HETSCHED_GATE_API InCallback {
  public:
    InCallback();
    InCallback(const InCallback &) = delete;
    InCallback &operator=(const InCallback &) = delete;
    ~InCallback();
};

/// Under `run`, says once for each `path`: "hetsched: PROGRAM uses PATH, which is not scheduled."
HETSCHED_GATE_API void warn_unscheduled(const std::string &path);

} // namespace hetsched::intercept
