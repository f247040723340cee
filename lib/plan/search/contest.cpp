// SPDX-License-Identifier: MIT
#include "plan/search/contest.hpp"

namespace hetsched::plan::search {

void Contest::offer(Schedule schedule) {
    if (const double makespan = schedule.makespan(); makespan < leader_makespan_) {
        leader_ = std::move(schedule);
        leader_makespan_ = makespan;
        record_ = std::min(record_, makespan);
    }
}

bool Contest::out_of_time() {
    steps_ = 0;
    const std::chrono::duration<double> spent = Clock::now() - began_;
    const double fraction = search_.iterations ? static_cast<double>(iterations_) /
                                                     static_cast<double>(*search_.iterations)
                            : spent < search_.time ? spent / search_.time
                                                   : 1;
    if (search_.progress) {
        search_.progress(fraction, record_);
    }
    return fraction >= 1;
}

} // namespace hetsched::plan::search
