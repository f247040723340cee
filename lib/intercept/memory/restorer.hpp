// SPDX-License-Identifier: MIT
#pragma once

#include "intercept/memory/card.hpp"

namespace hetsched::intercept {

/// Finds room for a parked process on all its cards, and restores it. It lives for one park.
///
/// As std::lock() does, it waits for one card with nothing held, and then tries the others. If one
/// of them is not to be had, it gives all back and waits for that one. A try lasts twice as long
/// each time, since a card with a busy neighbour is had only at the end of that neighbour's turn.
class Restorer {
  public:
    /// Unless it is needed, the process comes back once there has been room for `settle`, if ever.
    Restorer(Cards &cards, Parker &parker, Throttle &said, std::optional<Time> settle);

    /// Returns whether the order is new.
    bool unpark() { return !std::exchange(unparked_, true); }
    void stay_parked() {
        settle_.reset();
        unparked_ = false;
    }

    /// It makes the round's reports too.
    Parker::Restored step(Round &round);

    /// How long the parker took, and whether anything had asked for it.
    [[nodiscard]] Time duration() const { return duration_; }
    [[nodiscard]] bool was_wanted() const { return wanted_since_.has_value(); }

  private:
    struct Claim {
        Card *card;
        Footprint::RequestPtr waiting{}; ///< an allocation whose room is part of the need
        Bytes need = 0;
        Bytes others = 0; ///< what other restores have claimed
        std::optional<Bytes> free{};
        bool promised = false;
    };

    bool is_wanted();
    void look(Claim &claim);
    bool has_had_room();
    bool ask(Claim &claim);
    Claim *take_promises(Round &round);
    void give_back();
    bool confirm(Claim &claim);
    Parker::Restored restore();
    void say_waiting(Claim &claim, const std::string &cause);

    Cards &cards_;
    Parker &parker_;
    Throttle &said_;
    std::optional<Time> settle_;
    std::vector<Claim> claims_; ///< the card to wait for comes first
    bool unparked_ = false;
    bool explained_ = false; ///< the wait, to the user
    std::optional<Clock::time_point> wanted_since_;
    std::optional<Clock::time_point> room_since_;
    std::optional<Clock::time_point> hold_until_;
    Time hold_ = std::chrono::milliseconds(500);
    Clock::time_point retry_at_;
    Time retry_ = std::chrono::milliseconds(20);
    Time duration_{};
};

} // namespace hetsched::intercept
