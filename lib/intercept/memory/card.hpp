// SPDX-License-Identifier: MIT
#pragma once

#include "intercept/memory/request_handler.hpp"
#include "intercept/memory/room_estimate.hpp"

#include <deque>

namespace hetsched::intercept {

/// What the memory thread has to itself for one footprint.
struct Card {
    Card(Footprint &of, const ProcessState &process)
        : footprint(of), sources(of), reporter(of, sources, process),
          requests(of, sources, reporter) {}
    Card(const Card &) = delete;
    Card &operator=(const Card &) = delete;

    Footprint &footprint;
    Sources sources;
    Reporter reporter;
    RequestHandler requests;
    std::optional<RoomEstimate> parked; ///< if the parked process has something there
    std::vector<hetsched_footprint> neighbours_before; ///< the park
};

using Cards = std::deque<Card>;

} // namespace hetsched::intercept
