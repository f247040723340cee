// SPDX-License-Identifier: MIT
#pragma once

#include <algorithm>
#include <limits>
#include <vector>

namespace hetsched::plan {

/// The idle gaps of one unit, in a shallow tree: gaps in blocks, and blocks in groups. Each level
/// knows its longest gap, so a search passes over those that are too short.
class Timeline {
  public:
    struct Gap {
        double open;
        double close;
    };

    explicit Timeline(double free_from) : end_(free_from) {}

    /// The first gap that holds `length` from `ready` on, opening no sooner than `ready`. The last
    /// gap never closes.
    [[nodiscard]] Gap find(double ready, double length) const {
        return ready + length > last_close_ ? last_gap(ready) : search(ready, length);
    }

    /// The interval must lie in a gap.
    void reserve(double start, double finish);

  private:
    struct Block {
        double close = 0;
        double longest = 0;
        std::vector<Gap> gaps;
    };

    [[nodiscard]] Gap last_gap(double ready) const {
        return {std::max(end_, ready), std::numeric_limits<double>::infinity()};
    }
    [[nodiscard]] Gap search(double ready, double length) const;
    [[nodiscard]] std::size_t block_reaching(double time) const;
    void append(Gap gap);
    void changed(std::size_t block);
    void regroup(std::size_t from_block, std::size_t end_block);

    std::vector<Block> blocks_;
    std::vector<double> longest_in_group_;
    double last_close_ = -1; ///< no gap but the last closes later
    double end_;
};

} // namespace hetsched::plan
