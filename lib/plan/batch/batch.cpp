// SPDX-License-Identifier: MIT
#include "plan/batch/planner.hpp"
#include "plan/batch/scan.hpp"

#include <stdexcept>

namespace hetsched::plan::batch {
namespace {

constexpr std::size_t steps_between_reports = 64;

void refuse(std::size_t task, const char *problem) {
    throw std::invalid_argument("task " + std::to_string(task) + problem);
}

} // namespace

void validate(const Matrix &matrix) {
    if (matrix.tasks > most_tasks || matrix.machines > most_machines) {
        throw std::invalid_argument("the matrix is too large; the limits are " +
                                    std::to_string(most_tasks) + " tasks and " +
                                    std::to_string(most_machines) + " machines");
    }
    if (matrix.times.size() != matrix.tasks * matrix.machines) {
        throw std::invalid_argument("the matrix does not have one time for each task and machine");
    }
    // A step raises the highest load by no more than its task's least time.
    double bound = 0;
    for (std::size_t task = 0; task < matrix.tasks; ++task) {
        const double least = least_time({matrix.row(task), matrix.machines});
        if (least < 0) {
            refuse(task, " has a time that is negative or not a number");
        }
        if (least == cannot_run) {
            refuse(task, " can run on no machine; give it a time on one");
        }
        bound += least;
    }
    if (bound > std::numeric_limits<double>::max() / 2) {
        throw std::invalid_argument("the times are too large to add up; use a larger unit of time");
    }
}

std::vector<double> loads_after(const Matrix &matrix, const Schedule &so_far) {
    std::vector<double> load(matrix.machines);
    for (const Assignment &step : so_far) {
        load[step.machine] = step.finish;
    }
    return load;
}

std::unique_ptr<Planner> make_planner(Rule rule, const Matrix &matrix, const Schedule &so_far) {
    return rule == Rule::minmin ? make_queue_planner(matrix, so_far)
                                : make_shortlist_planner(rule, matrix, so_far);
}

Schedule schedule(Rule rule, const Matrix &matrix, const ProgressCallback &on_progress) {
    validate(matrix);
    Schedule order;
    if (matrix.tasks == 0) {
        return order;
    }
    order.reserve(matrix.tasks);
    const auto planner = make_planner(rule, matrix);
    while (order.size() < matrix.tasks) {
        order.push_back(planner->next());
        if (on_progress &&
            (order.size() % steps_between_reports == 0 || order.size() == matrix.tasks)) {
            on_progress(order.size(), matrix.tasks);
        }
    }
    return order;
}

} // namespace hetsched::plan::batch
