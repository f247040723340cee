// SPDX-License-Identifier: MIT
#include "runtime/task/snapshot_store.hpp"

#include "base/warn.hpp"

#include <ctime>

namespace hetsched::detail {
namespace {

/// A lost device costs the work since the last copy; making copies costs a thousandth at most.
constexpr Clock::duration least_copy_interval = std::chrono::seconds(30);
constexpr Clock::duration least_copy_interval_with_file = std::chrono::seconds(1);
/// In place, a copy calls none of the task's code but serialize, and its whole cost is known.
constexpr Clock::duration least_copy_interval_in_place = std::chrono::milliseconds(1);
constexpr int copy_interval_in_costs = 1000;
constexpr std::size_t largest_small_state = 16 << 20;

/// A copy that was preempted must not put off the next by a thousand time slices.
Clock::duration thread_time() {
    timespec now{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
}

} // namespace

SnapshotStore::SnapshotStore(const Definition &task, const Settings &settings,
                             const untyped::State &state)
    : settings_(settings), state_(state),
      largest_snapshot_(task.uses_framework ? largest_small_state : SIZE_MAX) {
    if (!settings.state_file.empty()) {
        file_.emplace(settings.state_file, StateTag{task.name, task.problem}, state);
    }
}

std::optional<Progress> SnapshotStore::resume() {
    if (!file_) {
        return std::nullopt;
    }
    const auto progress = file_->load();
    schedule_store();
    return progress;
}

void SnapshotStore::require_writable() const {
    if (file_) {
        file_->require_replaceable();
    }
}

void SnapshotStore::schedule_store() {
    const auto now = Clock::now();
    next_store_ =
        now + std::min<Clock::duration>(settings_.save_every, Clock::time_point::max() - now);
}

bool SnapshotStore::copy(Progress progress, std::size_t most_bytes) {
    if (!copy_is_current_) {
        copied_.reset();
        if (!snapshot_.take(state_, most_bytes)) {
            return false;
        }
        copied_ = progress;
        copy_is_current_ = true;
    }
    return true;
}

void SnapshotStore::schedule_copy(Clock::duration cost, bool in_place) {
    const auto with_file = in_place ? least_copy_interval_in_place : least_copy_interval_with_file;
    next_copy_ = Clock::now() +
                 std::max(file_ ? with_file : least_copy_interval, copy_interval_in_costs * cost);
}

void SnapshotStore::take_snapshot(Progress progress, Clock::duration cost) {
    const auto began = thread_time();
    if (copy(progress, largest_snapshot_)) {
        schedule_copy(cost + thread_time() - began);
    } else {
        drop_snapshot();
    }
}

void SnapshotStore::take_snapshot_for_file(Progress progress, Clock::duration cost, bool in_place) {
    if (!file_ || is_large_) {
        drop_snapshot();
    } else if (!copied_ || copy_is_current_ || Clock::now() >= next_copy_) {
        const auto began = thread_time();
        is_large_ = !copy(progress, largest_small_state);
        is_large_ ? drop_snapshot() : schedule_copy(cost + thread_time() - began, in_place);
    }
}

void SnapshotStore::drop_snapshot() {
    snapshot_.drop();
    copied_.reset();
    copy_is_current_ = false;
    next_copy_ = Clock::time_point::max();
}

void SnapshotStore::round_trip(Progress progress) {
    copy(progress);
    // A state that cannot be read back must not replace the file's.
    const bool file_was_current = std::exchange(file_is_current_, true);
    snapshot_.restore(state_);
    file_is_current_ = file_was_current;
}

std::optional<Progress> SnapshotStore::roll_back() {
    if (copied_) {
        snapshot_.restore(state_);
        copy_is_current_ = true;
    }
    return copied_;
}

void SnapshotStore::store(Progress progress, bool must_succeed) {
    if (!file_) {
        return;
    }
    try {
        if (!file_is_current_) {
            file_->save(progress);
            if (!copy_is_current_) {
                copied_.reset(); // it is older than the file, and must never replace that
            }
        }
        file_is_current_ = true;
        failing_ = false;
    } catch (const Error &error) {
        if (must_succeed) {
            throw;
        }
        if (!std::exchange(failing_, true)) {
            warn(error.what());
        }
    }
    schedule_store();
}

void SnapshotStore::note_end() const {
    if (file_) {
        file_->note_end();
    }
}

} // namespace hetsched::detail
