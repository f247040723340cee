// SPDX-License-Identifier: MIT
// Matrices for the batch planners' tests and benchmarks.
#pragma once

#include "plan/batch/batch.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <random>

namespace hetsched::test {

struct Times {
    std::size_t tasks;
    std::size_t machines;
    std::vector<double> values = std::vector<double>(tasks * machines);

    [[nodiscard]] plan::batch::Matrix matrix() const { return {values, tasks, machines}; }
    std::span<double> row(std::size_t task) { return {&values[task * machines], machines}; }
};

inline constexpr std::array rules{plan::batch::Rule::minmin, plan::batch::Rule::maxmin,
                                  plan::batch::Rule::sufferage};

/// Braun et al.'s range method, with high heterogeneity of tasks and of machines. In a consistent
/// matrix, a machine that is faster for one task is faster for all.
inline Times range_based(std::size_t tasks, std::size_t machines, bool consistent,
                         unsigned seed = 1) {
    std::mt19937_64 random(seed);
    const auto up_to = [&](double top) {
        return 1 + (top - 1) * 0x1p-53 * static_cast<double>(random() >> 11);
    };
    Times times{tasks, machines};
    for (std::size_t task = 0; task < tasks; ++task) {
        const double size = up_to(3000);
        const auto row = times.row(task);
        std::generate(row.begin(), row.end(), [&] { return size * up_to(1000); });
        if (consistent) {
            std::sort(row.data(), row.data() + machines);
        }
    }
    return times;
}

/// Each seed modulo this gives another way to make ties, or to strain the bounds.
inline constexpr unsigned awkward_styles = 11;

inline Times awkward(std::size_t tasks, std::size_t machines, unsigned seed) {
    std::mt19937_64 random(seed);
    const auto below = [&](unsigned end) { return static_cast<double>(random() % end); };
    const unsigned style = seed % awkward_styles;
    Times times = range_based(tasks, machines, style == 0, seed);
    for (std::size_t task = 0; task < tasks; ++task) {
        const double size = 0.1 * (1 + below(20));
        const bool giant = below(4) == 0;
        const auto row = times.row(task);
        for (double &time : row) {
            const std::array<double, awkward_styles> choices{
                time,
                time,
                below(4),
                0.1 * below(6),
                size,
                below(3) == 0 ? (below(2) == 0 ? 0.0 : -0.0) : time,
                1 + 0x1p-52 * below(40),             // sums round to ties
                giant ? 0x1p55 : 1 + 0.5 * below(9), // a huge load rounds the rest away
                std::ldexp(1 + below(3), static_cast<int>(below(2000)) - 1074),
                below(2) == 0 ? std::numeric_limits<double>::max() : 1e300 * below(9),
                0.3,
            };
            time = choices[style];
        }
        // Most, some or none of the machines cannot run the task.
        const std::size_t kept = random() % machines;
        const unsigned gaps = std::array{0U, 3U, 9U}[seed / awkward_styles % 3];
        for (std::size_t machine = 0; machine < machines; ++machine) {
            if (machine != kept && below(10) < gaps) {
                row[machine] = plan::batch::cannot_run;
            }
        }
        row[kept] = std::min(row[kept], 1e301);
    }
    return times;
}

} // namespace hetsched::test
