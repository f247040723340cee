// SPDX-License-Identifier: MIT
#pragma once

#include "intercept/memory/restorer.hpp"

namespace hetsched::intercept {

/// Follows the hosts' orders for the process as a whole. For the memory thread only.
class Parking {
  public:
    Parking(Cards &cards, MemoryShared &shared) : cards_(cards), shared_(shared) {}

    [[nodiscard]] const ProcessState &state() const { return state_; }
    [[nodiscard]] bool parked() const { return restorer_.has_value(); }

    /// Brings the state up to date.
    void observe();

    /// Has the parker find out whether the process can be parked, once that may matter.
    void prove();

    /// Has the parker get ready if the process may soon be ordered to park.
    void prepare();

    void follow_orders(Round &round);

    /// While parked. It makes the round's reports too.
    void try_restore(Round &round);

  private:
    [[nodiscard]] hetsched_obstacle obstacle_to(std::uint32_t order, Time park_after) const;
    hetsched_obstacle park(std::uint32_t order, Time park_after);
    Bytes estimate_room();
    void announce(std::uint32_t flags);

    Cards &cards_;
    MemoryShared &shared_;
    ProcessState state_;
    std::optional<Restorer> restorer_;
    bool lost_ = false;
    Clock::time_point prepared_for_; ///< the last use before the last prepare()
    Time park_took_{};
    Time restore_took_{};
    Time settle_{};
    Throttle wait_said_;
};

} // namespace hetsched::intercept
