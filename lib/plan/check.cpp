// SPDX-License-Identifier: MIT
#include "plan/check.hpp"

#include <fmt/core.h>

#include <cmath>

namespace hetsched::plan {
namespace {

constexpr std::size_t most_faults = 20;

bool later(double a, double b) {
    return a - b > 1e-11 * std::max(a, b);
}

class Checker {
  public:
    explicit Checker(const Workload &workload)
        : workload_(workload), tasks_(workload.tasks), last_on_unit_(workload.units) {}

    std::vector<std::string> run(const Schedule &schedule) && {
        for (const Piece &piece : schedule.pieces) {
            if (piece.task >= workload_.tasks || piece.unit >= workload_.units) {
                return {fmt::format("a piece names task {} and unit {}, and one does not exist",
                                    piece.task, piece.unit)};
            }
            check_length(piece);
            check_order(piece);
        }
        for (TaskId task = 0; task < workload_.tasks; ++task) {
            if (tasks_[task].done != checkpoints(task)) {
                fault(task, fmt::format("passes {} of its {} checkpoints", tasks_[task].done,
                                        checkpoints(task)));
            }
        }
        for (const Edge &edge : workload_.edges) {
            check_edge(edge);
        }
        return std::move(faults_);
    }

  private:
    struct Seen {
        const Piece *first = nullptr;
        const Piece *last = nullptr;
        std::uint64_t done = 0;
    };

    [[nodiscard]] std::uint32_t checkpoints(TaskId task) const {
        return workload_.checkpoints.empty() ? 1 : workload_.checkpoints[task];
    }

    void check_length(const Piece &piece) {
        const std::size_t at = piece.task * workload_.units + piece.unit;
        const double overhead =
            workload_.init.empty() ? 0 : workload_.init[at] + workload_.fini[at];
        const double length =
            overhead + workload_.compute[at] / checkpoints(piece.task) * piece.checkpoints;
        if (piece.checkpoints == 0) {
            fault(piece.task, "has a piece without a checkpoint");
        } else if (!std::isfinite(length)) {
            fault(piece.task, "cannot run on " + cite(workload_.unit_name(piece.unit)));
        } else if (!(piece.start >= 0) || !std::isfinite(piece.start + piece.finish) ||
                   later(piece.finish, piece.start + length) ||
                   later(piece.start + length, piece.finish)) {
            fault(piece.task, fmt::format("has a piece from {} to {} that takes {}", piece.start,
                                          piece.finish, length));
        }
    }

    void check_order(const Piece &piece) {
        const Piece *&previous = last_on_unit_[piece.unit];
        if (previous != nullptr && later(previous->finish, piece.start)) {
            fault(piece.task, fmt::format("starts on {} before {} has left it",
                                          cite(workload_.unit_name(piece.unit)),
                                          cite(workload_.task_name(previous->task))));
        }
        previous = &piece;

        Seen &task = tasks_[piece.task];
        if (task.last != nullptr && later(task.last->finish, piece.start)) {
            fault(piece.task, "starts a piece before its previous one has ended");
        }
        if (piece.first != task.done) {
            fault(piece.task,
                  fmt::format("resumes at checkpoint {}, not {}", piece.first, task.done));
        }
        task = {task.first != nullptr ? task.first : &piece, &piece, task.done + piece.checkpoints};
    }

    void check_edge(const Edge &edge) {
        const Piece *from = tasks_[edge.from].last;
        const Piece *to = tasks_[edge.to].first;
        if (from != nullptr && to != nullptr &&
            (to <= from ||
             later(from->finish + (from->unit == to->unit ? 0 : edge.transfer), to->start))) {
            fault(edge.to,
                  "starts before it has the result of " + cite(workload_.task_name(edge.from)));
        }
    }

    void fault(TaskId task, const std::string &what) {
        if (faults_.size() < most_faults) {
            faults_.push_back("task " + cite(workload_.task_name(task)) + ' ' + what);
        }
    }

    const Workload &workload_;
    std::vector<Seen> tasks_;
    std::vector<const Piece *> last_on_unit_;
    std::vector<std::string> faults_;
};

} // namespace

std::vector<std::string> check(const Workload &workload, const Schedule &schedule) {
    return Checker(workload).run(schedule);
}

} // namespace hetsched::plan
