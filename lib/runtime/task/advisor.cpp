// SPDX-License-Identifier: MIT
#include "runtime/task/advisor.hpp"

#include <algorithm>

namespace hetsched::detail {
namespace {

using Seconds = std::chrono::duration<double>;

/// Rates are scaled so that the first one is this, in the middle of the range that hosts keep.
constexpr double first_scaled_rate = 1 << 25;

/// If the declared affinities are right, trials waste a hundredth of a run at most.
constexpr int run_in_trial_costs = 100;

Clock::duration saturate(Seconds time) {
    return std::chrono::duration_cast<Clock::duration>(std::min(time, Seconds(1e9)));
}

std::uint64_t nanoseconds(Clock::duration time) {
    return std::chrono::nanoseconds(time).count();
}

/// Until a save has been timed, it is taken to be as slow as the load.
Clock::duration save_cost(const Place &place) {
    return place.save_time.value_or(place.load_time.value_or(Clock::duration{}));
}

} // namespace

Clock::duration Advisor::switch_cost() const {
    const auto copies = save_cost(*here_) + here_->load_time.value_or(Clock::duration{});
    return here_->session->switch_cost() + (reloads_ ? copies : Clock::duration{});
}

Clock::duration Advisor::move_cost(const Place &to) const {
    const auto load = to.load_time.value_or(
        to.session->in_place() ? Clock::duration{} : std::max(save_cost(*here_), carry_time_));
    return save_cost(*here_) + carry_time_ + to.session->switch_cost() + load;
}

/// The way there and back, and the work lost while measuring at the declared speed.
Clock::duration Advisor::trial_cost(const Place &place) const {
    const double slowdown = static_cast<double>(places_.affinity()[here_->kind]) /
                            static_cast<double>(places_.affinity()[place.kind]);
    const Seconds steps = (place.needs_warming() ? 2 : 1) * slowdown * here_->meter.step_time();
    const Seconds stay = std::max<Seconds>(steps, Meter::trial_window);
    return 2 * move_cost(place) + saturate(stay * std::max(1 - 1 / slowdown, 0.25));
}

/// Takes the affordable units in turn, since the host may find some too busy.
Place *Advisor::next_trial() {
    const auto budget = (left_ + (Clock::now() - start_)) / run_in_trial_costs - spent_on_trials_;
    std::vector<Place *> affordable;
    for (Place &place : places_.all()) {
        if (place.is_listed() && !place.tried && place.meter.rate() == 0 &&
            trial_cost(place) <= std::min(budget, left_ / run_in_trial_costs)) {
            affordable.push_back(&place);
        }
    }
    return affordable.empty() ? nullptr : affordable[proposals_++ % affordable.size()];
}

hetsched_hint Advisor::costs() {
    Clock::duration move{};
    for (const Place &place : places_.all()) {
        if (&place != here_ && place.is_listed()) {
            move = std::max(move, move_cost(place));
        }
    }
    told_switch_cost_ = switch_cost();
    hetsched_hint hint{};
    hint.left_ns = nanoseconds(left_);
    hint.switch_ns = nanoseconds(told_switch_cost_);
    hint.move_ns = nanoseconds(move);
    return hint;
}

hetsched_hint Advisor::rate_of(const Place &place) {
    hetsched_hint hint = costs();
    hint.unit = place.id;
    hint.rate =
        static_cast<std::uint64_t>(std::clamp(place.meter.rate() * rate_scale_, 1.0, 0x1p62));
    return hint;
}

std::optional<hetsched_hint> Advisor::loaded() {
    const auto cost = switch_cost();
    const bool changed = std::chrono::abs(cost - told_switch_cost_) > told_switch_cost_ / 2;
    return changed ? std::optional(costs()) : std::nullopt;
}

std::vector<hetsched_hint> Advisor::measured(Progress progress) {
    const double rate = here_->meter.rate();
    if (rate_scale_ == 0) {
        rate_scale_ = first_scaled_rate / rate;
    }
    left_ = std::max(saturate(Seconds(static_cast<double>(progress.total - progress.done) / rate)),
                     Clock::duration(1));
    std::vector hints{rate_of(*here_)};
    proposed_ = trials_ ? next_trial() : nullptr;
    if (proposed_ != nullptr) {
        hints.push_back(costs());
        hints.back().flags = HETSCHED_HINT_TRY;
        hints.back().unit = proposed_->id;
    }
    return hints;
}

bool Advisor::accept(Place &place) {
    if (&place != std::exchange(proposed_, nullptr)) {
        return false;
    }
    place.tried = true;
    spent_on_trials_ += trial_cost(place);
    return true;
}

std::vector<hetsched_hint> Advisor::history() {
    std::vector<hetsched_hint> hints;
    if (here_ == nullptr) {
        return hints;
    }
    hints.push_back(costs());
    for (const Place &place : places_.all()) {
        if (place.is_listed() && place.meter.rate() != 0) {
            hints.push_back(rate_of(place));
        }
    }
    return hints;
}

} // namespace hetsched::detail
