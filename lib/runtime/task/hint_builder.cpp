// SPDX-License-Identifier: MIT
#include "runtime/task/hint_builder.hpp"

#include <algorithm>

namespace hetsched::detail {
namespace {

using Seconds = std::chrono::duration<double>;

/// Rates are scaled so that the first one has this value, in the middle of the range that hosts
/// store.
constexpr double first_scaled_rate = 1 << 25;

/// If the declared affinities are right, trials waste a hundredth of a run at most.
constexpr int run_in_trial_costs = 100;

Clock::duration saturate(Seconds time) {
    return std::chrono::duration_cast<Clock::duration>(std::min(time, Seconds(1e9)));
}

std::uint64_t to_nanoseconds(Clock::duration time) {
    return std::chrono::nanoseconds(time).count();
}

/// Until a save has been timed, it is taken to be as slow as the load.
Clock::duration save_cost(const OpenUnit &opened) {
    return opened.save_time.value_or(opened.load_time.value_or(Clock::duration{}));
}

} // namespace

Clock::duration HintBuilder::switch_cost() const {
    const auto copies = save_cost(*current_) + current_->load_time.value_or(Clock::duration{});
    return current_->session->switch_cost() + (reloads_ ? copies : Clock::duration{});
}

Clock::duration HintBuilder::move_cost(const OpenUnit &to) const {
    const auto load = to.load_time.value_or(to.session->in_place()
                                                ? Clock::duration{}
                                                : std::max(save_cost(*current_), round_trip_time_));
    return save_cost(*current_) + round_trip_time_ + to.session->switch_cost() + load;
}

/// The cost of moving there and back, plus the work lost while measuring at the declared speed.
Clock::duration HintBuilder::trial_cost(const OpenUnit &opened) const {
    const double slowdown = static_cast<double>(unit_set_.affinity()[current_->kind]) /
                            static_cast<double>(unit_set_.affinity()[opened.kind]);
    const Seconds steps = (opened.needs_warm_up() ? 2 : 1) * slowdown * current_->meter.step_time();
    const Seconds stay = std::max<Seconds>(steps, RateMeter::trial_window);
    return 2 * move_cost(opened) + saturate(stay * std::max(1 - 1 / slowdown, 0.25));
}

/// Proposes the affordable units in rotation, since the host may refuse those that are too busy.
OpenUnit *HintBuilder::next_trial() {
    const auto budget =
        (time_left_ + (Clock::now() - start_)) / run_in_trial_costs - spent_on_trials_;
    std::vector<OpenUnit *> affordable;
    for (OpenUnit &opened : unit_set_.all()) {
        if (opened.is_listed() && !opened.tried && opened.meter.rate() == 0 &&
            trial_cost(opened) <= std::min(budget, time_left_ / run_in_trial_costs)) {
            affordable.push_back(&opened);
        }
    }
    return affordable.empty() ? nullptr : affordable[proposals_++ % affordable.size()];
}

hetsched_hint HintBuilder::costs() {
    Clock::duration move{};
    for (const OpenUnit &opened : unit_set_.all()) {
        if (&opened != current_ && opened.is_listed()) {
            move = std::max(move, move_cost(opened));
        }
    }
    reported_switch_cost_ = switch_cost();
    hetsched_hint hint{};
    hint.left_ns = to_nanoseconds(time_left_);
    hint.switch_ns = to_nanoseconds(reported_switch_cost_);
    hint.move_ns = to_nanoseconds(move);
    return hint;
}

hetsched_hint HintBuilder::rate_of(const OpenUnit &opened) {
    hetsched_hint hint = costs();
    hint.unit = opened.id;
    hint.rate =
        static_cast<std::uint64_t>(std::clamp(opened.meter.rate() * rate_scale_, 1.0, 0x1p62));
    return hint;
}

std::optional<hetsched_hint> HintBuilder::after_load() {
    const auto cost = switch_cost();
    const bool changed = std::chrono::abs(cost - reported_switch_cost_) > reported_switch_cost_ / 2;
    return changed ? std::optional(costs()) : std::nullopt;
}

std::vector<hetsched_hint> HintBuilder::after_measurement(Progress progress) {
    const double rate = current_->meter.rate();
    if (rate_scale_ == 0) {
        rate_scale_ = first_scaled_rate / rate;
    }
    time_left_ =
        std::max(saturate(Seconds(static_cast<double>(progress.total - progress.done) / rate)),
                 Clock::duration(1));
    std::vector hints{rate_of(*current_)};
    proposed_ = trials_ ? next_trial() : nullptr;
    if (proposed_ != nullptr) {
        hints.push_back(costs());
        hints.back().flags = HETSCHED_HINT_TRY;
        hints.back().unit = proposed_->id;
    }
    return hints;
}

bool HintBuilder::accept_trial(OpenUnit &opened) {
    if (&opened != std::exchange(proposed_, nullptr)) {
        return false;
    }
    opened.tried = true;
    spent_on_trials_ += trial_cost(opened);
    return true;
}

std::vector<hetsched_hint> HintBuilder::history() {
    std::vector<hetsched_hint> hints;
    if (current_ == nullptr) {
        return hints;
    }
    hints.push_back(costs());
    for (const OpenUnit &opened : unit_set_.all()) {
        if (opened.is_listed() && opened.meter.rate() != 0) {
            hints.push_back(rate_of(opened));
        }
    }
    return hints;
}

} // namespace hetsched::detail
