// SPDX-License-Identifier: MIT
// The way into the driver. Every call of the program passes it, so that the shim knows when the
// process is idle, and can hold its calls back while it is parked.
#pragma once

#include <linux/hetsched.h>

#include <atomic>
#include <cstdint>
#include <functional>
#include <vector>

namespace hetsched::intercept::cuda {

/// What the entry knows of one thread. It is never freed, and passes to another when this one ends.
struct alignas(64) Caller {
    enum class Inside : std::uint8_t { nothing, own_call, program_call };

    /// trampolines.S keeps the caller's return address and one of its registers here.
    std::uintptr_t saved[2] = {};
    std::atomic<Inside> inside = Inside::nothing;
    std::atomic<bool> taken = true;
    bool in_callback = false;
    std::atomic<std::uint64_t> calls = 0; ///< of the program; only the thread writes it
    Caller *next = nullptr;
    std::vector<std::function<void()>> deferred; ///< to be called when the thread next enters

    static Caller &current();

    [[nodiscard]] bool nested() const {
        return inside.load(std::memory_order_relaxed) != Inside::nothing;
    }

    /// Begins a call of the program that is not nested, as DriverCall does.
    void enter();
    void leave() { inside.store(Inside::nothing, std::memory_order_release); }
};

/// A call of the program, for as long as the object lives. The constructor waits while the process
/// is parked, and has it restored. No park begins until the destructor. It nests.
class DriverCall {
  public:
    DriverCall();
    DriverCall(const DriverCall &) = delete;
    DriverCall &operator=(const DriverCall &) = delete;
    ~DriverCall() {
        if (outermost_ != nullptr) {
            outermost_->leave();
        }
    }

  private:
    Caller *outermost_ = nullptr;
};

/// Calls of the shim's own, which never wait for a restore and do not count as use. It converts to
/// false while the process is parked or about to be, and the driver must then be left alone.
class OwnCall {
  public:
    OwnCall();
    OwnCall(const OwnCall &) = delete;
    OwnCall &operator=(const OwnCall &) = delete;
    ~OwnCall() {
        if (outermost_ != nullptr) {
            outermost_->leave();
        }
    }

    explicit operator bool() const { return entered_; }

  private:
    Caller *outermost_ = nullptr;
    bool entered_ = true;
};

/// Marks the time for which the driver runs one of the program's callbacks on this thread. A park
/// waits for the callback's stream, so the callback's own calls are not held back.
class InDriverCallback {
  public:
    InDriverCallback();
    InDriverCallback(const InDriverCallback &) = delete;
    InDriverCallback &operator=(const InDriverCallback &) = delete;
    ~InDriverCallback() { caller_.in_callback = before_; }

  private:
    Caller &caller_;
    bool before_;
};

/// Count up and down what keeps the process from being parked. Count up inside the DriverCall that
/// creates it.
void add_obstacle(hetsched_obstacle obstacle);
void remove_obstacle(hetsched_obstacle obstacle);

/// The parker's side. One thread at a time may change the state.
namespace entry {

enum class State : std::uint32_t {
    open,
    draining, ///< the program's new calls wait
    sealed,   ///< and the shim makes none of its own
    parked,
};

State state();

/// Waits while a park is under way. It does not count as a call.
State wait_for_outcome();

/// Opening lets the calls that wait go on.
void set_state(State state);

/// Whether some thread is inside such a call.
bool any_inside(Caller::Inside kind);

/// Whether a call of the program waits for the entry to open.
bool any_waiting();

/// How many calls the program has begun, those that wait included.
std::uint64_t calls();

/// The first of the obstacles that have a count.
hetsched_obstacle counted_obstacle();

} // namespace entry
} // namespace hetsched::intercept::cuda
