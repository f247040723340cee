// SPDX-License-Identifier: MIT
#pragma once

#include "intercept/memory/bytes.hpp"

#include <algorithm>
#include <optional>

namespace hetsched::intercept {

/// How much a card must have free for a parked process to come back. Too little loses the job,
/// since a failed restore is final. Too much strands a process that had filled the card.
struct RoomEstimate {
    Bytes total = 0;       ///< the card's
    Bytes own = 0;         ///< the least that the process had there before the park
    Bytes free_before = 0; ///< the park
    Bytes free_after = 0;  ///< with what neighbours took meanwhile
    bool context_counted = false;

    /// With every margin.
    [[nodiscard]] Bytes ample(Bytes counted) const {
        const Bytes margin = std::min(total / 64, 256 * mebibyte);
        if (context_counted) {
            return plus(counted, margin);
        }
        const Bytes context = std::min(total / 16, 1024 * mebibyte);
        return plus(std::max(plus(counted, context), minus(free_after, free_before)), margin);
    }

    /// What the card would have had free without the process, or less.
    [[nodiscard]] Bytes known_room() const { return std::max(plus(own, free_before), free_after); }

    /// Whether need() has a use for `when_empty`: an outsider took memory during the park, so
    /// known_room() may leave out the context.
    [[nodiscard]] bool in_doubt(Bytes counted, Bytes waiting) const {
        return !context_counted && free_after < plus(own, free_before) &&
               known_room() < plus(ample(counted), waiting);
    }

    /// `waiting` is an allocation that must fit too. `when_empty` is what the card would have free
    /// with no neighbours, if that is known; else only a card that is nearly all free is empty.
    [[nodiscard]] Bytes need(Bytes counted, Bytes waiting, Bytes free,
                             std::optional<Bytes> when_empty) const {
        Bytes most = std::max(known_room(), plus(own, waiting));
        if (in_doubt(counted, waiting)) {
            most = std::max(most, when_empty.value_or(std::max(free, total - total / 16)));
        }
        return std::min(plus(ample(counted), waiting), most);
    }
};

} // namespace hetsched::intercept
