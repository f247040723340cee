// SPDX-License-Identifier: MIT
// Passes over a task's times or a block's keys, with SIMD instructions.
#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace hetsched::plan::batch {

/// The least time; infinity if there is none; negative if any is negative or not a number.
double least_time(std::span<const double> times);

struct BestTwo {
    double first;
    double second;
    std::uint32_t machine;        ///< the lowest that gives `first`
    std::uint32_t second_machine; ///< the number of machines if there is no finite `second`
};

/// The two earliest finishes, exactly.
BestTwo best_two(std::span<const double> times, const double *load);

inline constexpr std::size_t shortlist_length = 4;

/// Distinct machines where the task would finish early. It nearly always has the best two.
struct alignas(64) Shortlist {
    std::array<double, shortlist_length> times;
    std::array<std::uint32_t, shortlist_length> machines;
    double floor; ///< no other machine finishes the task before this, now or later
};

/// Unused entries get an infinite time, and the number of machines as their machine.
void make_shortlist(std::span<const double> times, const double *load, Shortlist &list);

inline constexpr std::size_t longlist_length = 64;

/// The machines that finished the task before `floor`: a source of shortlists for a long row.
struct Longlist {
    std::size_t count = 0;
    double floor = 0;
    std::array<std::uint32_t, longlist_length> machines;
    std::array<double, longlist_length> times;
};

/// For a row of at least `longlist_length`. Ties may leave the list empty.
void make_longlist(std::span<const double> times, const double *load, Longlist &list);

inline constexpr std::size_t block_size = 64;

struct KeyScan {
    double highest;
    std::uint64_t reaching; ///< a bit for each key that is at least the threshold
};

/// Looks at `block_size` keys.
KeyScan scan_keys(const double *keys, double threshold);

} // namespace hetsched::plan::batch
