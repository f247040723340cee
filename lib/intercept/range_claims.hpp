// SPDX-License-Identifier: MIT
// How processes tell each other of memory that they are about to take.
//
// A claim is a read lock on a range of a file, with a byte for each MiB. So it works between users,
// blocks nobody, and ends when the file is closed or its holder is killed. A process makes its
// claim before it adds up the others, so of two that begin together at least one sees the other.
#pragma once

#include <cstdint>

namespace hetsched::intercept {

/// Claims in different regions of a file have nothing to do with each other.
inline constexpr unsigned claim_regions = 2047;

/// Sets errno if it fails.
bool claim_range(int file, unsigned region, std::uint64_t bytes);

/// Leaves out the claim that was made through this open file.
std::uint64_t sum_of_claims(int file, unsigned region);

} // namespace hetsched::intercept
