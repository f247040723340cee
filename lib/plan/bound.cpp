// SPDX-License-Identifier: MIT
// A bound by linear-programming duality. Give the units prices that add up to 1. Together they then
// do work worth at most 1 in each unit of time, and a task is worth at least the least product of a
// unit's price and its time there. So any prices give a bound, and the best ones solve the linear
// relaxation. Tasks that cannot start before some time, or must end some time before the end, add
// that time to their cost.
#include "plan/bound.hpp"

#include <cmath>
#include <numeric>

namespace hetsched::plan {
namespace {

/// Raises the prices of the units in demand, step by step. Returns the best costs seen.
std::vector<double> priced_costs(const Workload &workload) {
    const std::size_t units = workload.units;
    std::vector<double> prices(units);
    for (std::size_t at = 0; at < workload.compute.size(); ++at) {
        prices[at % units] += workload.compute[at] != never ? workload.compute[at] : 0;
    }
    for (double &price : prices) {
        price = 1 / std::max(price, 1e-100); // exact where units differ only in speed
    }

    const std::size_t rounds = std::clamp<std::size_t>(2'000'000 / workload.compute.size(), 2, 200);
    std::vector<double> best;
    std::vector<double> costs(workload.tasks);
    double best_total = -1;
    for (std::size_t round = 0; round < rounds; ++round) {
        const double sum = std::accumulate(prices.begin(), prices.end(), 0.0);
        for (double &price : prices) {
            price = std::max(price / sum, std::numeric_limits<double>::min());
        }
        std::vector<double> loads(units);
        for (TaskId task = 0; task < workload.tasks; ++task) {
            UnitId cheapest = 0;
            double least = never;
            for (UnitId unit = 0; unit < units; ++unit) {
                if (const double cost = prices[unit] * workload.time(task, unit); cost < least) {
                    least = cost;
                    cheapest = unit;
                }
            }
            costs[task] = least;
            loads[cheapest] += workload.time(task, cheapest);
        }
        const double total = std::accumulate(costs.begin(), costs.end(), 0.0);
        if (total > best_total) {
            best_total = total;
            best = costs;
        }
        const double step = 2 / (static_cast<double>(round) + 4);
        for (UnitId unit = 0; unit < units; ++unit) {
            const double excess = total > 0 ? std::min(loads[unit] / total - 1, 1.0) : 0;
            prices[unit] = round == 0 ? 1 : prices[unit] * (1 + step * excess);
        }
    }
    return best;
}

/// The bound if each task must keep its margin of time free at one end of the plan.
double with_margins(const std::vector<double> &costs, const std::vector<double> &margins) {
    std::vector<std::pair<double, double>> tasks(costs.size());
    for (std::size_t task = 0; task < costs.size(); ++task) {
        tasks[task] = {margins[task], costs[task]};
    }
    std::ranges::sort(tasks, std::greater(), &std::pair<double, double>::first);
    double sum = 0;
    double bound = 0;
    for (const auto &[margin, cost] : tasks) {
        sum += cost;
        bound = std::max(bound, margin + sum);
    }
    return bound;
}

bool in_whole_numbers(const Workload &workload) {
    const auto whole = [](double time) { return time == std::floor(time); };
    return !workload.divisible() && std::ranges::all_of(workload.compute, whole) &&
           std::ranges::all_of(workload.init, whole) && std::ranges::all_of(workload.fini, whole) &&
           std::ranges::all_of(workload.edges, whole, &Edge::transfer);
}

} // namespace

std::vector<double> least_times(const Workload &workload) {
    std::vector<double> times(workload.tasks, never);
    for (TaskId task = 0; task < workload.tasks; ++task) {
        for (UnitId unit = 0; unit < workload.units; ++unit) {
            times[task] = std::min(times[task], workload.time(task, unit));
        }
    }
    return times;
}

std::vector<double> least_tails(const Dag &dag, const std::vector<double> &least_times) {
    std::vector<double> tails(least_times.size());
    for (const TaskId task : dag.last_first()) {
        for (const Dag::Link &next : dag.after(task)) {
            tails[task] = std::max(tails[task], least_times[next.task] + tails[next.task]);
        }
    }
    return tails;
}

double lower_bound(const Workload &workload, const Dag &dag) {
    if (workload.compute.empty()) {
        return 0;
    }
    const std::vector<double> least = least_times(workload);
    const std::vector<double> heads = least_tails(dag.reversed(), least);
    const std::vector<double> costs = priced_costs(workload);
    double bound =
        std::max(with_margins(costs, heads), with_margins(costs, least_tails(dag, least)));
    for (TaskId task = 0; task < workload.tasks; ++task) {
        bound = std::max(bound, heads[task] + least[task]);
    }
    return in_whole_numbers(workload) && bound < 1e8 ? std::ceil(bound * (1 - 1e-9)) : bound;
}

} // namespace hetsched::plan
