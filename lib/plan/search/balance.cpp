// SPDX-License-Identifier: MIT
// Simulated annealing of the units' loads. The energy is the sum of the squares of the loads above
// a level somewhat under the best makespan. That is smooth where the makespan is flat, rewards
// every saving of work, and costs O(1) for a move.
#include "plan/search/searches.hpp"

#include <cmath>
#include <utility>

namespace hetsched::plan::search {
namespace {

/// Moves independent tasks between units to even out their loads.
class Balancer {
  public:
    Balancer(const Workload &workload, SearchState &state, Random &random)
        : workload_(workload), state_(state), random_(random), units_(workload.tasks),
          positions_(workload.tasks), loads_(workload.units), members_(workload.units) {}

    /// Starts at the best plan. While it cools, the level rises towards the best makespan.
    void cool(std::uint64_t iterations) {
        load(state_.best_plan());
        const double typical = state_.best_makespan() * static_cast<double>(workload_.units) /
                               static_cast<double>(workload_.tasks);
        double depth = typical * 20;
        double temperature = typical;
        const double cooling = std::pow(0.01, 1 / static_cast<double>(iterations));

        for (; iterations > 0 && state_.next(8); --iterations) {
            temperature *= cooling;
            depth *= cooling;
            if (try_move(state_.best_makespan() - depth, temperature * depth) && overloaded_ == 0) {
                save_if_best();
            }
        }
        if (!best_units_.empty()) {
            state_.offer(schedule(std::exchange(best_units_, {})));
        }
    }

  private:
    void load(const Schedule &schedule) {
        std::ranges::fill(loads_, 0);
        std::ranges::fill(members_, std::vector<TaskId>());
        for (const Piece &piece : schedule.pieces) {
            join(piece.task, piece.unit);
            loads_[piece.unit] += workload_.time(piece.task, piece.unit);
        }
        count_overloaded();
    }

    [[nodiscard]] Schedule schedule(const std::vector<UnitId> &units) const {
        Schedule schedule;
        std::vector<double> free(workload_.units);
        for (TaskId task = 0; task < workload_.tasks; ++task) {
            const double start = free[units[task]];
            free[units[task]] += workload_.time(task, units[task]);
            schedule.pieces.push_back(
                {task, units[task], 0, workload_.checkpoints_of(task), start, free[units[task]]});
        }
        sort_by_time(schedule.pieces);
        return schedule;
    }

    void count_overloaded() {
        to_beat_ = state_.best_makespan() * (1 - 1e-9); // well clear of the loads' rounding
        overloaded_ = std::ranges::count_if(loads_, [&](double load) { return load >= to_beat_; });
    }

    void save_if_best() {
        if (state_.beats(std::ranges::max(loads_))) {
            best_units_ = units_;
        }
        count_overloaded();
    }

    void join(TaskId task, UnitId unit) {
        units_[task] = unit;
        positions_[task] = static_cast<std::uint32_t>(members_[unit].size());
        members_[unit].push_back(task);
    }

    void move(TaskId task, UnitId unit) {
        std::vector<TaskId> &old = members_[units_[task]];
        positions_[old.back()] = positions_[task];
        old[positions_[task]] = old.back();
        old.pop_back();
        join(task, unit);
    }

    void set_load(UnitId unit, double load) {
        overloaded_ += (load >= to_beat_ ? 1 : 0) - (loads_[unit] >= to_beat_ ? 1 : 0);
        loads_[unit] = load;
    }

    /// Moves a task to another unit, mostly in exchange for one from there.
    bool try_move(double level, double temperature) {
        const TaskId task = random_.below(workload_.tasks);
        const UnitId from = units_[task];
        const UnitId to = random_.below(workload_.units);
        if (to == from) {
            return false;
        }
        double left = loads_[from] - workload_.time(task, from);
        double joined = loads_[to] + workload_.time(task, to);
        const bool exchange = !members_[to].empty() && !random_.one_in(4);
        const TaskId other = exchange ? members_[to][random_.below(members_[to].size())] : task;
        if (exchange) {
            left += workload_.time(other, from);
            joined -= workload_.time(other, to);
        }
        const auto energy = [&](double load) {
            return load > level ? (load - level) * (load - level) : 0;
        };
        const double rise =
            energy(left) + energy(joined) - energy(loads_[from]) - energy(loads_[to]);
        if (rise > 0 &&
            (rise > 12 * temperature || rise > -temperature * std::log(random_.fraction()))) {
            return false;
        }
        move(task, to);
        if (exchange) {
            move(other, from);
        }
        set_load(from, left);
        set_load(to, joined);
        return true;
    }

    const Workload &workload_;
    SearchState &state_;
    Random &random_;
    std::vector<UnitId> units_;            ///< for each task
    std::vector<std::uint32_t> positions_; ///< for each task, among its unit's members
    std::vector<double> loads_;
    std::vector<std::vector<TaskId>> members_;
    double to_beat_ = 0;
    std::ptrdiff_t overloaded_ = 0;
    std::vector<UnitId> best_units_;
};

} // namespace

void balance(const Workload &workload, SearchState &state, Random &random) {
    Balancer balancer(workload, state, random);
    double length =
        16 * static_cast<double>(workload.tasks * std::min<std::size_t>(workload.units, 16));
    for (; !state.over(); length *= 2) {
        balancer.cool(static_cast<std::uint64_t>(length));
    }
}

} // namespace hetsched::plan::search
