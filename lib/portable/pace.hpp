// SPDX-License-Identifier: MIT
// Sizes pieces by how long earlier ones took on the same unit.
#pragma once

#include "portable/sequence.hpp"

#include <algorithm>
#include <utility>

namespace hetsched::portable::detail {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

class Pace {
  public:
    explicit Pace(std::size_t shapes) : estimates_(shapes) {}

    /// Zero until a piece has been timed.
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

    /// Pieces that were timed together share the error of their estimates. One that has no
    /// estimate must be alone.
    void learn(std::span<const Piece> pieces, Seconds taken) {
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
        std::uint64_t largest = 0;
        std::uint64_t batch = 0;
    };

    std::vector<Estimate> estimates_;
    std::uint64_t batch_ = 0;
};

} // namespace hetsched::portable::detail
