// SPDX-License-Identifier: MIT
// The choices for one run of a task.
#pragma once

#include <hetsched/hetsched.h>

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace hetsched {

/// What a step returns. The measure of work is the task's own, and the same on every kind of unit.
struct Progress {
    std::uint64_t done;  ///< since the task began; it never falls
    std::uint64_t total; ///< the task ends when `done` reaches it; any step may change it
};

namespace detail {
struct Settings;
}

/// A value. Threads may share one that none of them changes.
class Options {
  public:
    using Watcher = std::function<void(Progress progress, std::string_view unit)>;

    HETSCHED_EXPORT Options();
    HETSCHED_EXPORT Options(const Options &other);
    HETSCHED_EXPORT Options &operator=(const Options &other);
    HETSCHED_EXPORT ~Options();

    /// Uses only these kinds and units, as in "cpu,gpu0". Throws Error if an item is empty.
    HETSCHED_EXPORT Options &on(std::string_view kinds_or_units);

    /// Shown in status in place of the task's own name.
    HETSCHED_EXPORT Options &name(std::string name);

    /// The bytes that the state takes on a unit, so that tasks which do not fit together take
    /// turns.
    HETSCHED_EXPORT Options &memory(std::uint64_t bytes);

    /// Called between steps in the task's thread, some ten times a second, and once at the end.
    /// Throw from it to cancel the run.
    HETSCHED_EXPORT Options &on_progress(Watcher watcher);

    /// For testing a task: after every step, saves it and moves it to the next unit that will do.
    /// HETSCHED_FORCE_MIGRATION=1 does the same for every task.
    HETSCHED_EXPORT Options &force_migration(bool force = true);

    /// For baselines: runs the same steps on this machine's best device, and tells no host.
    HETSCHED_EXPORT Options &unscheduled(bool unscheduled = true);

  private:
    friend struct detail::Settings;
    detail::Settings *settings_;
};

} // namespace hetsched
