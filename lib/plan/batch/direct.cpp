// SPDX-License-Identifier: MIT
// The direct method: every step looks at every waiting task on every machine.
#include "plan/batch/batch.hpp"

#include <numeric>

namespace hetsched::plan::batch {
namespace {

template <Rule rule> Schedule run(const Matrix &matrix, const ProgressCallback &on_progress) {
    std::vector<double> load(matrix.machines);
    std::vector<std::uint32_t> waiting(matrix.tasks);
    std::iota(waiting.begin(), waiting.end(), 0U);
    Schedule order;
    order.reserve(matrix.tasks);

    while (!waiting.empty()) {
        double highest = -cannot_run;
        std::size_t chosen = 0;
        std::uint32_t target = 0;
        for (std::size_t i = 0; i < waiting.size(); ++i) {
            const double *row = matrix.row(waiting[i]);
            double first = cannot_run;
            double second = cannot_run;
            std::uint32_t best = 0;
            for (std::uint32_t machine = 0; machine < matrix.machines; ++machine) {
                const double finish = load[machine] + row[machine];
                if (finish < first) {
                    second = first;
                    first = finish;
                    best = machine;
                } else if (rule == Rule::sufferage && finish < second) {
                    second = finish;
                }
            }
            const double key = rule == Rule::minmin   ? -first
                               : rule == Rule::maxmin ? first
                                                      : second - first;
            if (key > highest) {
                highest = key;
                chosen = i;
                target = best;
            }
        }
        const std::uint32_t task = waiting[chosen];
        order.push_back({task, target, load[target], load[target] + matrix.row(task)[target]});
        load[target] = order.back().finish;
        waiting.erase(waiting.begin() + static_cast<std::ptrdiff_t>(chosen));
        if (on_progress) {
            on_progress(order.size(), matrix.tasks);
        }
    }
    return order;
}

} // namespace

Schedule schedule_directly(Rule rule, const Matrix &matrix, const ProgressCallback &on_progress) {
    validate(matrix);
    switch (rule) {
    case Rule::minmin:
        return run<Rule::minmin>(matrix, on_progress);
    case Rule::maxmin:
        return run<Rule::maxmin>(matrix, on_progress);
    case Rule::sufferage:
        break;
    }
    return run<Rule::sufferage>(matrix, on_progress);
}

} // namespace hetsched::plan::batch
