// SPDX-License-Identifier: MIT
#include "plan/bound.hpp"
#include "plan/search/moves.hpp"
#include "plan/search/searches.hpp"

#include <bitset>
#include <cmath>
#include <numeric>

namespace hetsched::plan::search {
namespace {

/// Most moves leave the makespan unchanged, so the energy also counts when the other units end.
constexpr double spread_weight = 0.2;

/// A transitive reduction: drops the edges without a transfer that a longer path implies, which are
/// most of those in a dense graph.
Dag reduced(const Workload &workload, const Dag &dag) {
    constexpr std::size_t most_tasks = 1024;
    if (workload.tasks > most_tasks) {
        return dag;
    }
    std::vector<std::bitset<most_tasks>> ancestors(workload.tasks);
    std::vector<Edge> edges;
    for (const TaskId task : dag.order()) {
        for (const Dag::Link &link : dag.before(task)) {
            ancestors[task] |= ancestors[link.task];
        }
        for (const auto &[earlier, transfer] : dag.before(task)) {
            if (transfer > 0 || !ancestors[task][earlier]) {
                edges.push_back({earlier, task, transfer});
            }
            ancestors[task].set(earlier);
        }
    }
    return {workload, edges};
}

/// Whether the units are identical and transfers are free. Then some order gives a shortest plan
/// even if each task just takes the first unit that it can.
bool placement_is_free(const Workload &workload) {
    for (TaskId task = 0; task < workload.tasks; ++task) {
        for (UnitId unit = 1; unit < workload.units; ++unit) {
            if (workload.time(task, unit) != workload.time(task, 0)) {
                return false;
            }
        }
    }
    return std::ranges::all_of(workload.edges, [](const Edge &edge) { return edge.transfer == 0; });
}

/// Simulated annealing over sequences.
class Annealer {
  public:
    Annealer(const Workload &workload, const Dag &dag, SearchState &state, Random &random)
        : workload_(workload), dag_(reduced(workload, dag)), state_(state), random_(random),
          decoder_(workload, dag_), mover_(workload, dag_, random),
          steps_(4 * workload.tasks + workload.edges.size()) {}

    /// Cools from `temperature` to `coldest`, starting at the best plan.
    void cool(Placement placement, double temperature, double coldest, std::uint64_t iterations) {
        Sequence current = sequence_of(workload_, state_.best_plan());
        if (placement != Placement::fixed) {
            for (Step &step : current) {
                step.unit = any_unit;
            }
        }
        double makespan = decoder_.run(current);
        double energy = makespan + spread_weight * decoder_.spread();
        const double cooling = std::pow(coldest / temperature, 1 / static_cast<double>(iterations));
        Sequence trial;
        Sequence best;
        for (; iterations > 0 && state_.next(steps_); --iterations, temperature *= cooling) {
            trial = current;
            if (!mover_.change(trial, placement)) {
                continue;
            }
            // Drawing the tolerance first lets the decoder give up early on most trials.
            const double tolerance = -temperature * std::log(random_.fraction());
            const double length = decoder_.run(trial, makespan + 2 * tolerance);
            if (length == never) {
                continue;
            }
            if (state_.beats(length)) {
                best = trial;
            }
            if (const double other = length + spread_weight * decoder_.spread();
                other <= energy + tolerance) {
                current.swap(trial);
                makespan = length;
                energy = other;
            }
        }
        if (!best.empty()) {
            state_.offer(decoder_.schedule(best));
        }
    }

  private:
    const Workload &workload_;
    Dag dag_;
    SearchState &state_;
    Random &random_;
    Decoder decoder_;
    Mover mover_;
    std::size_t steps_;
};

} // namespace

void anneal(const Workload &workload, const Dag &dag, SearchState &state, Random &random) {
    const std::vector<double> least = least_times(workload);
    const auto tasks = static_cast<double>(workload.tasks);
    const double typical = std::max(std::accumulate(least.begin(), least.end(), 0.0) / tasks,
                                    state.best_makespan() * rounding);
    double transfer = 0; // the mean: what a task pays to leave its neighbours' unit
    for (const Edge &edge : workload.edges) {
        transfer += edge.transfer / static_cast<double>(workload.edges.size());
    }
    const double hot = 0.4 * (typical + 2 * std::min(transfer, state.best_makespan()));
    const double warm = 0.15 * typical;
    const double cold = 0.02 * typical;
    const bool divisible = workload.divisible();
    const bool automatic = !divisible && placement_is_free(workload);

    // Rounds grow longer, since the budget is not known. Every fifth is cold, and only refines the
    // best plan.
    Annealer annealer(workload, dag, state, random);
    double length = 160 * tasks;
    for (unsigned round = 0; !state.over(); ++round) {
        const Placement placement = automatic                     ? Placement::automatic
                                    : divisible || round % 2 == 0 ? Placement::fixed
                                                                  : Placement::mixed;
        if (round % 5 == 0) {
            annealer.cool(placement, cold / 2, cold / 20, static_cast<std::uint64_t>(length / 3));
        } else {
            const double temperature = warm * std::pow(hot / warm, random.fraction());
            annealer.cool(placement, temperature, cold, static_cast<std::uint64_t>(length));
            length *= 1.15;
        }
        rerank(workload, dag, state, random, 2);
    }
}

} // namespace hetsched::plan::search
