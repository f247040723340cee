// SPDX-License-Identifier: MIT
// What the searches share: the best plan so far, and the budget.
#pragma once

#include "plan/planners.hpp"

namespace hetsched::plan::search {

/// A search never sees the clock, only that next() says no. So a run that the clock ended is
/// repeated exactly by its number of iterations.
class Contest {
  public:
    explicit Contest(const Search &search) : search_(search) {}

    /// The search ends when it reaches this.
    void set_bound(double bound) { bound_ = bound; }

    /// Counts an iteration of about `steps` operations, unless the search is over.
    bool next(std::size_t steps) {
        steps_ += steps;
        over_ = over_ || iterations_ == search_.iterations || record_ <= bound_ * (1 + rounding) ||
                (steps_ >= steps_between_looks && out_of_time());
        iterations_ += over_ ? 0 : 1;
        return !over_;
    }
    [[nodiscard]] bool over() const { return over_; }

    /// Whether a makespan is a new record. If so, the caller owes offer() the plan.
    bool beats(double makespan) {
        const bool better = makespan < record_ * (1 - rounding);
        record_ = better ? makespan : record_;
        return better;
    }

    void offer(Schedule schedule);

    [[nodiscard]] const Schedule &leader() const { return leader_; }
    [[nodiscard]] double record() const { return record_; }
    [[nodiscard]] Found result() && { return {std::move(leader_), iterations_}; }

  private:
    using Clock = std::chrono::steady_clock;
    static constexpr std::size_t steps_between_looks = 50'000;

    bool out_of_time();

    const Search &search_;
    Clock::time_point began_ = Clock::now();
    Schedule leader_;
    double leader_makespan_ = never;
    double record_ = never;
    double bound_ = 0;
    std::uint64_t iterations_ = 0;
    std::size_t steps_ = steps_between_looks;
    bool over_ = false;
};

} // namespace hetsched::plan::search
