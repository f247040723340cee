// SPDX-License-Identifier: MIT
#pragma once

#include "plan/planners.hpp"

namespace hetsched::plan::search {

/// What the searches share: the best plan so far, and the budget of time or iterations.
///
/// A search never reads the clock, and only stops when next() returns false. So a run that timed
/// out can be repeated exactly from its number of iterations.
class SearchState {
  public:
    explicit SearchState(const Search &search) : search_(search) {}

    /// The search ends when it reaches this.
    void set_bound(double bound) { bound_ = bound; }

    /// Counts an iteration of about `steps` operations, unless the search is over.
    bool next(std::size_t steps) {
        steps_ += steps;
        over_ = over_ || iterations_ == search_.iterations ||
                best_makespan_ <= bound_ * (1 + rounding) ||
                (steps_ >= steps_between_clock_reads && out_of_time());
        iterations_ += over_ ? 0 : 1;
        return !over_;
    }
    [[nodiscard]] bool over() const { return over_; }

    /// Whether a makespan is the best so far. If so it is recorded, and the caller must later pass
    /// its plan to offer().
    bool beats(double makespan) {
        const bool better = makespan < best_makespan_ * (1 - rounding);
        best_makespan_ = better ? makespan : best_makespan_;
        return better;
    }

    /// Keeps the plan if it is shorter than the best one.
    void offer(Schedule schedule);

    [[nodiscard]] const Schedule &best_plan() const { return best_plan_; }
    [[nodiscard]] double best_makespan() const { return best_makespan_; }
    [[nodiscard]] Found result() && { return {std::move(best_plan_), iterations_}; }

  private:
    using Clock = std::chrono::steady_clock;
    static constexpr std::size_t steps_between_clock_reads = 50'000;

    bool out_of_time();

    const Search &search_;
    Clock::time_point began_ = Clock::now();
    Schedule best_plan_;
    double best_plan_makespan_ = never;
    double best_makespan_ = never;
    double bound_ = 0;
    std::uint64_t iterations_ = 0;
    std::size_t steps_ = steps_between_clock_reads;
    bool over_ = false;
};

} // namespace hetsched::plan::search
