// SPDX-License-Identifier: MIT
#pragma once

#include "base/fork.hpp"
#include "intercept/gate.hpp"

namespace hetsched::intercept {

/// Tells processes that use a device with no host how busy the others keep it. Work that waits for
/// another's time slice is in flight too, so each would otherwise report all of the device's time.
///
/// Each has a claim (see range_claims.hpp) on the host's folder, which containers share. Not
/// thread-safe.
class UnscheduledPeers {
  public:
    explicit UnscheduledPeers(const Device &device);

    /// Shows for what part of the time this process has work, and returns the sum of the others'.
    /// Only those count that last gave the same `epoch`.
    double exchange(double busy, std::uint64_t epoch = 0);
    void leave();

    /// From exchange() until leave().
    [[nodiscard]] bool joined() const { return joined_; }

  private:
    unsigned region_;
    detail::PrivateFd folder_;
    bool joined_ = false;
    long steps_ = 0; ///< of the claim
    std::uint64_t epoch_ = 0;
    std::optional<off_t> place_;
};

} // namespace hetsched::intercept
