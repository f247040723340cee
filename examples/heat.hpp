// SPDX-License-Identifier: MIT
// The heat equation on a plate with insulated edges, over which a torch moves.
#pragma once

#include <hetsched/error.hpp>
#include <hetsched/options.hpp>
#include <hetsched/report.hpp>

#include <chrono>
#include <cstdint>
#include <vector>

namespace examples {

struct HeatProblem {
    static constexpr std::uint32_t longest_side = 16384;
    static constexpr float cold = 20;  ///< degrees, of the plate at the start
    static constexpr float hot = 1500; ///< under the torch

    std::uint32_t width = 1024; ///< in cells
    std::uint32_t height = 1024;
    std::uint64_t sweeps = 4000;          ///< steps in time
    std::chrono::microseconds step{2000}; ///< the time between checkpoints to aim for
};

struct HeatResult {
    std::vector<float> cells; ///< row by row; the same bits wherever they were computed
    hetsched::Report report;
};

/// Throws std::invalid_argument for a side that is 0 or too long, or hetsched::Error. Thread-safe.
HeatResult solve_heat(const HeatProblem &problem, const hetsched::Options &options = {});

} // namespace examples
