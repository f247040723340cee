// SPDX-License-Identifier: MIT
// Following the plan, and watching how it goes.
#include "graph/follower.hpp"

namespace hetsched::detail {
namespace {

/// A rate or a checkpoint that is off by this share is news; lateness only beyond `least_lateness`.
constexpr double drift = 0.2;
constexpr double least_lateness = 0.02;

/// One stay moves its unit's slowness by at most 4^0.3, as it may include compiling.
constexpr double most_surprise = 4;
constexpr double weight_of_a_stay = 0.3;

} // namespace

Follower::Follower(const plan::Ready &graph, std::span<const unsigned> slots, bool replan)
    : graph_(graph), replan_(replan), slowness_(slots.size(), 1) {
    for (unsigned unit = 0; unit < slots.size(); ++unit) {
        seats_.insert(seats_.end(), slots[unit], Seat{unit});
    }
}

void Follower::add(Vertex task, std::vector<plan::Cost> costs, std::uint32_t checkpoints) {
    jobs_.emplace(task, Job{std::move(costs), std::vector<double>(slowness_.size()), checkpoints});
    must_gather_ = true;
}

plan::Cost Follower::cost(const Job &job, unsigned unit) const {
    plan::Cost cost = job.declared[unit];
    cost.compute = job.measured[unit] != 0 ? job.measured[unit] : cost.compute * slowness_[unit];
    return cost;
}

/// The first at which the task can be told to leave.
Follower::Checkpoint Follower::next_checkpoint(const Job &job, const Stay &stay) const {
    const double count =
        std::clamp<double>(std::floor(stay.pace.share_after_next_step() * job.checkpoints),
                           job.reached + 1, job.checkpoints);
    const plan::Cost here = cost(job, seats_[stay.seat].unit);
    const double save = count == job.checkpoints ? here.fini : 0;
    return {static_cast<std::uint32_t>(count),
            stay.pace.time_of(count / job.checkpoints, here.init, here.compute) + save, save};
}

/// The piece that the seat is free for.
std::optional<std::size_t> Follower::first_in_queue(Seat &seat) {
    while (!seat.queue.empty() && !jobs_.contains(members_[plan_.pieces[seat.queue[0]].task])) {
        seat.queue.pop_front();
    }
    return seat.holder || seat.queue.empty() ? std::nullopt : std::optional(seat.queue[0]);
}

void Follower::sit(Vertex task, Job &job, double now) {
    const plan::UnitId seat = plan_.pieces[job.pieces.back()].unit;
    seats_[seat].queue.pop_front();
    seats_[seat].holder = task;
    job.stay = {seat, Pace(now, job.share)};
    job.under_way = true;
}

/// `share` is how far the task has got. The seat's next task may queue at the host during the save.
void Follower::leave(Job &job, double share, double now) {
    if (!job.stay) {
        return;
    }
    const Stay stay = *std::exchange(job.stay, std::nullopt);
    Seat &seat = seats_[stay.seat];
    seat.holder.reset();

    const plan::Cost &declared = job.declared[seat.unit];
    const double expected = declared.compute * (share - stay.pace.first_share());
    const double taken = now - stay.pace.arrived() - declared.init - declared.fini;
    if (replan_ && expected > 0) {
        const double surprise = taken / expected / slowness_[seat.unit];
        slowness_[seat.unit] *=
            std::pow(std::clamp(surprise, 1 / most_surprise, most_surprise), weight_of_a_stay);
        slowness_[seat.unit] = std::clamp(slowness_[seat.unit], 1e-6, 1e6);
    }
}

std::optional<Follower::Launch> Follower::next(double now) {
    for (Seat &seat : seats_) {
        const auto piece = first_in_queue(seat);
        if (!piece) {
            continue;
        }
        const Vertex task = members_[plan_.pieces[*piece].task];
        Job &job = jobs_.at(task);
        if (!job.under_way && job.pieces.back() == *piece &&
            graph_.state(task) != plan::Ready::State::blocked) {
            sit(task, job, now);
            return Launch{task, seat.unit};
        }
    }
    return std::nullopt;
}

std::optional<unsigned> Follower::stepped(Vertex task, Progress progress, double now) {
    Job &job = jobs_.at(task);
    if (!job.stay) {
        return std::nullopt;
    }
    job.share = static_cast<double>(progress.done) / static_cast<double>(progress.total);
    job.reached = static_cast<std::uint32_t>(static_cast<unsigned __int128>(progress.done) *
                                             job.checkpoints / progress.total);
    const unsigned unit = seats_[job.stay->seat].unit;
    job.stay->pace.step(now, job.share);
    if (const auto compute = job.stay->pace.compute()) {
        const double believed = cost(job, unit).compute;
        if (replan_ && std::abs(*compute - believed) > drift * believed) {
            job.measured[unit] = *compute;
            has_news_ = true;
        }
    }

    const plan::Piece &piece = plan_.pieces[job.pieces.back()];
    if (job.pieces.size() == 1 || job.reached < piece.first + piece.checkpoints) {
        return unit;
    }
    leave(job, job.share, now);
    job.pieces.pop_back();
    Seat &target = seats_[plan_.pieces[job.pieces.back()].unit];
    if (first_in_queue(target) != job.pieces.back()) {
        return std::nullopt;
    }
    sit(task, job, now);
    return target.unit;
}

void Follower::paused(Vertex task) {
    jobs_.at(task).under_way = false;
}

void Follower::forget(Vertex task, double now) {
    const plan::Ready::State state = graph_.state(task);
    const auto found = jobs_.find(task);
    if (found == jobs_.end()) {
        must_gather_ = must_gather_ || jobs_.size() > planned_left_;
        return;
    }
    Job &job = found->second;
    leave(job, state == plan::Ready::State::finished ? 1 : 0, now);
    planned_left_ -= job.in_plan ? 1 : 0;
    jobs_.erase(found);
    has_news_ = true;
    const bool has_room_for_more = jobs_.size() > planned_left_ && 2 * planned_left_ <= planned_;
    must_gather_ = must_gather_ || has_room_for_more || state == plan::Ready::State::taken;
}

bool Follower::is_busy() const {
    return std::ranges::any_of(seats_, [](const Seat &seat) { return seat.holder.has_value(); });
}

bool Follower::wants_review(double now) const {
    const auto is_late = [&](const Seat &seat) {
        if (!seat.holder) {
            return false;
        }
        const Job &job = jobs_.at(*seat.holder);
        if (!job.stay) {
            return false;
        }
        const double due = next_checkpoint(job, *job.stay).at;
        return now - due > std::max(least_lateness, drift * (due - job.stay->pace.last_seen()));
    };
    return !jobs_.empty() &&
           (must_gather_ ||
            (replan_ && planned_left_ != 0 && (has_news_ || std::ranges::any_of(seats_, is_late))));
}

} // namespace hetsched::detail
