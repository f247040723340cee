// SPDX-License-Identifier: MIT
// How a job becomes a task.
#pragma once

#include "portable/executor.hpp"
#include "portable/state.hpp"

#include <atomic>

namespace hetsched::portable::detail {

/// All that a Job consists of.
struct SharedJob {
    std::string name;
    State state;
    Tuning tuning;
    std::map<Kind, unsigned> affinities;
    std::atomic<bool> running = false;
    bool stopped = false;    ///< the last run was stopped, so the next resumes it
    std::string fingerprint; ///< taken at the start, and kept across resumed runs
    Outcome outcome{{}, {}};

    /// Throws Errc::usage if another thread is running it.
    Outcome run(const Options &options);

    /// Changes nothing, so it may be called during a run.
    [[nodiscard]] bool can_use(const UnitInfo &unit, const Options &options);
};

} // namespace hetsched::portable::detail
