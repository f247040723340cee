// SPDX-License-Identifier: MIT
#pragma once

#include "portable/sequence.hpp"

#include <algorithm>
#include <utility>

namespace hetsched::portable::detail {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

/// Chooses how many work-groups go into a piece, from how long earlier pieces took on the same
/// unit.
class ChunkSizer {
  public:
    explicit ChunkSizer(std::size_t shapes) : estimates_(shapes) {}

    /// The estimated time of one work-group; zero until a piece has been timed.
    [[nodiscard]] Seconds group_time(const Operation &launch) const {
        return estimates_[launch.shape].group_time;
    }

    /// The groups that fit in `budget`: at least one. The first groups may be cheaper than the
    /// rest, so pieces grow by a bounded factor.
    [[nodiscard]] std::uint64_t groups(const Operation &launch, Seconds budget) const {
        const Estimate &estimate = estimates_[launch.shape];
        if (estimate.largest == 0) {
            return 1;
        }
        return static_cast<std::uint64_t>(std::clamp(
            budget / estimate.group_time, 1.0, growth * static_cast<double>(estimate.largest)));
    }

    /// Updates the estimates from pieces that together took `taken`, scaling each by the same
    /// factor. A piece whose shape has no estimate yet must be the only one.
    void record(std::span<const Piece> pieces, Seconds taken) {
        taken = std::max(taken, Seconds(1e-9));
        Seconds expected{};
        for (const Piece &piece : pieces) {
            expected += group_time(*piece.launch) * static_cast<double>(piece.count);
        }
        ++batch_;
        for (const Piece &piece : pieces) {
            Estimate &estimate = estimates_[piece.launch->shape];
            if (std::exchange(estimate.batch, batch_) != batch_) {
                estimate.group_time = estimate.largest == 0
                                          ? taken / static_cast<double>(piece.count)
                                          : estimate.group_time * (taken / expected);
            }
            estimate.largest = std::max(estimate.largest, piece.count);
        }
    }

  private:
    static constexpr double growth = 8;

    struct Estimate {
        Seconds group_time{};
        std::uint64_t largest = 0; ///< the most groups in a timed piece
        std::uint64_t batch = 0;   ///< the last call of record() that changed it
    };

    std::vector<Estimate> estimates_;
    std::uint64_t batch_ = 0;
};

} // namespace hetsched::portable::detail
