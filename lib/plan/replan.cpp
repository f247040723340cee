// SPDX-License-Identifier: MIT
#include "plan/replan.hpp"

#include "plan/placer.hpp"

namespace hetsched::plan {
namespace {

/// Gives pieces their times, each as early as the ones before it allow.
class Retimer {
  public:
    Retimer(const Workload &workload, const Progress &progress)
        : workload_(workload), progress_(progress), dag_(workload), state_(workload, progress),
          reached_(workload.tasks) {
        for (TaskId task = 0; task < progress.tasks.size(); ++task) {
            const bool finished = progress.tasks[task].state == TaskProgress::finished;
            reached_[task] = finished ? workload.checkpoints_of(task) : progress.tasks[task].done;
        }
    }

    Schedule retime(const Schedule &plan) && {
        continue_running_tasks(plan);
        for (const Piece &piece : plan.pieces) {
            run(piece.task, piece.unit, piece.first + piece.checkpoints);
        }
        for (const TaskId task : dag_.order()) {
            if (reached_[task] < workload_.checkpoints_of(task)) {
                run(task, soonest_unit(task), workload_.checkpoints_of(task));
            }
        }
        return {std::move(pieces_)};
    }

  private:
    void continue_running_tasks(const Schedule &plan) {
        std::vector<std::optional<std::uint32_t>> leave_at(workload_.units);
        for (const Piece &piece : plan.pieces) {
            if (piece.task >= workload_.tasks || piece.unit >= workload_.units) {
                throw InputError("the plan is not for this workload's tasks and units");
            }
            // Of two pieces on one unit, the first holds until the task is past its cut.
            const TaskProgress task = progress_of(progress_, piece.task);
            std::optional<std::uint32_t> &cut = leave_at[piece.unit];
            if (task.state == TaskProgress::running && task.unit == piece.unit &&
                (!cut || *cut < task.done)) {
                cut = piece.first + piece.checkpoints;
            }
        }
        for (Piece running : state_.running_pieces) {
            const std::uint32_t all = workload_.checkpoints_of(running.task);
            reached_[running.task] =
                std::clamp(leave_at[running.unit].value_or(all), running.first, all);
            running.checkpoints = reached_[running.task] - running.first;
            running.finish += workload_.work(running.task, running.unit, running.checkpoints);
            add(running);
        }
    }

    [[nodiscard]] Piece next_piece(TaskId task, UnitId unit, std::uint32_t end) const {
        double start = state_.free[unit];
        if (reached_[task] != 0 || has_begun(progress_of(progress_, task))) {
            start = std::max(start, state_.ends[task].finish);
        }
        if (!has_begun(progress_of(progress_, task))) {
            start = std::max(start, Arrival::on(unit, dag_.before(task), state_.ends.data()));
        }
        const std::uint32_t count = end - reached_[task];
        return {task,  unit,  reached_[task],
                count, start, start + workload_.time(task, unit, count)};
    }

    [[nodiscard]] UnitId soonest_unit(TaskId task) const {
        const std::uint32_t all = workload_.checkpoints_of(task);
        UnitId best = 0;
        for (UnitId unit = 1; unit < workload_.units; ++unit) {
            if (next_piece(task, unit, all).finish < next_piece(task, best, all).finish) {
                best = unit;
            }
        }
        return best;
    }

    void run(TaskId task, UnitId unit, std::uint32_t end) {
        end = std::min(end, workload_.checkpoints_of(task));
        if (end > reached_[task]) {
            add(next_piece(task, unit, end));
            reached_[task] = end;
        }
    }

    void add(const Piece &piece) {
        pieces_.push_back(piece);
        state_.free[piece.unit] = piece.finish;
        state_.ends[piece.task] = {piece.finish, piece.unit};
    }

    const Workload &workload_;
    const Progress &progress_;
    Dag dag_;
    InitialState state_;
    std::vector<std::uint32_t> reached_; ///< for each task, the checkpoints that have their times
    std::vector<Piece> pieces_;
};

} // namespace

Schedule retime(const Workload &workload, const Progress &progress, const Schedule &plan) {
    return Retimer(workload, progress).retime(plan);
}

Replanned replan(const Workload &workload, const Progress &progress, const Schedule &plan,
                 const Replanning &how) {
    Schedule kept = retime(workload, progress, plan);
    Schedule fresh = how.migrate ? migheft(workload, progress) : heft(workload, progress);
    const double to_beat = (kept.makespan() - progress.now) * (1 - how.gain) * (1 - rounding);
    if (!kept.pieces.empty() && fresh.makespan() - progress.now < to_beat) {
        return {std::move(fresh), true};
    }
    return {std::move(kept), false};
}

} // namespace hetsched::plan
