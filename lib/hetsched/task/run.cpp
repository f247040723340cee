// SPDX-License-Identifier: MIT
#include "hetsched/task/run.hpp"

#include "hetsched/task/seat.hpp"

#include <sstream>

namespace hetsched::detail {
namespace {

using namespace std::chrono_literals;

constexpr auto watcher_interval = 100ms;

/// Rates are scaled so that the first one is this, in the middle of the range that hosts keep.
constexpr double first_scaled_rate = 1 << 25;

std::uint64_t saturate(double value) {
    return static_cast<std::uint64_t>(std::clamp(value, 1.0, 0x1p62));
}

/// Passes the state through its portable form, which is all that survives a migration.
void carry(const untyped::State &state) {
    const std::string remedy = "; check the state's serialize function";
    std::stringstream bytes;
    try {
        state.write(state.object, bytes);
        state.read(state.object, bytes);
    } catch (const std::runtime_error &error) {
        throw Error(Errc::state, std::string("cannot move the state: ") + error.what() + remedy);
    }
    if (bytes.peek() != std::stringstream::traits_type::eof()) {
        throw Error(Errc::state, "the state wrote more than it read back" + remedy);
    }
}

class Run {
  public:
    Run(const Definition &task, const Settings &settings, const untyped::State &state)
        : task_(task), settings_(settings), state_(state), places_(task, settings),
          seat_(task, settings, places_) {}
    Run(const Run &) = delete;
    Run &operator=(const Run &) = delete;
    ~Run();

    Tally complete();

  private:
    template <typename Call> void queue(Call call);
    void arrive();
    void load();
    void unload();
    bool work();
    void observe();
    void send_hint();
    void answer_offer();
    void evict();

    UnitReport &row() { return tally_.units[place_->row.value_or(0)]; }

    const Clock::time_point start_ = Clock::now();
    const Definition &task_;
    const Settings &settings_;
    const untyped::State state_;

    // Destroyed last to first: the device's memory is freed before the grant is released.
    Places places_;
    Seat seat_;
    std::unique_ptr<untyped::Loaded> loaded_;

    Place *place_ = nullptr; ///< of the latest step
    Progress progress_{0, 1};
    Tally tally_;
    Clock::time_point held_since_;
    Clock::time_point next_watch_;
    double rate_scale_ = 0;

    // The latest of each that was real work: code that runs in place loads and saves nothing.
    Clock::duration load_time_{};
    std::optional<Clock::duration> save_time_;
    Clock::duration carry_time_{};
};

Run::~Run() {
    // After an exception, work may still be in flight.
    if (place_ != nullptr) {
        try {
            place_->session->settle();
        } catch (const Error &) {
            // The first error is the one to report.
        }
    }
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
        carry(state_);
        carry_time_ = Clock::now() - before;
        place_->done_on_leaving = progress_.done;
        ++tally_.migrations;
    }
    place_ = &seat_.place();
    if (!place_->row) {
        place_->row = tally_.units.size();
        tally_.units.push_back({.name = place_->name, .kind = static_cast<Kind>(place_->kind)});
    }
    ++row().visits;
    place_->meter.skip(progress_.done - place_->done_on_leaving);
    place_->meter.arrive();
}

void Run::load() {
    Session &session = *place_->session;
    const auto before = Clock::now();
    loaded_ = task_.loaders[place_->kind](session.device(), state_.object);
    session.settle();
    if (!session.in_place()) {
        load_time_ = Clock::now() - before;
    }
}

/// Brings the host's state up to date, and frees the unit's memory.
void Run::unload() {
    if (!loaded_) {
        return;
    }
    const auto before = Clock::now();
    loaded_->save();
    place_->session->settle();
    loaded_.reset();
    if (!place_->session->in_place()) {
        save_time_ = Clock::now() - before;
    }
}

void Run::send_hint() {
    const double rate = place_->meter.rate();
    if (rate_scale_ == 0) {
        rate_scale_ = first_scaled_rate / rate;
    }
    const std::chrono::nanoseconds move =
        save_time_.value_or(load_time_) + carry_time_ + load_time_;
    hetsched_hint hint{};
    hint.rate = saturate(rate * rate_scale_);
    hint.left_ns = saturate(static_cast<double>(progress_.total - progress_.done) / rate * 1e9);
    hint.move_ns = move.count();
    seat_.hint(hint);
}

void Run::observe() {
    const auto now = Clock::now();
    if (place_->meter.sample(now, progress_.done)) {
        send_hint();
    }
    if (settings_.watcher && now >= next_watch_) {
        next_watch_ = now + watcher_interval;
        settings_.watcher(progress_, place_->name);
    }
}

/// Runs steps until the host wants a word. Returns true at the end of the task.
bool Run::work() {
    if (place_ != &seat_.place()) {
        arrive();
    }
    if (!loaded_) {
        load();
    }
    tally_.scheduled = tally_.scheduled && seat_.scheduled();

    Session &session = *place_->session;
    Meter &meter = place_->meter;
    const bool in_place = session.in_place();
    const std::uint64_t done_before = progress_.done;
    std::uint64_t steps = 0;
    bool ended = false;
    meter.resume(Clock::now());
    do {
        progress_ = loaded_->step();
        if (!in_place) {
            session.settle();
        }
        ++steps;
        ended = progress_.done >= progress_.total;
        if (!ended && meter.count_step()) {
            observe();
        }
    } while (!ended && !seat_.is_forced() && !seat_.attention());
    meter.pause(Clock::now());

    row().steps += steps;
    row().work += progress_.done - std::min(done_before, progress_.done);
    return ended;
}

void Run::answer_offer() {
    if (seat_.offer_is_usable()) {
        unload();
        queue([&] { seat_.commit(); });
    } else {
        queue([&] { seat_.refuse(); });
    }
}

void Run::evict() {
    if (seat_.scheduled() && loaded_ && !place_->session->in_place()) {
        ++tally_.evictions;
    }
    unload();
    queue([&] { seat_.checkpoint(true); });
}

Tally Run::complete() {
    tally_.scheduled = true;
    queue([&] { seat_.acquire(); });
    for (;;) {
        if (seat_.answer() == HETSCHED_ANSWER_OFFER) {
            answer_offer();
        } else if (seat_.answer() == HETSCHED_ANSWER_EVICT) {
            evict();
        } else if (work()) {
            break;
        } else if (seat_.is_forced()) {
            unload();
            queue([&] { seat_.move_on(); });
            if (place_ == &seat_.place()) {
                carry(state_); // with one unit only, this much can still be tested
            }
        } else {
            queue([&] { seat_.checkpoint(place_->session->in_place()); });
        }
    }
    unload();
    row().time += Clock::now() - held_since_;
    seat_.release();

    if (settings_.watcher) {
        settings_.watcher(progress_, place_->name);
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
