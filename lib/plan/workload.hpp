// SPDX-License-Identifier: MIT
// What is planned: tasks, units, times and dependencies. Times are in any one unit of time.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace hetsched::plan {

using TaskId = std::uint32_t;
using UnitId = std::uint32_t;

/// The compute time of a task on a unit that cannot run it.
inline constexpr double never = std::numeric_limits<double>::infinity();

/// A workload that cannot be planned, or a file that does not hold one.
class InputError : public std::runtime_error {
  public:
    using std::runtime_error::runtime_error;
};

/// A name or a file's text for a message: in single quotes, cut short, and safe for a terminal.
std::string cite(std::string_view text);

struct Cost {
    double init = 0;
    double compute = never; ///< for all of the task's checkpoints
    double fini = 0;
};

struct Edge {
    TaskId from;
    TaskId to;
    double transfer = 0; ///< paid only between different units
};

/// Tasks, units, times and edges, as plain data. The optional tables may be left empty, so a matrix
/// costs 8 bytes an entry.
struct Workload {
    std::size_t tasks = 0;
    std::size_t units = 0;
    std::vector<double> compute;            ///< tasks x units, task after task
    std::vector<double> init, fini;         ///< as `compute`, or both empty for zeros
    std::vector<std::uint32_t> checkpoints; ///< for each task, or empty for one each
    std::vector<Edge> edges;
    std::vector<std::string> task_names, unit_names; ///< empty: numbered from 0

    /// Appends a task, with one cost for each unit.
    TaskId add_task(std::span<const Cost> costs, std::uint32_t checkpoint_count = 1);

    [[nodiscard]] Cost cost(TaskId task, UnitId unit) const {
        const std::size_t at = task * units + unit;
        return init.empty() ? Cost{0, compute[at], 0} : Cost{init[at], compute[at], fini[at]};
    }
    [[nodiscard]] bool runs(TaskId task, UnitId unit) const {
        return compute[task * units + unit] != never;
    }
    [[nodiscard]] std::uint32_t checkpoints_of(TaskId task) const {
        return checkpoints.empty() ? 1 : checkpoints[task];
    }

    /// Whether any task has a checkpoint at which it could move.
    [[nodiscard]] bool divisible() const;

    /// How long the whole task occupies the unit, or `never`.
    [[nodiscard]] double time(TaskId task, UnitId unit) const {
        const Cost c = cost(task, unit);
        return c.init + c.compute + c.fini;
    }

    /// The compute time of `count` checkpoints, without init and fini, on a unit that runs the
    /// task.
    [[nodiscard]] double work(TaskId task, UnitId unit, std::uint32_t count) const {
        const double whole = compute[task * units + unit];
        return count == checkpoints_of(task) ? whole : count * whole / checkpoints_of(task);
    }

    /// How long a piece of `count` checkpoints occupies a unit that runs the task.
    [[nodiscard]] double time(TaskId task, UnitId unit, std::uint32_t count) const {
        const Cost c = cost(task, unit);
        return c.init + work(task, unit, count) + c.fini;
    }

    [[nodiscard]] std::string task_name(TaskId task) const;
    [[nodiscard]] std::string unit_name(UnitId unit) const;
};

/// Throws InputError for sizes that disagree, a time that is negative or not a number, a task that
/// can run nowhere, or an edge without its task. Planners expect a workload that passes; they find
/// cycles themselves.
void validate(const Workload &workload);

} // namespace hetsched::plan
