// SPDX-License-Identifier: MIT
// The choices for one run of a task.
#pragma once

#include <hetsched/hetsched.h>

#include <chrono>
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

/// The options of one run. Copyable; threads may share an object that none of them changes.
class Options {
  public:
    using Watcher = std::function<void(Progress progress, std::string_view unit)>;
    using Steering = std::function<std::string_view(Progress progress, std::string_view unit)>;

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

    /// Resumes from this file if it exists. Saves to it at intervals, when stopped, after an
    /// exception, and at the end. One run at a time may use a file. Empty for none.
    HETSCHED_EXPORT Options &state_file(std::string path);
    [[nodiscard]] HETSCHED_EXPORT bool has_state_file() const;

    /// The time from the end of one save to the next; a minute by default.
    HETSCHED_EXPORT Options &save_every(std::chrono::nanoseconds interval);

    /// With a state file, SIGTERM and SIGINT make the run save and stop after its step. Once every
    /// such run has saved, the signal acts as it would have: by default it ends the process, and if
    /// the program's handler returns, run() returns unfinished. A failed save is thrown instead.
    /// Another SIGINT, 2 s or more after the first signal, acts at once.
    HETSCHED_EXPORT Options &save_on_signals(bool save = true);

    /// Called before the first step, if the state came from the file.
    HETSCHED_EXPORT Options &on_resume(std::function<void(Progress)> listener);

    /// Asked after every step. If true, the state is saved and run() returns unfinished; another
    /// run() with that state carries on.
    HETSCHED_EXPORT Options &stop_when(std::function<bool(Progress)> condition);

    /// The same, but asked while the task waits for a unit: at least every 20 ms.
    HETSCHED_EXPORT Options &cancel_when(std::function<bool()> condition);

    /// Ask those conditions, for code that adds its own to a copy. False where none is set. Both
    /// are true while save_on_signals() holds a signal back.
    [[nodiscard]] HETSCHED_EXPORT bool should_stop(Progress progress) const;
    [[nodiscard]] HETSCHED_EXPORT bool should_cancel() const;

    /// Called after every step, and before the first with no progress and no unit. It returns the
    /// kinds and units to use from now on, among those that on() allows, or an empty string for no
    /// change. If none of them is usable, the task goes on wherever it can.
    HETSCHED_EXPORT Options &steer(Steering steering);

    /// Whether a long task may try units that it has not measured. It may by default.
    HETSCHED_EXPORT Options &trials(bool allowed);

    /// For testing a task: after every step, saves it and moves it to the next usable unit.
    /// HETSCHED_FORCE_MIGRATION=1 does the same for every task.
    HETSCHED_EXPORT Options &force_migration(bool force = true);

    /// For baselines: runs the same steps with no grant, on the best device that the user may use.
    HETSCHED_EXPORT Options &unscheduled(bool unscheduled = true);

  private:
    friend struct detail::Settings;
    detail::Settings *settings_;
};

} // namespace hetsched
