// SPDX-License-Identifier: MIT
// What `hetsched-ctl top` shows, as lines of text.
#pragma once

#include "control/snapshot.hpp"
#include "hetsched-ctl/common/table.hpp"

#include <chrono>
#include <deque>
#include <map>

namespace hetsched::ctl {

struct Line {
    std::string text; ///< printable ASCII; the terminal cuts it to its width
    Style style = Style::plain;
};

/// The latest snapshot and each unit's history of use, laid out for a terminal.
class TopScreen {
  public:
    void add(Snapshot snapshot, std::chrono::steady_clock::time_point now);

    /// Leaves out graphs' rows, and then waiters, to come as near as it can to `rows` lines.
    [[nodiscard]] std::vector<Line> lines(std::size_t columns, std::size_t rows) const;

  private:
    struct History {
        std::uint64_t busy_ns = 0;
        std::deque<double> use; ///< busy fraction of all slots, oldest sample first
    };

    struct Detail {
        std::size_t graph_rows;
        std::size_t waiters;
    };

    [[nodiscard]] std::vector<Line> lay_out(std::size_t columns, Detail detail) const;

    Snapshot snapshot_;
    std::chrono::steady_clock::time_point taken_;
    std::map<std::uint32_t, History> histories_; ///< by unit
};

} // namespace hetsched::ctl
