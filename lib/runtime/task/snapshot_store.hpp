// SPDX-License-Identifier: MIT
// The copies of a run's state that outlast a device: one in memory, and the state file.
#pragma once

#include "runtime/state/bytes.hpp"
#include "runtime/state/file.hpp"
#include "runtime/task/definition.hpp"
#include "runtime/task/meter.hpp"

namespace hetsched::detail {

/// But for due() and roll_back(), call it only while the state in host memory is up to date.
class Keeper {
  public:
    Keeper(const Definition &task, const Settings &settings, const untyped::State &state);

    [[nodiscard]] void *object() const { return state_.object; }

    /// Replaces the state with the file's, if there is one.
    std::optional<Progress> resume();

    /// Steps are about to make the copies old.
    void touch() { copy_is_current_ = file_is_current_ = false; }

    /// Keeps a copy to go back to. `cost` is what saving and loading again would take.
    void protect(Progress progress, Clock::duration cost);

    /// The state needs no protection for now.
    void relax();

    /// Passes the state through its portable form, which is all that survives a migration.
    void carry(Progress progress);

    /// Puts the last good state back, if one was kept.
    std::optional<Progress> roll_back();

    /// Whether the run should bring the state to host memory, and call store().
    [[nodiscard]] bool due(Clock::time_point now) const {
        return now >= std::min(next_copy_, next_store_);
    }

    [[nodiscard]] bool store_is_due() const { return Clock::now() >= next_store_; }

    /// Writes the state file, if there is one. A failure is thrown if it is `vital`, and is
    /// otherwise a warning: the run is worth more than its file.
    void store(Progress progress, bool vital);

  private:
    void copy(Progress progress);
    void plan_store();

    const Settings &settings_;
    const untyped::State state_;
    std::optional<StateFile> file_;
    Snapshot snapshot_;
    std::optional<Progress> copied_;
    bool copy_is_current_ = false;
    bool file_is_current_ = true;
    bool failing_ = false;
    Clock::time_point next_copy_ = Clock::time_point::max();
    Clock::time_point next_store_ = Clock::time_point::max();
};

} // namespace hetsched::detail
