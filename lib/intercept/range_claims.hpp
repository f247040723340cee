// SPDX-License-Identifier: MIT
// How processes tell each other of memory that they are about to take.
//
// A claim is a read lock on a range of a file, with a byte for each MiB. So it works between users,
// blocks nobody, and ends when the file is closed or its holder is killed. A process makes its
// claim before it adds up the others, so of two that begin together at least one sees the other.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace hetsched::intercept {

/// Claims in different regions of a file have nothing to do with each other.
inline constexpr unsigned claim_regions = (1 << 22) - 1;

/// A number below `count` for a card's identity, which is the same in every process.
unsigned region_for(std::string_view card, unsigned count);

/// Returns the claim's place. Sets errno if it fails.
std::optional<off_t> claim_range(int file, unsigned region, std::uint64_t bytes);
void end_claim(int file, off_t place);

/// These leave out the claims that were made through this open file.
std::vector<std::uint64_t> claims_in(int file, unsigned region);
std::uint64_t sum_of_claims(int file, unsigned region);

} // namespace hetsched::intercept
