// SPDX-License-Identifier: MIT
#include "runtime/task/run.hpp"

#include "base/warn.hpp"
#include "devices/signal_guard.hpp"
#include "runtime/task/hint_builder.hpp"
#include "runtime/task/placement.hpp"
#include "runtime/task/snapshot_store.hpp"
#include "runtime/task/stop_signals.hpp"

#include <cxxabi.h>

namespace hetsched::detail {
namespace {

using namespace std::chrono_literals;

constexpr auto watcher_interval = 100ms;

/// Why a sequence of steps has ended.
enum class StopReason { none, ended, stopped, must_move, must_save, attention };

/// One call of Task::run(): the loop that acquires a unit, loads the state, steps and migrates.
class Run {
  public:
    Run(const Definition &task, const Settings &settings, const untyped::State &state)
        : task_(task), settings_(settings), snapshots_(task, settings, state),
          unit_set_(task, settings), hints_(unit_set_, settings.trials),
          placement_(
              task, settings, unit_set_,
              {.history = [this] { return hints_.history(); }, .cancelled = cancellation()}) {}
    Run(const Run &) = delete;
    Run &operator=(const Run &) = delete;
    ~Run() {
        drop_loaded_state();
        placement_.release();
        snapshots_.note_end();
    }

    ReportData complete();

  private:
    std::function<bool()> cancellation();
    template <typename Call> void timed_wait(Call call);
    void enter_unit();
    void load();
    void unload();
    void drop_loaded_state();
    void free_device();
    void sample_progress();
    bool steer();
    StopReason after_step();
    StopReason run_steps();
    void answer_offer();
    void evict();
    void yield();
    void save_and_requeue();
    bool handle_answer();
    bool roll_back();
    bool recover(const std::string &cause);
    void run_until_done();
    void save_last_good_state();

    UnitReport &unit_report() { return report_.units[current_->report_index.value_or(0)]; }

    const Clock::time_point start_ = Clock::now();
    const Definition &task_;
    const Settings &settings_;
    SnapshotStore snapshots_;

    // Destroyed last to first: the device's memory is freed before the grant is released.
    UnitSet unit_set_;
    HintBuilder hints_;
    Placement placement_;
    std::unique_ptr<untyped::Loaded> loaded_;
    Session *occupied_ = nullptr; ///< from prepare() to clean_up()

    OpenUnit *current_ = nullptr; ///< of the latest step
    Progress progress_ = task_.start;
    std::uint64_t most_done_ = 0; ///< the most progress that the watcher has seen
    bool save_is_due_ = false;
    bool save_has_waited_ = false;
    bool evicted_ = false;       ///< since the last plain yield
    bool in_task_code_ = false;  ///< a failure now is the unit's, and not a callback's
    bool in_wait_ = false;       ///< the run may hold no unit
    bool state_is_whole_ = true; ///< the state object holds all that `progress_` stands for
    ReportData report_;
    Clock::time_point held_since_;
    Clock::time_point next_watch_;
};

/// The cancel_when check for waits. A cancelled run saves its state without a grant, so it cannot
/// be cancelled while that state is on a unit where overlap destroys work.
std::function<bool()> Run::cancellation() {
    if (!settings_.can_be_cancelled()) {
        return {};
    }
    return [this] { return !(loaded_ && current_->exclusive) && settings_.should_cancel(); };
}

/// Makes a call that may wait for a unit, and adds the time held and the time waited to the report.
template <typename Call> void Run::timed_wait(Call call) {
    const auto before = Clock::now();
    const auto time_opening = unit_set_.time_opening();
    if (current_ != nullptr) {
        unit_report().time += before - held_since_;
    }
    in_wait_ = true;
    call();
    in_wait_ = false;
    held_since_ = Clock::now();
    report_.waited += held_since_ - before - (unit_set_.time_opening() - time_opening);
}

void Run::enter_unit() {
    if (current_ != nullptr) {
        unload();
        if (!task_.uses_framework || placement_.is_forced()) {
            const auto before = Clock::now();
            snapshots_.round_trip(progress_);
            hints_.record_round_trip(Clock::now() - before);
        }
        current_->done_on_leaving = progress_.done;
        ++report_.migrations;
    }
    const bool on_trial = hints_.accept_trial(placement_.current());
    current_ = &placement_.current();
    unit_set_.keep_ready(*current_);
    if (!current_->report_index) {
        current_->report_index = report_.units.size();
        report_.units.push_back(
            {.name = current_->name, .kind = static_cast<Kind>(current_->kind)});
    }
    ++unit_report().visits;
    hints_.set_current(*current_);
    current_->meter.skip(progress_.done - current_->done_on_leaving);
    current_->meter.start_visit();
    if (on_trial) {
        current_->meter.start_trial(current_->needs_warm_up(), progress_.done);
    }
}

void Run::load() {
    Session &session = *current_->session;
    const auto load_time = current_->load_time.value_or(Clock::duration{});
    const auto cost = load_time + current_->save_time.value_or(load_time) + session.switch_cost();
    if (!session.in_place() && unit_set_.has_other_than(*current_)) {
        snapshots_.take_snapshot(progress_, cost);
    } else {
        snapshots_.take_snapshot_for_file(progress_, cost, session.in_place());
    }
    in_task_code_ = true;
    occupied_ = &session;
    session.prepare();
    const auto before = Clock::now();
    loaded_ = task_.loaders[current_->kind](session.device(), snapshots_.object());
    session.synchronize();
    in_task_code_ = false;
    if (!session.in_place()) {
        current_->load_time = Clock::now() - before;
    }
    if (const auto hint = hints_.after_load()) {
        placement_.hint(*hint);
    }
}

/// Saves the state from the device to the state object, and frees the unit's memory.
void Run::unload() {
    if (!loaded_) {
        return;
    }
    const auto before = Clock::now();
    in_task_code_ = true;
    loaded_->save();
    current_->session->synchronize();
    state_is_whole_ = true;
    free_device();
    if (!current_->session->in_place()) {
        current_->save_time = Clock::now() - before;
    }
}

/// Frees the unit's memory after an exception, when work may still be in flight.
void Run::drop_loaded_state() {
    if (occupied_ != nullptr) {
        try {
            occupied_->synchronize();
        } catch (const Error &) {
            // The first error is the one to report.
        }
        free_device();
    }
}

void Run::free_device() {
    in_task_code_ = false;
    loaded_.reset();
    std::exchange(occupied_, nullptr)->clean_up();
}

void Run::sample_progress() {
    const auto now = Clock::now();
    if (current_->meter.sample(now, progress_.done)) {
        for (const hetsched_hint &hint : hints_.after_measurement(progress_)) {
            placement_.hint(hint);
        }
    }
    save_is_due_ = snapshots_.due(now);
    if (settings_.watcher && now >= next_watch_ && progress_.done >= most_done_) {
        next_watch_ = now + watcher_interval;
        most_done_ = progress_.done;
        settings_.watcher(progress_, current_->name);
    }
}

/// Returns true if the program wants the run somewhere new.
bool Run::steer() {
    return settings_.steer && placement_.steer(settings_.steer(progress_, current_->name));
}

StopReason Run::after_step() {
    if (progress_.done >= progress_.total) {
        return StopReason::ended;
    }
    // Python's own way to restore a handler loses ours.
    if (task_.uses_framework && settings_.holds_signals()) {
        renew_signal_handlers();
    }
    if (settings_.should_stop(progress_)) {
        return StopReason::stopped;
    }
    placement_.after_step();
    if (current_->meter.count_step()) {
        sample_progress();
    }
    if (steer() || placement_.is_forced()) {
        return StopReason::must_move;
    }
    // Saving releases the unit, which would withdraw an offer. So answer the host first, but put
    // off a save that is due only once.
    if (placement_.attention() && !std::exchange(save_has_waited_, save_is_due_)) {
        return StopReason::attention;
    }
    return save_is_due_ ? StopReason::must_save : StopReason::none;
}

StopReason Run::run_steps() {
    if (current_ != &placement_.current()) {
        enter_unit();
    }
    // A driver may still be starting and compiling until the end of its first step.
    std::optional<DriverSignalGuard> guard;
    if (current_->needs_warm_up() && unit_report().steps == 0) {
        guard.emplace(task_.uses_framework ? DriverSignalGuard::Block::none
                                           : DriverSignalGuard::Block::handled);
    }
    if (!loaded_) {
        load();
    }
    report_.scheduled = report_.scheduled && placement_.scheduled();

    Session &session = *current_->session;
    UnitReport &counts = unit_report();
    const bool in_place = session.in_place();
    StopReason reason = StopReason::none;
    snapshots_.mark_stale();
    state_is_whole_ = false;
    current_->meter.resume(Clock::now());
    while (reason == StopReason::none) {
        const std::uint64_t done_before = progress_.done;
        in_task_code_ = true;
        progress_ = loaded_->step();
        if (!in_place) {
            session.synchronize();
        }
        in_task_code_ = false;
        guard.reset();
        ++counts.steps;
        counts.work += progress_.done - std::min(done_before, progress_.done);
        reason = after_step();
    }
    current_->meter.pause(Clock::now());
    return reason;
}

void Run::answer_offer() {
    if (placement_.offer() != nullptr) {
        unload();
        timed_wait([&] { placement_.commit(); });
    } else {
        timed_wait([&] { placement_.refuse(); });
    }
}

void Run::evict() {
    if (placement_.scheduled() && loaded_ && !current_->session->in_place()) {
        ++report_.evictions;
        evicted_ = true;
    }
    unload();
    hints_.record_yield(true);
    timed_wait([&] { placement_.checkpoint(true); });
}

void Run::yield() {
    const bool must_unload =
        !current_->session->keeps_state() || (current_->exclusive && settings_.can_be_cancelled());
    if (must_unload) {
        unload();
    }
    hints_.record_yield(must_unload || std::exchange(evicted_, false));
    timed_wait([&] { placement_.checkpoint(must_unload || current_->session->in_place()); });
}

/// Saves the state and queues again, for any unit that is now allowed. The state file is written
/// after the release, so that other tasks do not wait for the disk.
void Run::save_and_requeue() {
    unload();
    save_is_due_ = save_has_waited_ = false;
    timed_wait([&] {
        placement_.release();
        if (snapshots_.store_is_due()) {
            snapshots_.store(progress_, false);
        }
        placement_.acquire_again();
    });
}

/// Acts on the host's latest answer. Returns false when the run is over.
bool Run::handle_answer() {
    if (placement_.cancelled()) {
        unload();
        return false;
    }
    if (placement_.answer() == HETSCHED_ANSWER_OFFER) {
        answer_offer();
    } else if (placement_.answer() == HETSCHED_ANSWER_EVICT) {
        evict();
    } else if (const StopReason reason = run_steps(); reason == StopReason::attention) {
        yield();
    } else if (reason == StopReason::must_save && !snapshots_.store_is_due()) {
        unload(); // the next load renews the copy in memory
        save_is_due_ = save_has_waited_ = false;
    } else if (reason == StopReason::must_save || reason == StopReason::must_move) {
        save_and_requeue();
        if (placement_.is_forced() && !placement_.cancelled() &&
            current_ == &placement_.current()) {
            snapshots_.round_trip(progress_); // with only one unit, still test serialization
        }
    } else {
        unload();
        return false;
    }
    return true;
}

/// Gives up what is on the unit. Returns false if no good state is left in memory.
bool Run::roll_back() {
    drop_loaded_state();
    if (!state_is_whole_) {
        const auto good = snapshots_.roll_back();
        progress_ = good.value_or(progress_);
        state_is_whole_ = good.has_value();
    }
    return state_is_whole_;
}

/// After the task's code has failed on its unit. Returns false if the run cannot go on.
bool Run::recover(const std::string &cause) {
    if (!in_task_code_ || current_->session->in_place()) {
        return false;
    }
    if (!roll_back() || !unit_set_.has_other_than(*current_)) {
        return false;
    }
    current_->failed = true;
    timed_wait([&] {
        placement_.release();
        placement_.acquire_again();
    });
    if (placement_.cancelled()) {
        return true;
    }
    if (placement_.current().failed) {
        return false;
    }
    warn("unit " + current_->name + " failed: " + cause + "; carrying on from the last good state");
    ++report_.recoveries;
    return true;
}

void Run::run_until_done() {
    if (settings_.steer) {
        placement_.steer(settings_.steer({0, 0}, {}));
    }
    timed_wait([&] { placement_.acquire(); });
    for (bool running = true; running;) {
        try {
            running = handle_answer();
        } catch (const Error &error) {
            if (error.code() != Errc::device || !recover(error.what())) {
                throw;
            }
        } catch (const std::bad_alloc &) {
            if (!recover("out of memory")) {
                throw;
            }
        }
    }
    if (current_ != nullptr) {
        unit_report().time += Clock::now() - held_since_;
    }
    placement_.release();
}

/// After an exception. If that came between steps, the last good state is the one on the unit.
void Run::save_last_good_state() {
    if (settings_.state_file.empty()) {
        return;
    }
    try {
        if (loaded_ && !in_task_code_ &&
            (current_->session->in_place() || !(in_wait_ && current_->exclusive))) {
            unload();
        }
    } catch (const abi::__forced_unwind &) {
        throw; // the thread has been cancelled
    } catch (...) {
        // There may be a snapshot.
    }
    try {
        if (roll_back()) {
            placement_.release();
            snapshots_.store(progress_, true);
        }
    } catch (const std::exception &error) {
        warn(error.what()); // the first exception is the one to throw
    }
}

ReportData Run::complete() {
    report_.scheduled = true;
    if (const auto saved = snapshots_.resume()) {
        progress_ = task_.review_resumed ? task_.review_resumed() : *saved;
        if (progress_.done < progress_.total) {
            snapshots_.require_writable();
        }
        if (settings_.on_resume) {
            settings_.on_resume(progress_);
        }
    } else if (progress_.done != 0) {
        snapshots_.mark_stale();
    }
    try {
        if (progress_.done < progress_.total) {
            run_until_done();
        }
    } catch (...) {
        save_last_good_state();
        throw;
    }
    report_.finished = progress_.done >= progress_.total;
    snapshots_.store(progress_, !report_.finished);

    if (settings_.watcher) {
        settings_.watcher(progress_, current_ != nullptr ? current_->name : "");
    }
    report_.prepared = unit_set_.time_opening();
    report_.elapsed = Clock::now() - start_;
    return std::move(report_);
}

} // namespace

ReportData run_task(const Definition &task, const Settings &settings, const untyped::State &state) {
    const auto run = [&] { return Run(task, settings, state).complete(); };
    return settings.holds_signals() ? with_signals_held(run) : run();
}

} // namespace hetsched::detail
