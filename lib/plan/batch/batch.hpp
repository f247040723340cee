// SPDX-License-Identifier: MIT
// Planners for independent tasks. Each step gives one task to the machine where it would finish
// first. Finishing times are compared as doubles, after rounding; ties go to the lowest task, then
// to the lowest machine. Every function here gives the same schedule, bit for bit.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace hetsched::plan::batch {

enum class Rule {
    minmin,    ///< the task that would finish soonest
    maxmin,    ///< the task that would finish latest
    sufferage, ///< the task that would lose most on its second-best machine, or has only one
};

/// The time of a task on a machine that cannot run it.
inline constexpr double cannot_run = std::numeric_limits<double>::infinity();

inline constexpr std::size_t most_tasks = 1U << 30;
inline constexpr std::size_t most_machines = 1U << 24;

/// Expected times, task after task.
struct Matrix {
    std::span<const double> times;
    std::size_t tasks = 0;
    std::size_t machines = 0;

    [[nodiscard]] const double *row(std::size_t task) const {
        return times.data() + task * machines;
    }
};

struct Assignment {
    std::uint32_t task;
    std::uint32_t machine;
    double start;
    double finish;

    friend bool operator==(const Assignment &, const Assignment &) = default;
};

/// In the order in which the tasks were chosen.
using Schedule = std::vector<Assignment>;

/// Called now and then in the caller's thread, with counts of tasks. Throw from it to cancel.
using ProgressCallback = std::function<void(std::size_t done, std::size_t total)>;

/// Throws std::invalid_argument for a size that does not match, a negative time, a NaN, a task that
/// can run nowhere, or times whose sum could overflow. Every planner below calls it.
void validate(const Matrix &matrix);

/// The tuned CPU code. It needs no host.
Schedule schedule(Rule rule, const Matrix &matrix, const ProgressCallback &on_progress = {});

/// The definition, in O(tasks^2 machines): the reference for tests and benchmarks.
Schedule schedule_directly(Rule rule, const Matrix &matrix,
                           const ProgressCallback &on_progress = {});

struct Computed {
    Schedule schedule;
    std::string device; ///< "cpu", or the units that the task used, with commas between them
};

/// Plans on `device`: "cpu" for schedule(), "auto" for whichever is fastest, or else kinds and
/// units as for Options::on(), where the planner runs as an ordinary task and may throw
/// hetsched::Error. It is defined in lib/graph, because it needs libhetsched.
Computed schedule_on(std::string_view device, Rule rule, const Matrix &matrix,
                     const ProgressCallback &on_progress = {});

} // namespace hetsched::plan::batch
