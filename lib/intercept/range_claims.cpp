// SPDX-License-Identifier: MIT
#include "intercept/range_claims.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <utility>

namespace hetsched::intercept {
namespace {

constexpr std::uint64_t claim_unit = 1 << 20;
/// A claim begins at a random multiple of this. A pid would not do, since containers repeat them.
constexpr off_t claim_spacing = off_t{1} << 21;
constexpr unsigned places_in_region = 1 << 20;
constexpr off_t region_size = claim_spacing * places_in_region;
constexpr unsigned most_claims = 256;

struct flock lock_range(short type, off_t start, off_t length) {
    struct flock range {};
    range.l_type = type;
    range.l_whence = SEEK_SET;
    range.l_start = start;
    range.l_len = length;
    return range;
}

} // namespace

unsigned region_for(std::string_view card, unsigned count) {
    std::uint64_t number = 0;
    for (const unsigned char c : card) {
        number = (number * 257 + c) % count;
    }
    return number;
}

std::optional<off_t> claim_range(int file, unsigned region, std::uint64_t bytes) {
    struct flock lock =
        lock_range(F_RDLCK, region * region_size + arc4random() % places_in_region * claim_spacing,
                   std::min(static_cast<off_t>(bytes / claim_unit) + 1, claim_spacing - 1));
    return fcntl(file, F_OFD_SETLK, &lock) == 0 ? std::optional(lock.l_start) : std::nullopt;
}

void end_claim(int file, off_t place) {
    struct flock lock = lock_range(F_UNLCK, place, claim_spacing);
    fcntl(file, F_OFD_SETLK, &lock);
}

/// Linux names any one lock in a range, so the search goes on at both sides of it.
std::vector<std::uint64_t> claims_in(int file, unsigned region) {
    std::vector<std::uint64_t> claims;
    std::vector<std::pair<off_t, off_t>> ranges{{region * region_size, (region + 1) * region_size}};
    while (!ranges.empty() && claims.size() < most_claims) {
        const auto [begin, end] = ranges.back();
        ranges.pop_back();
        struct flock lock = lock_range(F_WRLCK, begin, end - begin);
        if (begin < end && fcntl(file, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK &&
            lock.l_len > 0 && lock.l_len < claim_spacing) {
            claims.push_back(lock.l_len * claim_unit);
            ranges.emplace_back(begin, lock.l_start);
            ranges.emplace_back(lock.l_start + std::min(lock.l_len, end - lock.l_start), end);
        }
    }
    return claims;
}

std::uint64_t sum_of_claims(int file, unsigned region) {
    const std::vector<std::uint64_t> claims = claims_in(file, region);
    return std::reduce(claims.begin(), claims.end());
}

} // namespace hetsched::intercept
