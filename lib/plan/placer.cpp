// SPDX-License-Identifier: MIT
#include "plan/placer.hpp"

#include <cmath>

namespace hetsched::plan {
namespace {

// These bound the work for one task in a crowded plan: the gaps that are looked at on each unit,
// and the largest of all those, which are then tried in pairs.
constexpr std::size_t gaps_per_unit = 16;
constexpr std::size_t paired_gaps = 32;

} // namespace

InitialState::InitialState(const Workload &workload, const Progress &progress)
    : free(workload.units, progress.now), ends(workload.tasks) {
    if ((!progress.tasks.empty() && progress.tasks.size() != workload.tasks) ||
        (!progress.busy_until.empty() && progress.busy_until.size() != workload.units)) {
        throw InputError("the progress is not for this workload's tasks and units");
    }
    for (UnitId unit = 0; unit < progress.busy_until.size(); ++unit) {
        free[unit] = std::max(free[unit], progress.busy_until[unit]);
    }
    std::vector<bool> held(workload.units);
    for (TaskId task = 0; task < progress.tasks.size(); ++task) {
        const auto [state, unit, done, at] = progress.tasks[task];
        const bool running = state == TaskProgress::running;
        if ((running && (unit >= workload.units || held[unit] || !workload.runs(task, unit) ||
                         done > workload.checkpoints_of(task))) ||
            (state == TaskProgress::waiting && done >= workload.checkpoints_of(task))) {
            throw InputError("the progress of task " + cite(workload.task_name(task)) +
                             " does not fit its checkpoints, or its unit is not free to run it");
        }
        ends[task] = {at, unit};
        if (running) {
            held[unit] = true;
            free[unit] = std::max(free[unit], at) + workload.cost(task, unit).fini;
            ends[task].finish = free[unit];
            running_pieces.push_back({task, unit, done, 0, progress.now, free[unit]});
        }
    }
}

Placer::Placer(const Workload &workload, const Dag &dag, const Progress &progress)
    : workload_(workload), dag_(dag), progress_(progress), extendable_(workload.units) {
    InitialState initial(workload, progress);
    timelines_ = std::vector<Timeline>(initial.free.begin(), initial.free.end());
    ends_ = std::move(initial.ends);
    pieces_ = std::move(initial.running_pieces);
    for (; running_count_ < pieces_.size(); ++running_count_) {
        extendable_[pieces_[running_count_].unit] = running_count_;
    }
    pieces_.reserve(workload.tasks);
}

std::uint32_t Placer::left(TaskId task) const {
    return workload_.checkpoints_of(task) - progress_of(progress_, task).done;
}

Arrival Placer::arrival(TaskId task) const {
    if (has_begun(progress_of(progress_, task))) {
        return Arrival(std::max(progress_.now, ends_[task].finish));
    }
    return {progress_.now, dag_.before(task), ends_.data()};
}

double Placer::length(TaskId task, const UsableGap &gap, std::uint32_t count) const {
    return gap.continues ? workload_.work(task, gap.unit, count)
                         : workload_.time(task, gap.unit, count);
}

/// The most checkpoints, short of all, that end by `until` in the gap.
std::uint32_t Placer::fitting(TaskId task, const UsableGap &gap, double until) const {
    const double room = until - gap.open - length(task, gap, 0);
    if (room < 0) {
        return 0;
    }
    const double each = workload_.work(task, gap.unit, 1);
    const double most = left(task) - 1;
    auto count = static_cast<std::uint32_t>(each > 0 ? std::min(room / each + 1e-6, most) : most);
    while (count > 0 && gap.open + length(task, gap, count) > until) {
        count -= 1 + count / 1024;
    }
    return count;
}

std::optional<Placer::UsableGap> Placer::continuation(TaskId task) const {
    const TaskProgress now = progress_of(progress_, task);
    if (now.state != TaskProgress::running || !extendable_[now.unit]) {
        return std::nullopt;
    }
    const auto [open, close] = timelines_[now.unit].find(ends_[task].finish, 0);
    return UsableGap{now.unit, true, open, close};
}

Placer::Choice Placer::whole(TaskId task, const Arrival &inputs, const double *penalty) const {
    const std::uint32_t count = left(task);
    Choice best;
    double lowest = never;
    for (UnitId unit = 0; unit < workload_.units; ++unit) {
        const double time = workload_.time(task, unit, count);
        const double extra = penalty != nullptr ? penalty[unit] : 0;
        if (!(inputs.on(unit) + time + extra < lowest)) {
            continue;
        }
        const auto [open, close] = timelines_[unit].find(inputs.on(unit), time);
        if (open + time + extra < lowest) {
            lowest = open + time + extra;
            best.finish = open + time;
            best.last = {unit, false, open, close};
        }
    }
    if (lowest == never) {
        throw InputError("task " + cite(workload_.task_name(task)) +
                         " can finish nowhere; give it a smaller time on some unit");
    }
    return best;
}

void Placer::place(TaskId task, const double *penalty) {
    commit(task, whole(task, arrival(task), penalty));
}

void Placer::place_on(TaskId task, UnitId unit) {
    const double time = workload_.time(task, unit, left(task));
    const auto [open, close] = timelines_[unit].find(arrival(task).on(unit), time);
    commit(task, {open + time, {unit, false, open, close}});
}

void Placer::keep(TaskId task) {
    if (const auto gap = continuation(task)) {
        commit(task, {.last = *gap});
    }
}

void Placer::collect_gaps(TaskId task, const Arrival &inputs, double deadline) {
    gaps_.clear();
    const auto add = [&](UsableGap gap) {
        gap.capacity = fitting(task, gap, std::min(gap.close, deadline));
        if (gap.capacity > 0) {
            gaps_.push_back(gap);
        }
    };
    if (const auto gap = continuation(task)) {
        add(*gap);
    }
    for (UnitId unit = 0; unit < workload_.units; ++unit) {
        const double least = workload_.time(task, unit, 1);
        double from = inputs.on(unit);
        for (std::size_t i = 0; i < gaps_per_unit && from + least < deadline; ++i) {
            const auto [open, close] = timelines_[unit].find(from, least);
            add({unit, false, open, close});
            from = close;
        }
    }
    std::ranges::stable_sort(gaps_, std::greater(), &UsableGap::capacity);
    gaps_.resize(std::min(gaps_.size(), paired_gaps));
}

/// Tries two ways to split the task: fill the first gap, or leave it just as the last gap opens.
void Placer::try_cuts(TaskId task, const UsableGap &first, const UsableGap &last,
                      Choice &best) const {
    const std::uint32_t in_time = std::clamp(fitting(task, first, last.open), 1U, first.capacity);
    for (const std::uint32_t cut : {first.capacity, in_time}) {
        UsableGap rest = last;
        rest.open = std::max(last.open, first.open + length(task, first, cut));
        const double finish = rest.open + length(task, rest, left(task) - cut);
        if (finish <= rest.close && finish < best.finish * (1 - rounding)) {
            best = {finish, rest, first, cut};
        }
    }
}

void Placer::place_or_split(TaskId task) {
    const std::uint32_t count = left(task);
    if (count == 0) {
        return;
    }
    const Arrival inputs = arrival(task);
    Choice best = whole(task, inputs, nullptr);
    if (const auto gap = continuation(task)) {
        const double finish = gap->open + length(task, *gap, count);
        if (finish <= gap->close && finish <= best.finish) {
            best = {finish, *gap};
        }
    }
    if (count > 1) {
        collect_gaps(task, inputs, best.finish);
        for (const UsableGap &first : gaps_) {
            for (const UsableGap &last : gaps_) {
                if (std::uint64_t{first.capacity} + last.capacity < count) {
                    break;
                }
                if (!last.continues && (first.unit != last.unit || first.close <= last.open)) {
                    try_cuts(task, first, last, best);
                }
            }
        }
    }
    commit(task, best);
}

void Placer::commit(TaskId task, const Choice &choice) {
    const std::uint32_t done = progress_of(progress_, task).done;
    if (choice.cut != 0) {
        occupy(task, choice.first, done, choice.cut);
    }
    occupy(task, choice.last, done + choice.cut, left(task) - choice.cut);
}

void Placer::occupy(TaskId task, const UsableGap &gap, std::uint32_t first, std::uint32_t count) {
    const double finish = gap.open + length(task, gap, count);
    timelines_[gap.unit].reserve(gap.open, finish);
    ends_[task] = {finish, gap.unit};
    std::optional<std::size_t> &running = extendable_[gap.unit];
    if (running && gap.continues) {
        pieces_[*running].checkpoints = count;
        pieces_[*running].finish = finish;
        running.reset();
        return;
    }
    if (running && gap.open <= pieces_[*running].finish) {
        running.reset();
    }
    pieces_.push_back({task, gap.unit, first, count, gap.open, finish});
}

Schedule Placer::finish() && {
    sort_by_time(std::span(pieces_).subspan(running_count_));
    return {std::move(pieces_)};
}

} // namespace hetsched::plan
