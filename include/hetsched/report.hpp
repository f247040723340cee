// SPDX-License-Identifier: MIT
// What happened in one run of a task.
#pragma once

#include <hetsched/hetsched.h>

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace hetsched {

/// How code reaches a unit. The numbers are the ABI's.
enum class Kind : unsigned { cpu = 0, opencl = 1, cuda = 2, fpga = 3, custom = 4 };

/// A task's work on one unit. This struct never grows: new figures get new functions in Report.
struct UnitReport {
    std::string name;
    Kind kind = Kind::cpu;
    std::uint64_t visits = 0; ///< times that the task came from elsewhere, or began here
    std::uint64_t steps = 0;
    std::uint64_t work = 0; ///< growth of Progress::done; the run's first step counts from 0
    std::chrono::nanoseconds time{}; ///< holding the unit, state copies included
};

namespace detail {
struct ReportData;
}

/// The statistics of one run. Immutable, and cheap to copy.
class Report {
  public:
    /// The report of a task that has not run.
    HETSCHED_EXPORT Report();
    explicit Report(std::shared_ptr<const detail::ReportData> data) : data_(std::move(data)) {}

    /// In order of first use.
    [[nodiscard]] HETSCHED_EXPORT const std::vector<UnitReport> &units() const;

    /// Times that the task carried on with another unit than before.
    [[nodiscard]] HETSCHED_EXPORT std::uint64_t migrations() const;

    /// Times that the host had the task save its state and free the unit's memory.
    [[nodiscard]] HETSCHED_EXPORT std::uint64_t evictions() const;

    /// Times that a unit failed, and the task carried on elsewhere from its last good state.
    [[nodiscard]] HETSCHED_EXPORT std::uint64_t recoveries() const;

    /// False if Options::stop_when(), cancel_when() or a signal ended the run early.
    [[nodiscard]] HETSCHED_EXPORT bool finished() const;

    /// Time spent in queues.
    [[nodiscard]] HETSCHED_EXPORT std::chrono::nanoseconds waited() const;

    /// Time spent opening devices and compiling for them, with no unit held.
    [[nodiscard]] HETSCHED_EXPORT std::chrono::nanoseconds prepared() const;

    /// The whole run.
    [[nodiscard]] HETSCHED_EXPORT std::chrono::nanoseconds elapsed() const;

    /// Whether a host granted every step.
    [[nodiscard]] HETSCHED_EXPORT bool scheduled() const;

  protected:
    std::shared_ptr<const detail::ReportData> data_;
};

} // namespace hetsched
