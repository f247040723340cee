// SPDX-License-Identifier: MIT
// Factors a number by trial division.
#pragma once

#include <hetsched/error.hpp>
#include <hetsched/options.hpp>
#include <hetsched/report.hpp>

#include <chrono>
#include <cstdint>
#include <vector>

namespace examples {

struct FactorResult {
    std::vector<std::uint64_t> factors; ///< primes, rising, with repeats; none for 0 and 1
    hetsched::Report report;
};

/// The work grows with the second largest factor, or with the square root of the largest if that is
/// more. `step` is the time between checkpoints to aim for. Throws hetsched::Error. Thread-safe.
FactorResult factor(std::uint64_t number, const hetsched::Options &options = {},
                    std::chrono::microseconds step = std::chrono::microseconds(2000));

} // namespace examples
