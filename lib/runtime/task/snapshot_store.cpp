// SPDX-License-Identifier: MIT
#include "runtime/task/snapshot_store.hpp"

#include "base/warn.hpp"

namespace hetsched::detail {
namespace {

/// A lost device costs the work since the last copy; making copies costs a thousandth at most.
constexpr Clock::duration least_copy_interval = std::chrono::seconds(30);
constexpr int copy_interval_in_costs = 1000;

} // namespace

SnapshotStore::SnapshotStore(const Definition &task, const Settings &settings,
                             const untyped::State &state)
    : settings_(settings), state_(state) {
    if (!settings.state_file.empty()) {
        file_.emplace(settings.state_file, StateTag{task.name, task.problem});
    }
}

std::optional<Progress> SnapshotStore::resume() {
    if (!file_) {
        return std::nullopt;
    }
    const auto progress = file_->load(state_);
    schedule_store();
    return progress;
}

void SnapshotStore::schedule_store() {
    const auto now = Clock::now();
    next_store_ =
        now + std::min<Clock::duration>(settings_.save_every, Clock::time_point::max() - now);
}

void SnapshotStore::copy(Progress progress) {
    if (!copy_is_current_) {
        copied_.reset();
        snapshot_.take(state_);
        copied_ = progress;
        copy_is_current_ = true;
    }
}

void SnapshotStore::take_snapshot(Progress progress, Clock::duration cost) {
    const auto before = Clock::now();
    copy(progress);
    const auto now = Clock::now();
    next_copy_ =
        now + std::max(least_copy_interval, copy_interval_in_costs * (now - before + cost));
}

void SnapshotStore::drop_snapshot() {
    snapshot_.drop();
    copied_.reset();
    copy_is_current_ = false;
    next_copy_ = Clock::time_point::max();
}

void SnapshotStore::round_trip(Progress progress) {
    copy(progress);
    snapshot_.restore(state_);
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
            file_->save(state_, progress);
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

} // namespace hetsched::detail
