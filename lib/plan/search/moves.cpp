// SPDX-License-Identifier: MIT
#include "plan/search/moves.hpp"

#include <cmath>
#include <utility>

namespace hetsched::plan::search {
namespace {

/// How far apart two steps may be that a move treats as near each other.
constexpr std::size_t reach = 48;

auto position(Sequence &sequence, std::size_t at) {
    return sequence.begin() + static_cast<std::ptrdiff_t>(at);
}

void relocate(Sequence &sequence, std::size_t from, std::size_t to) {
    const Step step = sequence[from];
    if (from < to) {
        std::copy(position(sequence, from + 1), position(sequence, to + 1),
                  position(sequence, from));
    } else {
        std::copy_backward(position(sequence, to), position(sequence, from),
                           position(sequence, from + 1));
    }
    sequence[to] = step;
}

} // namespace

Mover::Mover(const Workload &workload, const Dag &dag, Random &random)
    : workload_(workload), dag_(dag), random_(random), divisible_(workload.divisible()),
      transfers_(
          std::ranges::any_of(workload.edges, [](const Edge &edge) { return edge.transfer > 0; })),
      marks_(workload.tasks) {}

void Mover::mark_neighbours(TaskId task) {
    marks_[task] = mark_;
    for (const auto links : {dag_.before(task), dag_.after(task)}) {
        for (const Dag::Link &link : links) {
            marks_[link.task] = mark_;
        }
    }
}

Mover::Window Mover::window(const Sequence &sequence, std::size_t at) {
    ++mark_;
    mark_neighbours(sequence[at].task);
    Window window{at, at};
    while (window.first > 0 && marks_[sequence[window.first - 1].task] != mark_) {
        --window.first;
    }
    while (window.last + 1 < sequence.size() && marks_[sequence[window.last + 1].task] != mark_) {
        ++window.last;
    }
    return window;
}

/// Another random unit that can run the task, or the step's own if a few tries find none.
UnitId Mover::other_unit(const Step &step) {
    for (int tries = 0; tries < 8; ++tries) {
        const UnitId unit = random_.below(workload_.units);
        if (unit != step.unit && workload_.runs(step.task, unit)) {
            return unit;
        }
    }
    return step.unit;
}

/// Moves a step within its window.
bool Mover::shift(Sequence &sequence, std::size_t at) {
    const auto [first, last] = window(sequence, at);
    const std::size_t to = first + random_.below(last - first + 1);
    relocate(sequence, at, to);
    return to != at;
}

/// Moves a step beyond its window, taking along the dependencies that it would otherwise pass.
bool Mover::drag(Sequence &sequence, std::size_t at) {
    const bool later = random_.one_in(2);
    const std::size_t room = std::min(later ? sequence.size() - 1 - at : at, reach);
    if (room == 0) {
        return false;
    }
    const std::size_t distance = 1 + random_.below(room);
    const auto index = [&](std::size_t i) { return later ? at + i : at - i; };
    ++mark_;
    dragged_.clear();
    std::size_t passed = 0;
    for (std::size_t i = 0; i <= distance; ++i) {
        const Step step = sequence[index(i)];
        if (i == 0 || marks_[step.task] == mark_) {
            mark_neighbours(step.task);
            dragged_.push_back(step);
        } else {
            sequence[index(passed++)] = step;
        }
    }
    for (std::size_t i = 0; i < dragged_.size(); ++i) {
        sequence[index(passed + i)] = dragged_[i];
    }
    return passed != 0;
}

bool Mover::reassign(Sequence &sequence, std::size_t at) {
    const UnitId old = sequence[at].unit;
    const UnitId unit = sequence[at].unit = other_unit(sequence[at]);
    return (random_.one_in(2) && shift(sequence, at)) || unit != old;
}

/// Two steps trade units, and places too where their windows allow.
bool Mover::exchange(Sequence &sequence, std::size_t at) {
    const std::size_t from = at - std::min(at, reach);
    const std::size_t other = from + random_.below(std::min(sequence.size(), at + reach) - from);
    Step &a = sequence[std::min(at, other)];
    Step &b = sequence[std::max(at, other)];
    const auto runs = [&](const Step &step, UnitId unit) {
        return unit == any_unit ? !step.head_start : workload_.runs(step.task, unit);
    };
    if (!runs(a, b.unit) || !runs(b, a.unit)) {
        return false;
    }
    std::swap(a.unit, b.unit);
    if (window(sequence, std::min(at, other)).last >= std::max(at, other) &&
        window(sequence, std::max(at, other)).first <= std::min(at, other)) {
        std::swap(a, b);
        return at != other;
    }
    return a.unit != b.unit;
}

/// Two units trade all that they do from here on, or for a stretch.
bool Mover::exchange_tails(Sequence &sequence, std::size_t at) {
    const UnitId a = sequence[at].unit;
    const UnitId b = other_unit(sequence[at]);
    const std::size_t end =
        random_.one_in(2) ? sequence.size() : at + 1 + random_.below(sequence.size() - at);
    for (std::size_t i = at; i < end; ++i) {
        Step &step = sequence[i];
        const UnitId unit = step.unit == a ? b : a;
        if ((step.unit == a || step.unit == b) && workload_.runs(step.task, unit)) {
            step.unit = unit;
        }
    }
    return a != b;
}

/// A step changes unit together with its ancestors or descendants there, to spare the transfers.
bool Mover::move_cluster(Sequence &sequence, std::size_t at) {
    const UnitId from = sequence[at].unit;
    const UnitId to = other_unit(sequence[at]);
    const bool later = random_.one_in(2);
    std::uint32_t left = 2 + random_.below(random_.one_in(2) ? 3 : reach);
    marks_[sequence[at].task] = ++mark_;
    for (std::size_t i = at; i < sequence.size() && left > 0; later ? ++i : --i) {
        Step &step = sequence[i];
        if (marks_[step.task] == mark_ && step.unit == from && workload_.runs(step.task, to)) {
            step.unit = to;
            mark_neighbours(step.task);
            --left;
        }
    }
    return from != to;
}

/// Gives a main step a head start, in place of any that it had.
bool Mover::split(Sequence &sequence, std::size_t at) {
    const TaskId task = sequence[at].task;
    const std::uint32_t all = workload_.checkpoints_of(task);
    if (all == 1) {
        return false;
    }
    at -= std::erase_if(sequence,
                        [&](const Step &step) { return step.head_start && step.task == task; });
    Step head{task, other_unit(sequence[at]), true, 0};
    if (random_.one_in(3)) {
        head.cut = 1 + random_.below(all - 1);
    }
    const auto [first, last] = window(sequence, at);
    if (random_.one_in(3)) { // the present step becomes the head start
        const Step main{task, std::exchange(head.unit, sequence[at].unit)};
        sequence[at] = head;
        sequence.insert(position(sequence, at + 1 + random_.below(last - at + 1)), main);
    } else {
        head.unit = random_.one_in(8) ? sequence[at].unit : head.unit;
        sequence.insert(position(sequence, first + random_.below(at - first + 1)), head);
    }
    return true;
}

/// Removes a head start, or changes its length.
bool Mover::recut(Sequence &sequence, std::size_t at) {
    Step &head = sequence[at];
    const std::uint32_t most = workload_.checkpoints_of(head.task) - 1;
    const std::uint32_t draw = random_.below(8);
    if (draw < 2) {
        sequence.erase(position(sequence, at));
    } else if (head.cut == 0) {
        head.cut = 1 + random_.below(most);
    } else if (draw == 2) {
        head.cut = 0;
    } else {
        const double by = 1 + random_.below((most >> (1 + random_.below(6))) + 1);
        const double cut = head.cut + (random_.one_in(2) ? by : -by);
        head.cut = static_cast<std::uint32_t>(std::clamp<double>(cut, 1, most));
    }
    return true;
}

bool Mover::change(Sequence &sequence, Placement placement) {
    const std::size_t at = random_.below(sequence.size());
    if (divisible_ && random_.below(100) < (sequence[at].head_start ? 45 : 22)) {
        return sequence[at].head_start ? recut(sequence, at) : split(sequence, at);
    }
    const std::uint32_t draw = random_.below(100); // per cent
    if (placement == Placement::fixed) {
        if (draw < 30) {
            return draw < 15 ? shift(sequence, at) : drag(sequence, at);
        }
        if (draw < 80) {
            return draw < 55 ? reassign(sequence, at) : exchange(sequence, at);
        }
        if (draw < 95) {
            return transfers_ ? move_cluster(sequence, at) : exchange(sequence, at);
        }
        return exchange_tails(sequence, at);
    }
    if (placement == Placement::mixed && draw < 30) {
        if (sequence[at].unit != any_unit && draw < 24) {
            sequence[at].unit = any_unit;
            return true;
        }
        return reassign(sequence, at);
    }
    const std::uint32_t how = random_.below(3);
    return how == 0 ? shift(sequence, at) : how == 1 ? drag(sequence, at) : exchange(sequence, at);
}

} // namespace hetsched::plan::search
