// SPDX-License-Identifier: MIT
// A task for tests, whose result shows any step that was lost, repeated or run on stale state.
#pragma once

#include "support/host.hpp"

#include <gmock/gmock.h>
#include <hetsched/hetsched.hpp>

#include <atomic>
#include <future>
#include <mutex>

namespace hetsched::test {

struct SampleState {
    std::vector<std::uint32_t> cells = std::vector<std::uint32_t>(64, 1);
    std::uint32_t round = 0;

    void serialize(auto &archive) { archive(cells, round); }

    /// Whether the cells are what `round` steps give.
    [[nodiscard]] bool is_right() const;
};

/// The counters and settings that a test shares with a task's code.
struct Controls {
    std::atomic<std::uint32_t> rounds{UINT32_MAX}; ///< at which to end
    std::atomic<std::uint32_t> steps{0};
    std::atomic<int> loads{0};
    std::atomic<int> saves{0};
    std::chrono::microseconds step_time{0};
};

/// Each keeps the cells apart from the state until it saves. Any number of runs may share
/// `controls`.
void add_cpu_code(Task<SampleState> &task, Controls &controls);
void add_opencl_code(Task<SampleState> &task, Controls &controls);

/// Works on the state itself.
void add_in_place_code(Task<SampleState> &task, Controls &controls);

/// A task that runs in a thread of its own until finish(). It makes no trials.
class Job {
  public:
    Job() { controls.step_time = std::chrono::microseconds(500); }
    Job(const Job &) = delete;
    Job &operator=(const Job &) = delete;
    ~Job() { controls.rounds = 0; }

    void start(Options options = {});

    /// Waits for a step on this unit.
    [[nodiscard]] bool reaches(std::string_view unit);

    /// Waits for some more steps.
    [[nodiscard]] bool advances();

    /// Ends the task, and checks its result.
    Report finish();

    Controls controls;
    Task<SampleState> task;

  private:
    SampleState state_;
    std::mutex mutex_;
    std::string unit_;
    std::future<Report> report_; // last, so that its destructor waits before the rest go
};

/// A host with no units, in a process that has two PoCL devices.
struct WithHost : testing::Test {
    void add_unit(const std::string &name, const std::string &kind, support::Words more = {}) const;

    support::Host host;
};

/// Matches a function that throws hetsched::Error.
inline auto fails(Errc code, const std::string &words) {
    return testing::Throws<Error>(
        testing::AllOf(testing::Property(&Error::code, code),
                       testing::Property(&Error::what, testing::HasSubstr(words))));
}

std::vector<std::string> unit_names(const Report &report);

} // namespace hetsched::test
