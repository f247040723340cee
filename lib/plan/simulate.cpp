// SPDX-License-Identifier: MIT
#include "plan/simulate.hpp"

#include "plan/random.hpp"
#include "plan/replan.hpp"

#include <cmath>

namespace hetsched::plan {
namespace {

/// An event-driven simulation that plans again at each event.
class Simulation {
  public:
    Simulation(const Workload &estimates, const Workload &actual, double drift)
        : believed_(estimates), actual_(actual), drift_(drift), running_(actual.tasks) {
        real_.tasks.resize(actual.tasks);
        real_.busy_until.resize(actual.units);
        seen_ = real_;
    }

    Schedule run(const Replanning &how) && {
        Schedule plan = how.migrate ? migheft(believed_, seen_) : heft(believed_, seen_);
        for (;;) {
            const Schedule future = retime(actual_, real_, plan);
            if (future.pieces.empty()) {
                sort_by_time(trace_);
                return {std::move(trace_)};
            }
            double event = never;
            for (const Piece &piece : future.pieces) {
                event = std::min({event, piece.finish, drift_noticed(piece)});
            }
            for (const Piece &piece : future.pieces) {
                if (piece.start < event || piece.finish <= event || drift_noticed(piece) <= event) {
                    advance(piece, event);
                }
            }
            real_.now = seen_.now = event;
            plan = replan(believed_, seen_, plan, how).schedule;
        }
    }

  private:
    /// `piece`, joined to the part of it that has run already.
    [[nodiscard]] Piece whole_piece(const Piece &piece) const {
        const std::optional<Piece> &begun = running_[piece.task];
        Piece whole = begun && piece.start <= real_.now ? *begun : piece;
        whole.checkpoints = piece.first + piece.checkpoints - whole.first;
        whole.finish = piece.finish;
        return whole;
    }

    static double checkpoint_time(const Workload &times, const Piece &whole, std::uint32_t count) {
        return whole.start + times.cost(whole.task, whole.unit).init +
               times.work(whole.task, whole.unit, count);
    }

    [[nodiscard]] double drift_noticed(const Piece &piece) const {
        const Piece whole = whole_piece(piece);
        const double expected = believed_.cost(whole.task, whole.unit).compute;
        const double error = std::abs(actual_.cost(whole.task, whole.unit).compute - expected);
        if (error == 0) {
            return never;
        }
        const double count =
            std::floor(drift_ * expected / error * actual_.checkpoints_of(whole.task)) + 1;
        return count < whole.checkpoints
                   ? checkpoint_time(actual_, whole, static_cast<std::uint32_t>(count))
                   : never;
    }

    void advance(const Piece &piece, double now) {
        const Piece whole = whole_piece(piece);
        const auto [task, unit, first, count, start, finish] = whole;
        if (checkpoint_time(actual_, whole, 1) <= now) {
            const std::size_t at = task * actual_.units + unit;
            believed_.compute[at] = actual_.compute[at];
        }
        // A piece that has reached its fini ends, whatever the next plan says.
        if (finish <= now || piece.checkpoints == 0 ||
            checkpoint_time(actual_, whole, count) <= now) {
            const bool last = first + count == actual_.checkpoints_of(task);
            const auto state = last ? TaskProgress::finished : TaskProgress::waiting;
            const double expected = finish <= now
                                        ? finish
                                        : std::max(now, checkpoint_time(believed_, whole, count) +
                                                            believed_.cost(task, unit).fini);
            real_.tasks[task] = {state, unit, first + count, finish};
            seen_.tasks[task] = {state, unit, first + count, expected};
            real_.busy_until[unit] = finish;
            seen_.busy_until[unit] = expected;
            running_[task].reset();
            trace_.push_back(whole);
            return;
        }
        // The checkpoint under way is passed whatever the next plan says.
        const double each = actual_.work(task, unit, 1);
        const double under_way =
            each > 0 ? std::ceil((now - checkpoint_time(actual_, whole, 0)) / each) : 1;
        const auto done = static_cast<std::uint32_t>(std::clamp<double>(under_way, 1, count));
        real_.tasks[task] = {TaskProgress::running, unit, first + done,
                             checkpoint_time(actual_, whole, done)};
        seen_.tasks[task] = {TaskProgress::running, unit, first + done,
                             checkpoint_time(believed_, whole, done)};
        seen_.busy_until[unit] = 0;
        running_[task] = whole;
    }

    Workload believed_;
    const Workload &actual_;
    double drift_;
    Progress real_;
    Progress seen_; ///< with estimates for the times that are still to come
    std::vector<std::optional<Piece>> running_;
    std::vector<Piece> trace_;
};

} // namespace

Workload with_errors(Workload workload, double error, std::uint64_t seed) {
    Random random(seed);
    for (std::size_t at = 0; at < workload.compute.size(); ++at) {
        const double factor = random.between(1 - error, 1 + error);
        workload.compute[at] *= factor;
        if (!workload.init.empty()) {
            workload.init[at] *= factor;
            workload.fini[at] *= factor;
        }
    }
    return workload;
}

Schedule simulate(const Workload &estimates, const Workload &actual, Policy policy, double drift) {
    if (policy == Policy::heft) {
        return retime(actual, {}, heft(estimates, {}));
    }
    return Simulation(estimates, actual, drift).run({.migrate = policy == Policy::migheft});
}

} // namespace hetsched::plan
