// SPDX-License-Identifier: MIT
#pragma once

#include "bench/bench.hpp"

#include <cmath>

namespace hetsched::bench {

inline double time_ms(const std::function<void()> &work) {
    const Time start = now();
    work();
    return (now() - start) / one_ms;
}

/// The least time of each. They take turns, so that a drift in the machine's speed hits all alike.
inline std::vector<double> least_times(const std::vector<std::function<double()>> &measurements,
                                       int turns = 7) {
    std::vector<double> times(measurements.size(), HUGE_VAL);
    for (int turn = 0; turn < turns; ++turn) {
        for (std::size_t i = 0; i < measurements.size(); ++i) {
            times[i] = std::min(times[i], measurements[i]());
        }
    }
    return times;
}

} // namespace hetsched::bench
