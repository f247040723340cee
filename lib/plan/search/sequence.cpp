// SPDX-License-Identifier: MIT
#include "plan/search/sequence.hpp"

#include "plan/bound.hpp"

#include <cmath>
#include <utility>

namespace hetsched::plan::search {

Sequence sequence_of(const Workload &workload, const Schedule &schedule) {
    Sequence sequence;
    for (const Piece &piece : schedule.pieces) {
        if (piece.first + piece.checkpoints == workload.checkpoints_of(piece.task)) {
            sequence.push_back({piece.task, piece.unit});
        } else if (piece.first == 0) {
            sequence.push_back({piece.task, piece.unit, true, piece.checkpoints});
        }
    }
    return sequence;
}

Decoder::Decoder(const Workload &workload, const Dag &dag)
    : workload_(workload), dag_(dag), divisible_(workload.divisible()),
      tails_(least_tails(dag, least_times(workload))), free_(workload.units),
      open_head_starts_(workload.units), head_starts_(workload.tasks), ends_(workload.tasks) {
    times_.reserve(workload.compute.size());
    for (TaskId task = 0; task < workload.tasks; ++task) {
        for (UnitId unit = 0; unit < workload.units; ++unit) {
            times_.push_back(workload.time(task, unit));
        }
    }
}

/// Among equals, the unit that is left idle for the shortest time.
UnitId Decoder::soonest_unit(TaskId task, double &ready) const {
    const Arrival inputs(0, dag_.before(task), ends_.data());
    const double *times = &times_[task * free_.size()];
    UnitId best = 0;
    double soonest = never;
    double last_free = 0;
    for (UnitId unit = 0; unit < free_.size(); ++unit) {
        const double finish = std::max(free_[unit], inputs.on(unit)) + times[unit];
        const bool better = finish < soonest || (finish == soonest && free_[unit] > last_free);
        best = better ? unit : best;
        last_free = better ? free_[unit] : last_free;
        soonest = std::min(soonest, finish);
    }
    ready = inputs.on(best);
    return best;
}

void Decoder::commit_head_start(TaskId task, std::uint32_t count) {
    HeadStart &head = head_starts_[task];
    head.done = count;
    head.finish = free_[head.unit] = head.start + workload_.time(task, head.unit, count);
    if (pieces_ != nullptr) {
        pieces_->push_back({task, head.unit, 0, count, head.start, head.finish});
    }
}

void Decoder::end_head_start(UnitId unit, double until) {
    const TaskId task = std::exchange(open_head_starts_[unit], no_task);
    const Cost cost = workload_.cost(task, unit);
    const double room = until - head_starts_[task].start - cost.init - cost.fini;
    if (room > 0) {
        const double all = workload_.checkpoints_of(task);
        const double count = room < cost.compute ? room * all / cost.compute + 1e-9 : all;
        if (count >= 1) {
            commit_head_start(task, static_cast<std::uint32_t>(std::min(count, all - 1)));
        }
    }
}

void Decoder::begin_head_start(const Step &step) {
    const double ready = Arrival::on(step.unit, dag_.before(step.task), ends_.data());
    if (open_head_starts_[step.unit] != no_task) {
        end_head_start(step.unit, ready);
    }
    head_starts_[step.task] = {step.unit, 0, std::max(ready, free_[step.unit]), 0};
    if (step.cut != 0) {
        commit_head_start(step.task, step.cut);
    } else {
        open_head_starts_[step.unit] = step.task;
    }
}

template <bool divisible> double Decoder::decode(const Sequence &sequence, double limit) {
    std::ranges::fill(free_, 0);
    for (const Step &step : sequence) {
        if (divisible && step.head_start) {
            begin_head_start(step);
            continue;
        }
        const TaskId task = step.task;
        UnitId unit = step.unit;
        double ready = 0;
        if (unit == any_unit) {
            unit = soonest_unit(task, ready);
        } else {
            ready = Arrival::on(unit, dag_.before(task), ends_.data());
        }
        double time = times_[task * free_.size() + unit];
        std::uint32_t done = 0;
        if constexpr (divisible) {
            HeadStart &head = head_starts_[task];
            if (open_head_starts_[unit] != no_task) {
                end_head_start(unit, std::max(ready, head.finish));
            }
            if (head.unit != any_unit) {
                if (open_head_starts_[head.unit] == task) {
                    end_head_start(head.unit, std::max(ready, free_[unit]));
                }
                done = head.done;
                ready = std::max(ready, head.finish);
                time = workload_.time(task, unit, workload_.checkpoints_of(task) - done);
                head = {};
            }
        }
        const double start = std::max(ready, free_[unit]);
        free_[unit] = start + time;
        ends_[task] = {start + time, unit};
        if (start + time + tails_[task] > limit) {
            return never;
        }
        if (pieces_ != nullptr) {
            const std::uint32_t count = workload_.checkpoints_of(task) - done;
            pieces_->push_back({task, unit, done, count, start, start + time});
        }
    }
    return std::ranges::max(free_);
}

double Decoder::run(const Sequence &sequence, double limit) {
    if (!divisible_) {
        return decode<false>(sequence, limit);
    }
    std::ranges::fill(open_head_starts_, no_task);
    const double makespan = decode<true>(sequence, limit);
    if (makespan == never) {
        std::ranges::fill(head_starts_, HeadStart{});
    }
    return makespan;
}

Schedule Decoder::schedule(const Sequence &sequence) {
    Schedule schedule;
    pieces_ = &schedule.pieces;
    run(sequence);
    pieces_ = nullptr;
    sort_by_time(schedule.pieces);
    return schedule;
}

double Decoder::spread() const {
    double sum = 0;
    for (const double end : free_) {
        sum += end * end;
    }
    return std::sqrt(sum / static_cast<double>(free_.size()));
}

} // namespace hetsched::plan::search
