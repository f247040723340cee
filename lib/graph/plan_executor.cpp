// SPDX-License-Identifier: MIT
// Executes the plan, and measures how the tasks progress.
#include "graph/plan_executor.hpp"

namespace hetsched::detail {
namespace {

/// The plan is stale once a task's rate, or the time of its checkpoint, is off by this fraction. A
/// checkpoint must also be `least_lateness` seconds late.
constexpr double drift = 0.2;
constexpr double least_lateness = 0.02;

/// A unit that keeps proving slow is taken to be slow for other tasks too. One piece changes its
/// slowdown by a factor of at most 4^0.3, since its time may include compiling a kernel.
constexpr double most_error_factor = 4;
constexpr double piece_weight = 0.3;

} // namespace

PlanExecutor::PlanExecutor(const plan::ReadyQueue &graph, std::span<const unsigned> slots,
                           bool replan)
    : graph_(graph), replan_(replan), slowdown_(slots.size(), 1) {
    for (unsigned unit = 0; unit < slots.size(); ++unit) {
        slots_.insert(slots_.end(), slots[unit], SlotQueue{unit});
    }
}

void PlanExecutor::add(Vertex task, std::vector<plan::Cost> costs, std::uint32_t checkpoints) {
    jobs_.emplace(task, Job{std::move(costs), std::vector<double>(slowdown_.size()), checkpoints});
    must_select_ = true;
}

plan::Cost PlanExecutor::cost(const Job &job, unsigned unit) const {
    plan::Cost cost = job.declared[unit];
    cost.compute = job.measured[unit] != 0 ? job.measured[unit] : cost.compute * slowdown_[unit];
    return cost;
}

/// The first checkpoint at which the task can be told to leave.
PlanExecutor::Checkpoint PlanExecutor::next_checkpoint(const Job &job,
                                                       const RunningPiece &running) const {
    const double count =
        std::clamp<double>(std::floor(running.rate.share_after_next_step() * job.checkpoints),
                           job.reached + 1, job.checkpoints);
    const plan::Cost here = cost(job, slots_[running.slot].unit);
    const double save = count == job.checkpoints ? here.fini : 0;
    return {static_cast<std::uint32_t>(count),
            running.rate.time_of(count / job.checkpoints, here.init, here.compute) + save, save};
}

/// The next piece for the slot, or nothing while the slot is held.
std::optional<std::size_t> PlanExecutor::first_in_queue(SlotQueue &slot) {
    while (!slot.queue.empty() && !jobs_.contains(vertices_[plan_.pieces[slot.queue[0]].task])) {
        slot.queue.pop_front();
    }
    return slot.holder || slot.queue.empty() ? std::nullopt : std::optional(slot.queue[0]);
}

void PlanExecutor::occupy_slot(Vertex task, Job &job, double now) {
    const plan::UnitId slot = plan_.pieces[job.pieces.back()].unit;
    slots_[slot].queue.pop_front();
    slots_[slot].holder = task;
    job.running = {slot, ProgressRate(now, job.share)};
    job.under_way = true;
}

/// `share` is how far the task has got. The slot is released before the task has saved its state,
/// so that the next task can queue at the host meanwhile.
void PlanExecutor::release_slot(Job &job, double share, double now) {
    if (!job.running) {
        return;
    }
    const RunningPiece running = *std::exchange(job.running, std::nullopt);
    SlotQueue &slot = slots_[running.slot];
    slot.holder.reset();

    const plan::Cost &declared = job.declared[slot.unit];
    const double expected = declared.compute * (share - running.rate.first_share());
    const double taken = now - running.rate.arrived() - declared.init - declared.fini;
    if (replan_ && expected > 0) {
        const double error_factor = taken / expected / slowdown_[slot.unit];
        slowdown_[slot.unit] *= std::pow(
            std::clamp(error_factor, 1 / most_error_factor, most_error_factor), piece_weight);
        slowdown_[slot.unit] = std::clamp(slowdown_[slot.unit], 1e-6, 1e6);
    }
}

std::optional<PlanExecutor::Launch> PlanExecutor::next(double now) {
    for (SlotQueue &slot : slots_) {
        const auto piece = first_in_queue(slot);
        if (!piece) {
            continue;
        }
        const Vertex task = vertices_[plan_.pieces[*piece].task];
        Job &job = jobs_.at(task);
        if (!job.under_way && job.pieces.back() == *piece &&
            graph_.state(task) != plan::ReadyQueue::State::blocked) {
            occupy_slot(task, job, now);
            return Launch{task, slot.unit};
        }
    }
    return std::nullopt;
}

std::optional<unsigned> PlanExecutor::stepped(Vertex task, Progress progress, double now) {
    Job &job = jobs_.at(task);
    if (!job.running) {
        return std::nullopt;
    }
    job.share = static_cast<double>(progress.done) / static_cast<double>(progress.total);
    job.reached = static_cast<std::uint32_t>(static_cast<unsigned __int128>(progress.done) *
                                             job.checkpoints / progress.total);
    const unsigned unit = slots_[job.running->slot].unit;
    job.running->rate.step(now, job.share);
    if (const auto compute = job.running->rate.compute()) {
        const double believed = cost(job, unit).compute;
        if (replan_ && std::abs(*compute - believed) > drift * believed) {
            job.measured[unit] = *compute;
            plan_is_stale_ = true;
        }
    }

    const plan::Piece &piece = plan_.pieces[job.pieces.back()];
    if (job.pieces.size() == 1 || job.reached < piece.first + piece.checkpoints) {
        return unit;
    }
    release_slot(job, job.share, now);
    job.pieces.pop_back();
    SlotQueue &target = slots_[plan_.pieces[job.pieces.back()].unit];
    if (first_in_queue(target) != job.pieces.back()) {
        return std::nullopt;
    }
    occupy_slot(task, job, now);
    return target.unit;
}

void PlanExecutor::paused(Vertex task) {
    jobs_.at(task).under_way = false;
}

void PlanExecutor::forget(Vertex task, double now) {
    advance_sources(task);
    const plan::ReadyQueue::State state = graph_.state(task);
    const auto found = jobs_.find(task);
    if (found == jobs_.end()) {
        must_select_ = must_select_ || jobs_.size() > planned_left_;
        return;
    }
    Job &job = found->second;
    release_slot(job, state == plan::ReadyQueue::State::finished ? 1 : 0, now);
    planned_left_ -= job.in_plan ? 1 : 0;
    jobs_.erase(found);
    plan_is_stale_ = true;
    const bool has_room_for_more = jobs_.size() > planned_left_ && 2 * planned_left_ <= planned_;
    must_select_ = must_select_ || has_room_for_more || state == plan::ReadyQueue::State::taken;
}

bool PlanExecutor::is_busy() const {
    return std::ranges::any_of(slots_,
                               [](const SlotQueue &slot) { return slot.holder.has_value(); });
}

bool PlanExecutor::needs_plan_update(double now) const {
    const auto is_late = [&](const SlotQueue &slot) {
        if (!slot.holder) {
            return false;
        }
        const Job &job = jobs_.at(*slot.holder);
        if (!job.running) {
            return false;
        }
        const double due = next_checkpoint(job, *job.running).at;
        return now - due > std::max(least_lateness, drift * (due - job.running->rate.last_seen()));
    };
    return !jobs_.empty() &&
           (must_select_ || (replan_ && planned_left_ != 0 &&
                             (plan_is_stale_ || std::ranges::any_of(slots_, is_late))));
}

} // namespace hetsched::detail
