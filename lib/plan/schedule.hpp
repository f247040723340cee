// SPDX-License-Identifier: MIT
// What a planner returns.
#pragma once

#include "plan/workload.hpp"

#include <algorithm>

namespace hetsched::plan {

/// One uninterrupted run of a task on a unit: init, checkpoints `first` to `first + checkpoints`,
/// then fini.
struct Piece {
    TaskId task;
    UnitId unit;
    std::uint32_t first;
    std::uint32_t checkpoints;
    double start;
    double finish;

    bool operator==(const Piece &) const = default;
};

/// A plan, as a list of pieces. They come after all that they wait for: the task's earlier pieces,
/// its predecessors, and what is before them on their unit. So one pass over them gives each unit
/// its queue.
struct Schedule {
    std::vector<Piece> pieces;

    [[nodiscard]] double makespan() const {
        double last = 0;
        for (const Piece &piece : pieces) {
            last = std::max(last, piece.finish);
        }
        return last;
    }
};

/// Two times that differ by less than this share of them are the same but for rounding.
inline constexpr double rounding = 1e-12;

/// The sort is stable, so simultaneous pieces of zero length stay in dependency order.
void sort_by_time(std::span<Piece> pieces);

/// For each unit, the share of the makespan for which it is occupied.
std::vector<double> utilisation(const Workload &workload, const Schedule &schedule);

/// How often a task's next piece is on another unit.
std::size_t migrations(const Workload &workload, const Schedule &schedule);

} // namespace hetsched::plan
