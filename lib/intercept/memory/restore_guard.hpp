// SPDX-License-Identifier: MIT
#pragma once

#include "intercept/clock.hpp"
#include "intercept/memory/card_claims.hpp"

#include <functional>
#include <mutex>

namespace hetsched::intercept {

class Footprint;

/// Keeps allocations and restores on one card from taking each other's room where no host does. A
/// restore that runs out of memory is final.
///
/// Each claims its room, then adds up the others' claims, and then asks what is free. So of two
/// that overlap at least one sees the other, and one that is stopped keeps only its own room.
///
/// Allocations leave that to the host if it has scheduled the card with no break since no restore
/// was claimed there, or if it lists as many restores as are claimed. They are claimed all the same
/// if the host has asked for a report and they outlast the wait for it.
class RestoreGuard {
  public:
    RestoreGuard(Footprint &footprint, const Device &device)
        : footprint_(footprint), claims_(device) {}

    // For the program's threads.

    enum class Verdict {
        clear,
        too_large, ///< for what is free now, so the driver would refuse it
        held,      ///< it might take a restore's room
    };

    /// For an allocation that is counted as in progress. `bytes` is zero if its size is a guess.
    Verdict check(Bytes bytes);
    void allocation_ended();

    /// Whether an allocation that has been held since then should wait on. If not, it says why.
    bool worth_waiting(Clock::time_point since);

    // For the memory thread.

    void host_answered(Clock::time_point asked_at, Time longest_wait,
                       const std::function<std::size_t()> &restores_listed);
    void host_lost();
    void claim_allocations();

    /// A parked process claims nothing, since its allocations wait for its restore.
    void set_parked(Bytes card_size);
    /// Returns the other restores' claims.
    Bytes begin_restore(Bytes bytes);
    /// Gives the others' allocations a moment to end, and returns the claims of the rest.
    Bytes wait_for_allocations();
    void end_restore(bool restored);

  private:
    std::vector<Bytes> claims(CardClaims::Kind kind);
    Bytes others(CardClaims::Kind kind);

    Footprint &footprint_;
    std::atomic<Clock::time_point> host_trusted_until_{};
    std::atomic<Time> longest_wait_ = Time::max(); ///< the unit's, when last seen
    std::atomic<Bytes> card_size_ = unlimited;
    std::atomic<Clock::time_point> next_wait_at_{};
    std::atomic<bool> claiming_ = false; ///< allocations
    bool host_granted_all_ = false;      ///< the memory thread's

    std::mutex mutex_; ///< is taken before the footprint's
    CardClaims claims_;
    bool parked_ = false;
};

} // namespace hetsched::intercept
