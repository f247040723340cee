// SPDX-License-Identifier: MIT
// What a run can go back to when its device or its process is lost.
#pragma once

#include "runtime/state/bytes.hpp"
#include "runtime/state/file.hpp"
#include "runtime/task/definition.hpp"
#include "runtime/task/rate_meter.hpp"

namespace hetsched::detail {

/// Keeps the copies of a run's state: a snapshot in memory, and the state file. Except for due(),
/// roll_back() and note_end(), call it only while the state object is up to date.
class SnapshotStore {
  public:
    SnapshotStore(const Definition &task, const Settings &settings, const untyped::State &state);

    [[nodiscard]] void *object() const { return state_.object; }

    /// Replaces the state with the file's, if there is one.
    std::optional<Progress> resume();

    /// Throws Errc::state_file if the state file can only be read.
    void require_writable() const;

    /// Call before steps change the state.
    void mark_stale() { copy_is_current_ = file_is_current_ = false; }

    /// Keeps a snapshot for roll_back(), and schedules the next. `cost` is how long it would take
    /// to save the state from the device and load it again.
    void take_snapshot(Progress progress, Clock::duration cost);

    /// The same for a run that no other unit could take over. Its snapshots serve only to be saved
    /// after an exception, so it takes them only with a state file, when due, and of a small state.
    void take_snapshot_for_file(Progress progress, Clock::duration cost, bool in_place);

    /// Serializes the state and reads it back, since a migration keeps only what is serialized.
    void round_trip(Progress progress);

    /// Puts the last good state back, if one was kept.
    std::optional<Progress> roll_back();

    /// Whether the run should bring the state to host memory, and call store().
    [[nodiscard]] bool due(Clock::time_point now) const {
        return now >= std::min(next_copy_, next_store_);
    }

    [[nodiscard]] bool store_is_due() const { return Clock::now() >= next_store_; }

    /// Writes the state file, if there is one. A failure is thrown if the write `must_succeed`.
    /// Otherwise it is only a warning, so that a full disk does not end the run.
    void store(Progress progress, bool must_succeed);

    /// Call once as the run ends, however it ends.
    void note_end() const;

  private:
    bool copy(Progress progress, std::size_t most_bytes = SIZE_MAX);
    void schedule_copy(Clock::duration cost, bool in_place = false);
    void drop_snapshot();
    void schedule_store();

    const Settings &settings_;
    const untyped::State state_;
    const std::size_t largest_snapshot_;
    std::optional<StateFile> file_;
    Snapshot snapshot_;
    std::optional<Progress> copied_;
    bool copy_is_current_ = false;
    bool file_is_current_ = true;
    bool failing_ = false;
    bool is_large_ = false;
    Clock::time_point next_copy_ = Clock::time_point::max();
    Clock::time_point next_store_ = Clock::time_point::max();
};

} // namespace hetsched::detail
