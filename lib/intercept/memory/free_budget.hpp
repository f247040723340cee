// SPDX-License-Identifier: MIT
#pragma once

#include "intercept/clock.hpp"
#include "intercept/memory/bytes.hpp"

#include <algorithm>
#include <optional>

namespace hetsched::intercept {

/// What a program is told is free: a budget, less its own allocations. The budget only falls, so
/// that the figure follows the program's allocations and frees, but does not rise because a
/// neighbour left. vLLM measures its model by two such figures, and aborts if the second is higher.
///
/// The context is not part of the budget: the driver's figure shows it before the count does.
class FreeBudget {
  public:
    struct Figures {
        Bytes allocated = 0;
        Bytes in_progress = 0; ///< which `available` may or may not show yet
        Bytes overhead = 0;
        Bytes available = 0; ///< what the process could get now
        Bytes limit = unlimited;
        bool raced = false; ///< `available` may be from before another thread's free
        Time unchanged_for{};
    };

    /// Whether the next figures will replace the budget.
    [[nodiscard]] bool expired(Bytes limit, Time unchanged_for) const {
        return !budget_ || limit != limit_ || unchanged_for >= lasts;
    }

    Bytes free(const Figures &now) {
        const Bytes found = plus(now.allocated, now.available);
        Bytes budget = found;
        if (!expired(now.limit, now.unchanged_for)) {
            budget = plus(*budget_, minus(overhead_, now.overhead));
            budget = now.raced ? budget : std::min(budget, plus(found, now.in_progress));
        }
        budget_ = budget;
        limit_ = now.limit;
        overhead_ = now.overhead;
        return std::min(minus(budget, now.allocated), now.available);
    }

  private:
    /// A notebook, or a script that waits for a free card, must learn the truth in the end.
    static constexpr Time lasts = std::chrono::seconds(60);

    std::optional<Bytes> budget_;
    Bytes limit_ = unlimited;
    Bytes overhead_ = 0;
};

} // namespace hetsched::intercept
