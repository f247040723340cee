// SPDX-License-Identifier: MIT
// An allocating thread's side of a request. The memory thread decides it.
#include "intercept/memory/footprint.hpp"
#include "intercept/memory/interrupts.hpp"
#include "intercept/not_cancelled.hpp"

namespace hetsched::intercept {
namespace {

using namespace std::chrono_literals;

/// More than any device or limit has. Larger sizes count as this, so that their sums stay in range.
constexpr Bytes largest_allocation = Bytes{1} << 45;

} // namespace

Allocation::Allocation(Footprint &footprint, std::uint64_t bytes, Patience patience, bool limited)
    : footprint_(usable(footprint)), bytes_(std::min(bytes, largest_allocation)),
      patience_(patience), limited_(limited) {}

Allocation::~Allocation() {
    if (!footprint_.inherited()) {
        end_attempt();
    }
}

void Allocation::end_attempt() {
    if (std::exchange(admitted_, false)) {
        footprint_.end_allocation(bytes_, counted(), std::nullopt, request_.get());
    }
}

void Allocation::commit(std::uint64_t bytes) {
    if (footprint_.inherited()) {
        return;
    }
    if (std::exchange(admitted_, false)) {
        footprint_.end_allocation(bytes_, counted(), bytes, request_.get(),
                                  patience_ == Patience::in_pieces);
    } else if (!footprint_.shared().exiting) {
        footprint_.change(bytes, 0, true);
    }
}

bool Allocation::admit() {
    bool refused = std::exchange(tried_, true);
    if (footprint_.inherited()) {
        return false;
    }
    end_attempt();
    // exit() may have been called by a signal handler, in a thread that holds the mutex.
    if (footprint_.shared().exiting) {
        return !refused;
    }
    try {
        RestoreGuard &guard = footprint_.guard();
        std::optional<InterruptWatch> interrupts;
        std::optional<Clock::time_point> held_since;
        while (admit_once(refused)) {
            const auto verdict =
                bytes_ != 0 ? guard.check(counted()) : RestoreGuard::Verdict::clear;
            if (verdict == RestoreGuard::Verdict::clear) {
                return true;
            }
            end_attempt();
            refused = verdict == RestoreGuard::Verdict::too_large;
            if (refused) {
                continue;
            }
            const NotCancelled not_cancelled;
            if (!held_since) {
                held_since = Clock::now();
                interrupts.emplace();
            }
            if (!guard.worth_waiting(*held_since) || interrupts->interrupted()) {
                break;
            }
            // Of two that have each seen the other's claim, one must come back first.
            std::this_thread::sleep_for(10ms + arc4random() % 20 * 1ms);
        }
    } catch (const std::bad_alloc &) {
        end_attempt();
    }
    return false;
}

bool Allocation::admit_once(bool refused) {
    if (!refused && footprint_.try_admit(bytes_, counted())) {
        return admitted_ = true;
    }
    if (!footprint_.shared().has_thread || bytes_ == 0) {
        return !refused && !limited_;
    }
    return admitted_ = ask(refused);
}

bool Allocation::ask(bool refused) {
    const NotCancelled not_cancelled;
    if (!request_) {
        request_ = std::make_shared<MemoryRequest>();
        request_->bytes = bytes_;
        request_->limited = limited_;
        request_->insists = patience_ == Patience::at_once;
    }
    request_->driver_refusals += refused ? 1 : 0;

    // Most other requests only wait for an exchange with the host to end.
    std::optional<InterruptWatch> interrupts;
    if (refused) {
        interrupts.emplace();
    }
    footprint_.enqueue(request_);
    for (;;) {
        if (const auto admitted = footprint_.wait(*request_, interrupts ? 20ms : 1ms)) {
            return *admitted;
        }
        // A program that handles a signal and goes on must not lose an allocation that was merely
        // slow.
        const bool waits = request_->told_to_wait || Clock::now() - request_->began >= 2s;
        if (!interrupts) {
            interrupts.emplace();
        } else if (waits && (interrupts->interrupted() || footprint_.shared().exiting)) {
            footprint_.refuse(*request_, Refusal::after_wait);
            footprint_.shared().waker.wake();
        }
    }
}

} // namespace hetsched::intercept
