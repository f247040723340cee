// SPDX-License-Identifier: MIT
// One kernel source on every kind of unit. hetsched-clc makes a header from a file of OpenCL C;
// a Job launches the kernels that it declares. Link with -lhetsched-portable -lhetsched.
// Every failure is thrown as hetsched::Error.
#pragma once

#include <hetsched/error.hpp>
#include <hetsched/options.hpp>
#include <hetsched/portable/arguments.hpp>
#include <hetsched/report.hpp>
#include <hetsched/units.hpp>

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace hetsched {
class Graph;
}

namespace hetsched::portable {

namespace detail {
struct JobData;
}

/// The work-items of a launch, in one to three dimensions.
struct Range {
    Range(std::size_t x) : items{x, 1, 1} {}
    explicit Range(std::size_t x, std::size_t y) : dimensions(2), items{x, y, 1} {}
    explicit Range(std::size_t x, std::size_t y, std::size_t z) : dimensions(3), items{x, y, z} {}

    /// The size of a work-group, which must divide the range. By default it is the kernel's
    /// reqd_work_group_size, or else a divisor that is the same on every unit.
    [[nodiscard]] Range in_groups(std::size_t x, std::size_t y = 1, std::size_t z = 1) const {
        Range range = *this;
        range.group = {x, y, z};
        return range;
    }

    unsigned dimensions = 1;
    std::array<std::size_t, 3> items;
    std::array<std::size_t, 3> group{};
};

/// The Report of a Job. The work of its helper tasks is counted under the unit that the job's own
/// task held at the time.
class Outcome : public Report {
  public:
    Outcome(Report report, std::vector<UnitReport> helpers)
        : Report(std::move(report)), helpers_(std::move(helpers)) {}
    HETSCHED_EXPORT Outcome(Report report, std::vector<UnitReport> helpers,
                            std::vector<std::uint64_t> rounds);

    /// How many rounds a repeat() has run since the job began, in earlier runs too if this one
    /// resumed them. `repeat` counts the calls of Job::repeat() from 0; an inner one's rounds add
    /// up over the rounds around it. A round that a test left counts if a launch comes before the
    /// test.
    [[nodiscard]] HETSCHED_EXPORT std::uint64_t rounds(std::size_t repeat = 0) const;

    /// A report for each helper task that did some work, on another slot of the CPU or on another
    /// unit.
    [[nodiscard]] const std::vector<UnitReport> &helpers() const { return helpers_; }

  private:
    std::vector<UnitReport> helpers_;
};

/// Whether this build of the library has user-level threads.
HETSCHED_EXPORT bool has_user_threads();

/// A sequence of launches from one source file, run as one task. Its buffers are its state.
///
/// It refers to the buffers and does not copy them, so they must stay where they are until run()
/// returns. Not thread-safe, but any number of threads may each run a Job.
class Job {
  public:
    /// The name is shown in status; the default is the program's.
    HETSCHED_EXPORT explicit Job(std::string name = {});
    HETSCHED_EXPORT Job(Job &&other) noexcept;
    HETSCHED_EXPORT Job &operator=(Job &&other) noexcept;
    HETSCHED_EXPORT ~Job();

    /// Adds a launch, and checks its arguments. A `global` or `constant` pointer takes a vector, an
    /// array, a span or split(); a `local` pointer takes Local; a number is converted if it fits.
    template <typename... Args>
    Job &launch(const Kernel &kernel, const Range &range, Args &&...args) {
        return launch_with(
            kernel, range,
            std::array<Argument, sizeof...(Args)>{argument(std::forward<Args>(args))...});
    }
    HETSCHED_EXPORT Job &launch_with(const Kernel &kernel, const Range &range,
                                     std::span<const Argument> arguments);

    /// Calls `body` once, now. What it adds will run `rounds` times. It may call repeat() again.
    HETSCHED_EXPORT Job &repeat(std::uint64_t rounds, const std::function<void()> &body);

    /// Adds a test. If it returns true, the job leaves the innermost repeat(), or ends if there is
    /// none. It may read any of the job's buffers, and change those of up to 64 KiB. A state file
    /// records the values of `buffer`, and a run that resumes after the repeat() calls the test on
    /// them again. It may be called on any of the job's threads, but never on two at once.
    template <std::ranges::contiguous_range Values>
    Job &leave_if(Values &buffer, const std::function<bool()> &test) {
        return leave_if_with(argument(buffer), test);
    }

    /// Adds a hook to the innermost repeat(), to be called at this point of every `rounds`th round
    /// with the number of rounds so far, that one included. A hook before the body's first launch
    /// or test is called at its end. Every buffer is then up to date, so a device copies all of its
    /// outputs back. Threads and changes to buffers are as for a test. A state file does not record
    /// hooks, and rounds that are run again after a failure call them again.
    HETSCHED_EXPORT Job &every(std::uint64_t rounds, std::function<void(std::uint64_t)> hook);

    /// Runs on all of these units or kinds at once, as in "cpu,gpu0", instead of moving between
    /// them. Launches whose outputs are all split() are shared; the rest need "cpu" in the list.
    HETSCHED_EXPORT Job &together(std::string_view units);

    /// The most slots of the CPU to use. The default is one for each core that the process may use.
    HETSCHED_EXPORT Job &workers(unsigned most);

    /// How long a piece, the work between two checkpoints, should take on a device; 8 ms by
    /// default. On the CPU, pieces take a quarter of this.
    HETSCHED_EXPORT Job &piece_time(std::chrono::nanoseconds time);

    /// For tests and baselines: each piece has this many work-groups, or the rest of its launch.
    HETSCHED_EXPORT Job &piece_groups(std::uint64_t groups);

    /// As Task::affinity().
    HETSCHED_EXPORT Job &affinity(Kind kind, unsigned speed);

    /// Uses user-level threads on the CPU even for kernels whose barriers could be compiled to
    /// loops.
    HETSCHED_EXPORT Job &prefer_user_threads(bool prefer = true);

    /// On the CPU, puts a guard page after each buffer and each array in local memory, and below
    /// each work-item's stack, and checks split(). HETSCHED_PORTABLE_DEBUG=1 does the same for
    /// every job.
    HETSCHED_EXPORT Job &debug(bool debug = true);

    /// Runs the job, and leaves the results in the buffers. Progress counts work-items. If a run is
    /// stopped, the next one resumes it; after a finished run or an exception, the next one starts
    /// from the beginning.
    HETSCHED_EXPORT Outcome run(const Options &options = {});

    /// That of the latest run that returned, such as a Graph's.
    [[nodiscard]] HETSCHED_EXPORT Outcome outcome() const;

    /// As Task::can_use(). With together(), only the first unit counts, or the CPU if it is listed.
    [[nodiscard]] HETSCHED_EXPORT bool can_use(const UnitInfo &unit,
                                               const Options &options = {}) const;

  private:
    friend class hetsched::Graph;

    HETSCHED_EXPORT Job &leave_if_with(const Argument &buffer, std::function<bool()> test);

    /// A function that calls run(), even after this object has been moved or destroyed.
    [[nodiscard]] HETSCHED_EXPORT std::function<Report(const Options &)> runner();

    std::unique_ptr<detail::JobData> data_;
};

} // namespace hetsched::portable
