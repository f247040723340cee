// SPDX-License-Identifier: MIT
#include "plan/bound.hpp"
#include "plan/list.hpp"
#include "plan/search/searches.hpp"

namespace hetsched::plan::search {
namespace {

/// The order in which a plan's tasks end, last first: an order for the reversed graph.
std::vector<TaskId> last_first(const Workload &workload, Schedule schedule) {
    std::ranges::stable_sort(schedule.pieces, {}, &Piece::finish);
    std::vector<TaskId> order;
    for (const Piece &piece : schedule.pieces) {
        if (piece.first + piece.checkpoints == workload.checkpoints_of(piece.task)) {
            order.push_back(piece.task);
        }
    }
    std::ranges::reverse(order);
    return order;
}

} // namespace

void rerank(const Workload &workload, const Dag &dag, SearchState &state, Random &random,
            std::size_t rounds) {
    const std::size_t steps = 20 * (workload.compute.size() + workload.edges.size());
    const Dag backwards = dag.reversed();
    const std::vector<double> means = mean_times(workload);
    const std::vector<double> least = least_times(workload);
    const auto place = [&](const Dag &way, const std::vector<TaskId> &order) {
        return place_in_order(workload, way, order, Migration::in_order);
    };

    Schedule plan = state.best_plan();
    for (std::size_t round = 0; round < rounds; ++round) {
        // Packing a plan against its end, and then against its start, squeezes out idle time.
        for (double before = never; plan.makespan() < before && state.next(steps);) {
            before = plan.makespan() * (1 - rounding);
            plan = place(backwards, last_first(workload, std::move(plan)));
            plan = place(dag, last_first(workload, std::move(plan)));
            state.offer(plan);
        }
        if (!state.next(steps)) {
            return;
        }
        const double blend = random.fraction();
        const double noise = random.between(0, 0.5);
        std::vector<double> weights(workload.tasks);
        for (TaskId task = 0; task < workload.tasks; ++task) {
            weights[task] = (blend * means[task] + (1 - blend) * least[task]) *
                            random.between(1 - noise, 1 + noise);
        }
        plan = place(dag, by_rank(dag, upward_ranks(dag, std::move(weights))));
        state.offer(plan);
    }
}

} // namespace hetsched::plan::search
