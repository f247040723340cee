// SPDX-License-Identifier: MIT
// A thread first says that it is inside, and then reads the state. The parker first writes the
// state, and then looks for threads inside. Both are sequentially consistent, so one sees the
// other. While the entry is open, a call writes to nothing that threads share.
#include "intercept/cuda/entry.hpp"

#include "intercept/cuda/driver.hpp"
#include "intercept/memory/memory.hpp"

#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <optional>
#include <utility>

namespace hetsched::intercept::cuda {
namespace {

using entry::State;

constinit std::atomic<State> entry_state = State::open;
constinit std::atomic<unsigned> waiting_calls = 0;
constinit std::atomic<Caller *> newest_caller = nullptr;
constinit std::array<std::atomic<long>, 32> obstacle_counts{};
constinit thread_local Caller *this_caller = nullptr;

void give_up_record(Caller &caller) {
    caller.in_callback = false;
    caller.deferred.clear();
    caller.leave();
    caller.taken = false;
}

/// The child has one thread and no memory on a card. The driver refuses the child of a process
/// that has started it, but might first wait for a lock that the park held during the fork.
void reset_entry_in_child() {
    if (entry_state.exchange(State::open) > State::draining) {
        Real::fail_all(not_initialized);
    }
    waiting_calls = 0;
    for (auto &count : obstacle_counts) {
        count = 0;
    }
    for (Caller *caller = newest_caller; caller != nullptr; caller = caller->next) {
        if (caller != this_caller) {
            caller->leave(); // it stays taken, since its thread may have been changing it
        }
    }
}

[[maybe_unused]] const int entry_fork_handler =
    pthread_atfork(nullptr, nullptr, reset_entry_in_child);

Caller &unused_record() {
    for (Caller *caller = newest_caller; caller != nullptr; caller = caller->next) {
        if (!caller->taken && !caller->taken.exchange(true)) {
            return *caller;
        }
    }
    auto *fresh = new Caller;
    fresh->next = newest_caller;
    while (!newest_caller.compare_exchange_weak(fresh->next, fresh)) {
    }
    return *fresh;
}

[[gnu::noinline]] Caller &adopt_record() {
    static const auto key = []() -> std::optional<pthread_key_t> {
        const auto at_thread_end = [](void *caller) {
            this_caller = nullptr;
            give_up_record(*static_cast<Caller *>(caller));
        };
        pthread_key_t made{};
        return pthread_key_create(&made, at_thread_end) == 0 ? std::optional(made) : std::nullopt;
    }();
    this_caller = &unused_record();
    if (key) {
        pthread_setspecific(*key, this_caller);
    }
    return *this_caller;
}

bool try_to_enter(Caller &caller, State &seen) {
    caller.inside = Caller::Inside::program_call;
    seen = entry_state;
    if (seen == State::open || (caller.in_callback && seen != State::parked)) {
        return true;
    }
    caller.leave();
    return false;
}

void sleep_while(State state) {
    syscall(SYS_futex, &entry_state, FUTEX_WAIT_PRIVATE, state, nullptr);
}

[[gnu::noinline]] void wait_to_enter(Caller &caller, State seen) {
    const int program_errno = errno;
    ++waiting_calls;
    do {
        wake_memory();
        sleep_while(seen);
    } while (!try_to_enter(caller, seen));
    --waiting_calls;
    errno = program_errno;
}

[[gnu::noinline]] void make_deferred_calls(Caller &caller) {
    for (const auto &call : std::exchange(caller.deferred, {})) {
        call();
    }
}

} // namespace

Caller &Caller::current() {
    Caller *caller = this_caller;
    return caller != nullptr ? *caller : adopt_record();
}

void Caller::enter() {
    calls.store(calls.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
    if (State seen{}; !try_to_enter(*this, seen)) {
        wait_to_enter(*this, seen);
    }
    if (!deferred.empty()) {
        make_deferred_calls(*this);
    }
}

DriverCall::DriverCall() {
    if (Caller &caller = Caller::current(); !caller.nested()) {
        caller.enter();
        outermost_ = &caller;
    }
}

OwnCall::OwnCall() {
    if (Caller &caller = Caller::current(); !caller.nested()) {
        caller.inside = Caller::Inside::own_call;
        entered_ = entry_state <= State::draining;
        if (entered_) {
            outermost_ = &caller;
        } else {
            caller.leave();
        }
    }
}

InDriverCallback::InDriverCallback()
    : caller_(Caller::current()), before_(std::exchange(caller_.in_callback, true)) {}

void add_obstacle(hetsched_obstacle obstacle) {
    ++obstacle_counts.at(obstacle);
}

/// A forked child may remove what its parent added.
void remove_obstacle(hetsched_obstacle obstacle) {
    auto &counted = obstacle_counts.at(obstacle);
    for (long count = counted; count != 0 && !counted.compare_exchange_weak(count, count - 1);) {
    }
}

State entry::state() {
    return entry_state;
}

State entry::wait_for_outcome() {
    State seen = entry_state;
    for (; seen == State::draining || seen == State::sealed; seen = entry_state) {
        sleep_while(seen);
    }
    return seen;
}

void entry::set_state(State state) {
    entry_state = state;
    if (state == State::open || state == State::parked) {
        syscall(SYS_futex, &entry_state, FUTEX_WAKE_PRIVATE, INT_MAX);
    }
}

bool entry::any_inside(Caller::Inside kind) {
    for (const Caller *caller = newest_caller; caller != nullptr; caller = caller->next) {
        if (caller->inside == kind) {
            return true;
        }
    }
    return false;
}

bool entry::any_waiting() {
    return waiting_calls != 0;
}

std::uint64_t entry::calls() {
    std::uint64_t sum = 0;
    for (const Caller *caller = newest_caller; caller != nullptr; caller = caller->next) {
        sum += caller->calls.load(std::memory_order_relaxed);
    }
    return sum;
}

hetsched_obstacle entry::counted_obstacle() {
    for (std::size_t obstacle = 1; obstacle < obstacle_counts.size(); ++obstacle) {
        if (obstacle_counts[obstacle] != 0) {
            return static_cast<hetsched_obstacle>(obstacle);
        }
    }
    return HETSCHED_OBSTACLE_NONE;
}

} // namespace hetsched::intercept::cuda
