// SPDX-License-Identifier: MIT
#include "runtime/task/run.hpp"

#include "base/warn.hpp"
#include "runtime/task/advisor.hpp"
#include "runtime/task/placement.hpp"
#include "runtime/task/snapshot_store.hpp"

namespace hetsched::detail {
namespace {

using namespace std::chrono_literals;

constexpr auto watcher_interval = 100ms;

/// Why a stretch of steps has ended.
enum class Pause { none, ended, stopped, must_move, must_save, attention };

class Run {
  public:
    Run(const Definition &task, const Settings &settings, const untyped::State &state)
        : task_(task), settings_(settings), keeper_(task, settings, state), places_(task, settings),
          advisor_(places_, settings.trials),
          seat_(task, settings, places_,
                {.history = [this] { return advisor_.history(); }, .cancelled = cancellation()}) {}
    Run(const Run &) = delete;
    Run &operator=(const Run &) = delete;
    ~Run() { abandon(); }

    Tally complete();

  private:
    std::function<bool()> cancellation();
    template <typename Call> void queue(Call call);
    void arrive();
    void load();
    void unload();
    void abandon();
    void vacate();
    void observe();
    bool steer();
    Pause after_step();
    Pause work();
    void answer_offer();
    void evict();
    void yield();
    void save();
    bool take_turn();
    bool recover(const std::string &cause);
    void travel();

    UnitReport &row() { return tally_.units[place_->row.value_or(0)]; }

    const Clock::time_point start_ = Clock::now();
    const Definition &task_;
    const Settings &settings_;
    Keeper keeper_;

    // Destroyed last to first: the device's memory is freed before the grant is released.
    Places places_;
    Advisor advisor_;
    Seat seat_;
    std::unique_ptr<untyped::Loaded> loaded_;
    Session *occupied_ = nullptr; ///< from the start of a load

    Place *place_ = nullptr; ///< of the latest step
    Progress progress_{0, 1};
    std::uint64_t most_done_ = 0; ///< that the watcher has seen
    bool save_is_due_ = false;
    bool save_has_waited_ = false;
    bool evicted_ = false;      ///< since the last plain yield
    bool in_task_code_ = false; ///< a failure now is the unit's, and not a callback's
    Tally tally_;
    Clock::time_point held_since_;
    Clock::time_point next_watch_;
};

/// A cancelled run saves with no grant, which a unit that must not overlap cannot bear.
std::function<bool()> Run::cancellation() {
    if (!settings_.cancel_when) {
        return {};
    }
    return [this] { return !(loaded_ && place_->exclusive) && settings_.cancel_when(); };
}

/// Makes a call that may wait for a unit, and keeps the accounts of time.
template <typename Call> void Run::queue(Call call) {
    const auto before = Clock::now();
    const auto preparation = places_.preparation();
    if (place_ != nullptr) {
        row().time += before - held_since_;
    }
    call();
    held_since_ = Clock::now();
    tally_.waited += held_since_ - before - (places_.preparation() - preparation);
}

void Run::arrive() {
    if (place_ != nullptr) {
        unload();
        const auto before = Clock::now();
        keeper_.carry(progress_);
        advisor_.carried(Clock::now() - before);
        place_->done_on_leaving = progress_.done;
        ++tally_.migrations;
    }
    const bool on_trial = advisor_.accept(seat_.place());
    place_ = &seat_.place();
    if (!place_->row) {
        place_->row = tally_.units.size();
        tally_.units.push_back({.name = place_->name, .kind = static_cast<Kind>(place_->kind)});
    }
    ++row().visits;
    advisor_.arrive(*place_);
    place_->meter.skip(progress_.done - place_->done_on_leaving);
    place_->meter.arrive();
    if (on_trial) {
        place_->meter.hurry(place_->needs_warming(), progress_.done);
    }
}

void Run::load() {
    Session &session = *place_->session;
    if (!session.in_place() && places_.has_other_than(*place_)) {
        keeper_.protect(progress_, 2 * place_->load_time.value_or(Clock::duration{}));
    } else {
        keeper_.relax();
    }
    in_task_code_ = true;
    occupied_ = &session;
    session.prepare();
    const auto before = Clock::now();
    loaded_ = task_.loaders[place_->kind](session.device(), keeper_.object());
    session.settle();
    in_task_code_ = false;
    if (!session.in_place()) {
        place_->load_time = Clock::now() - before;
    }
    if (const auto hint = advisor_.loaded()) {
        seat_.hint(*hint);
    }
}

/// Brings the host's state up to date, and frees the unit's memory.
void Run::unload() {
    if (!loaded_) {
        return;
    }
    const auto before = Clock::now();
    in_task_code_ = true;
    loaded_->save();
    place_->session->settle();
    vacate();
    if (!place_->session->in_place()) {
        place_->save_time = Clock::now() - before;
    }
}

/// Frees the unit's memory after an exception, when work may still be in flight.
void Run::abandon() {
    if (occupied_ != nullptr) {
        try {
            occupied_->settle();
        } catch (const Error &) {
            // The first error is the one to report.
        }
        vacate();
    }
}

void Run::vacate() {
    in_task_code_ = false;
    loaded_.reset();
    std::exchange(occupied_, nullptr)->vacate();
}

void Run::observe() {
    const auto now = Clock::now();
    if (place_->meter.sample(now, progress_.done)) {
        for (const hetsched_hint &hint : advisor_.measured(progress_)) {
            seat_.hint(hint);
        }
    }
    save_is_due_ = keeper_.due(now);
    if (settings_.watcher && now >= next_watch_ && progress_.done >= most_done_) {
        next_watch_ = now + watcher_interval;
        most_done_ = progress_.done;
        settings_.watcher(progress_, place_->name);
    }
}

/// Returns true if the program wants the run somewhere new.
bool Run::steer() {
    return settings_.steer && seat_.steer(settings_.steer(progress_, place_->name));
}

Pause Run::after_step() {
    if (progress_.done >= progress_.total) {
        return Pause::ended;
    }
    if (settings_.stop_when && settings_.stop_when(progress_)) {
        return Pause::stopped;
    }
    if (place_->meter.count_step()) {
        observe();
    }
    if (steer() || seat_.is_forced()) {
        return Pause::must_move;
    }
    // A save would withdraw an offer, so the host comes first; but only once.
    if (seat_.attention() && !std::exchange(save_has_waited_, save_is_due_)) {
        return Pause::attention;
    }
    return save_is_due_ ? Pause::must_save : Pause::none;
}

Pause Run::work() {
    if (place_ != &seat_.place()) {
        arrive();
    }
    if (!loaded_) {
        load();
    }
    tally_.scheduled = tally_.scheduled && seat_.scheduled();

    Session &session = *place_->session;
    UnitReport &counts = row();
    const bool in_place = session.in_place();
    Pause pause = Pause::none;
    keeper_.touch();
    place_->meter.resume(Clock::now());
    while (pause == Pause::none) {
        const std::uint64_t done_before = progress_.done;
        in_task_code_ = true;
        progress_ = loaded_->step();
        if (!in_place) {
            session.settle();
        }
        in_task_code_ = false;
        ++counts.steps;
        counts.work += progress_.done - std::min(done_before, progress_.done);
        pause = after_step();
    }
    place_->meter.pause(Clock::now());
    return pause;
}

void Run::answer_offer() {
    if (seat_.offer() != nullptr) {
        unload();
        queue([&] { seat_.commit(); });
    } else {
        queue([&] { seat_.refuse(); });
    }
}

void Run::evict() {
    if (seat_.scheduled() && loaded_ && !place_->session->in_place()) {
        ++tally_.evictions;
        evicted_ = true;
    }
    unload();
    advisor_.yielded(true);
    queue([&] { seat_.checkpoint(true); });
}

void Run::yield() {
    const bool leaves =
        !place_->session->keeps_state() || (place_->exclusive && settings_.cancel_when);
    if (leaves) {
        unload();
    }
    advisor_.yielded(leaves || std::exchange(evicted_, false));
    queue([&] { seat_.checkpoint(leaves || place_->session->in_place()); });
}

/// Queues afresh, for wherever the seat now allows. The unit does not wait for the disk.
void Run::save() {
    unload();
    save_is_due_ = save_has_waited_ = false;
    queue([&] {
        seat_.release();
        if (keeper_.store_is_due()) {
            keeper_.store(progress_, false);
        }
        seat_.acquire_again();
    });
}

/// Acts on the host's latest answer. Returns false when the run is over.
bool Run::take_turn() {
    if (seat_.cancelled()) {
        unload();
        return false;
    }
    if (seat_.answer() == HETSCHED_ANSWER_OFFER) {
        answer_offer();
    } else if (seat_.answer() == HETSCHED_ANSWER_EVICT) {
        evict();
    } else if (const Pause pause = work(); pause == Pause::attention) {
        yield();
    } else if (pause == Pause::must_save && !keeper_.store_is_due()) {
        unload(); // the next load renews the copy in memory
        save_is_due_ = save_has_waited_ = false;
    } else if (pause == Pause::must_save || pause == Pause::must_move) {
        save();
        if (seat_.is_forced() && !seat_.cancelled() && place_ == &seat_.place()) {
            keeper_.carry(progress_); // with one unit only, this much can still be tested
        }
    } else {
        unload();
        return false;
    }
    return true;
}

/// After the task's code has failed on its unit. Returns false if the run cannot go on.
bool Run::recover(const std::string &cause) {
    if (!in_task_code_ || place_->session->in_place()) {
        return false;
    }
    abandon();
    const auto good = keeper_.roll_back();
    if (!good || !places_.has_other_than(*place_)) {
        return false;
    }
    progress_ = *good;
    place_->failed = true;
    queue([&] {
        seat_.release();
        seat_.acquire_again();
    });
    if (seat_.cancelled()) {
        return true;
    }
    if (seat_.place().failed) {
        return false;
    }
    warn("unit " + place_->name + " failed: " + cause + "; carrying on from the last good state");
    ++tally_.recoveries;
    return true;
}

void Run::travel() {
    if (settings_.steer) {
        seat_.steer(settings_.steer({0, 0}, {}));
    }
    queue([&] { seat_.acquire(); });
    for (bool going = true; going;) {
        try {
            going = take_turn();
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
    if (place_ != nullptr) {
        row().time += Clock::now() - held_since_;
    }
    seat_.release();
}

Tally Run::complete() {
    tally_.scheduled = true;
    if (const auto saved = keeper_.resume()) {
        progress_ = *saved;
        if (settings_.on_resume) {
            settings_.on_resume(progress_);
        }
    }
    if (progress_.done < progress_.total) {
        travel();
    }
    tally_.finished = progress_.done >= progress_.total;
    keeper_.store(progress_, !tally_.finished);

    if (settings_.watcher) {
        settings_.watcher(progress_, place_ != nullptr ? place_->name : "");
    }
    tally_.prepared = places_.preparation();
    tally_.elapsed = Clock::now() - start_;
    return std::move(tally_);
}

} // namespace

Tally run_task(const Definition &task, const Settings &settings, const untyped::State &state) {
    return Run(task, settings, state).complete();
}

} // namespace hetsched::detail
