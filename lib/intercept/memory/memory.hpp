// SPDX-License-Identifier: MIT
// What an interceptor puts around each allocation of an unmodified program:
//
//     Allocation allocation(footprint, bytes);
//     while (allocation.admit()) {                // may park others, or wait for room
//         const Result result = driver_allocate(...);
//         if (result == success)
//             allocation.commit(bytes);
//         if (result != out_of_memory)
//             return result;
//     }
//     return out_of_memory;
//
// and release(footprint, bytes) after each free. Like gate.hpp, this lives in libhetsched-gate.so,
// is thread-safe, and may be used again after a fork, where the child begins with nothing counted.
#pragma once

#include "intercept/clock.hpp"
#include "intercept/gate.hpp"

#include <linux/hetsched.h>

#include <span>

namespace hetsched::intercept {

/// The memory that the process has on one device.
class Footprint;
struct MemoryRequest;

struct DeviceMemory {
    std::uint64_t free = 0;
    std::uint64_t total = 0;
};

/// One API's view of a device's memory. It is never destroyed. It is called from any thread, with
/// no lock held, but never while the process is parked or once exit() has begun. Its calls neither
/// count as use of the device nor block behind a park.
class HETSCHED_GATE_API MemorySource {
  public:
    virtual ~MemorySource() = default;

    /// The driver's own figures, even with no context. Nothing if the API has none: the unit's
    /// memory then says what fits.
    virtual std::optional<DeviceMemory> query() = 0;

    /// What the driver says that this process has there, context included, if it can say. The
    /// difference from the count is counted too. Called within a second of a change.
    virtual std::optional<std::uint64_t> measure() { return std::nullopt; }

    /// False while measure() gives an estimate.
    [[nodiscard]] virtual bool measures_exactly() const { return true; }

    /// Whether it has yet to start a library that is slow to start. Until then, measure() and
    /// query() may give nothing.
    [[nodiscard]] virtual bool starting() const { return false; }

    /// Has that library started. With `wait`, returns when it has, or after a few seconds.
    virtual void start(bool /*wait*/) {}

    /// Calls adjust() for what changes with no call, as a pool does when it is trimmed. Called
    /// about once a second while the process is active, and before a limit refuses anything.
    virtual void recount() {}
};

/// Footprints are never destroyed, and neither may `source` be. This takes a lock and compares
/// strings, so cache the result.
HETSCHED_GATE_API Footprint &footprint_for(const Device &device, MemorySource &source);

/// When an allocation waits for neighbours that are busy.
enum class Patience {
    when_repeated, ///< the program may free a cache or try less, so the first refusal is at once
    in_pieces,     ///< likewise, but the repeat may be a run of equal pieces
    at_once,       ///< as for a context, where the program has no other course
};

/// One attempt by the program to allocate. When everything fits, it makes no system call but an
/// occasional wake-up, unless no host schedules the device.
class HETSCHED_GATE_API Allocation {
  public:
    /// With `limited` false, no limit refuses it: `bytes` is then only a guess at the room needed.
    Allocation(Footprint &footprint, std::uint64_t bytes,
               Patience patience = Patience::when_repeated, bool limited = true);
    Allocation(const Allocation &) = delete;
    Allocation &operator=(const Allocation &) = delete;
    ~Allocation();

    /// Whether to call the driver now. Each further call says that the driver was out of memory.
    /// The process may be parked meanwhile, so the caller must not be inside a driver call.
    [[nodiscard]] bool admit();

    /// The driver has allocated this much, which may differ from the request.
    void commit(std::uint64_t bytes);

  private:
    [[nodiscard]] std::uint64_t counted() const { return limited_ ? bytes_ : 0; }
    void end_attempt();
    bool admit_once(bool refused);
    bool ask(bool refused);

    Footprint &footprint_;
    std::uint64_t bytes_;
    Patience patience_;
    bool limited_;
    bool tried_ = false;
    bool admitted_ = false;                  ///< it is counted as in progress
    std::shared_ptr<MemoryRequest> request_; ///< once it has left the fast path
};

enum class Fit {
    sure,       ///< it needs no request
    unknown,    ///< the host would be asked
    past_limit, ///< as of the host's last answer
};

/// How an allocation would fare just now. It makes no system call.
HETSCHED_GATE_API Fit fit_of(Footprint &footprint, std::uint64_t bytes);

HETSCHED_GATE_API void release(Footprint &footprint, std::uint64_t bytes);

/// Counts a change that has already happened, and that no limit could have refused.
HETSCHED_GATE_API void adjust(Footprint &footprint, std::int64_t bytes);

/// Notes a use of the device other than a launch or an allocation. It is cheap.
HETSCHED_GATE_API void note_use(Footprint &footprint);

/// What to tell the program, given what the driver says. The total is at most the limit. What is
/// free includes what idle neighbours would give up, and does not rise because a neighbour left.
HETSCHED_GATE_API DeviceMemory reported_memory(Footprint &footprint, DeviceMemory real);

/// The smaller of `total` and the limit.
HETSCHED_GATE_API std::uint64_t reported_total(Footprint &footprint, std::uint64_t total);

/// The same for a program that may only be listing devices. Unless it has a footprint there, this
/// makes none and starts no thread, and keeps no connection beyond one question to the host.
HETSCHED_GATE_API std::uint64_t reported_total(const Device &device, std::uint64_t total);

/// Moves all of the process's device memory to host memory and back. It is never destroyed, and is
/// called by one thread at a time, with no lock held. No call blocks for ever because a helper has
/// been killed or stopped.
class HETSCHED_GATE_API Parker {
  public:
    virtual ~Parker() = default;

    /// Why the process cannot be parked just now. It is cheap.
    virtual hetsched_obstacle obstacle() = 0;

    /// When the program was last inside the driver; now, if it is there.
    virtual Clock::time_point last_use() = 0;

    /// The process has memory that may be wanted, and HETSCHED_OBSTACLE_UNPROVEN: finds out whether
    /// it can be parked, if that is worth its cost. `needed`: somebody waits. Does not wait.
    virtual void prove(bool /*needed*/) {}

    /// A park may be near: starts whatever would delay it. Does not wait.
    virtual void prepare() = 0;

    /// Holds the program's calls back, waits up to `patience` for its work to end, and moves
    /// `bytes` out. If it returns an obstacle, the process is as it was. It gives
    /// HETSCHED_OBSTACLE_BUSY if the program has used the driver after `unused_since`.
    virtual hetsched_obstacle park(std::uint64_t bytes, Time patience,
                                   Clock::time_point unused_since) = 0;

    /// While parked: whether a call of the program waits. wake_memory() announces it.
    virtual bool wanted() = 0;

    /// While parked: what the card has free.
    virtual std::optional<std::uint64_t> free_bytes(const Device &device) = 0;

    enum class Restored {
        done,    ///< the program's calls go on
        not_yet, ///< still parked and unharmed: the room had gone, or the helper had
        lost,    ///< the driver failed for good; the program's calls now give errors
    };

    struct Need {
        Device device;
        std::uint64_t bytes;
    };

    /// Checks once more that each card has the room, and restores.
    virtual Restored restore(std::span<const Need> needs) = 0;
};

/// Without one, the process reports HETSCHED_OBSTACLE_DRIVER. So it does if it has memory through
/// a source that cannot query(), which the parker would not move.
HETSCHED_GATE_API void set_parker(Parker &parker);

/// Has the parker's state looked at again. It takes no lock that is held for long.
HETSCHED_GATE_API void wake_memory();

} // namespace hetsched::intercept
