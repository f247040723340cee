// SPDX-License-Identifier: MIT
#include "plan/search/state.hpp"

namespace hetsched::plan::search {

void SearchState::offer(Schedule schedule) {
    if (const double makespan = schedule.makespan(); makespan < best_plan_makespan_) {
        best_plan_ = std::move(schedule);
        best_plan_makespan_ = makespan;
        best_makespan_ = std::min(best_makespan_, makespan);
    }
}

bool SearchState::out_of_time() {
    steps_ = 0;
    const std::chrono::duration<double> spent = Clock::now() - began_;
    const double fraction = search_.iterations ? static_cast<double>(iterations_) /
                                                     static_cast<double>(*search_.iterations)
                            : spent < search_.time ? spent / search_.time
                                                   : 1;
    if (search_.progress) {
        search_.progress(fraction, best_makespan_);
    }
    return fraction >= 1;
}

} // namespace hetsched::plan::search
