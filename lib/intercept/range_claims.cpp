// SPDX-License-Identifier: MIT
#include "intercept/range_claims.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cstdlib>
#include <utility>
#include <vector>

namespace hetsched::intercept {
namespace {

constexpr std::uint64_t claim_unit = 1 << 20;
/// A claim begins at a random multiple of this. A pid would not do, since containers repeat them.
constexpr off_t claim_spacing = off_t{1} << 26;
constexpr unsigned places_in_region = 1 << 26;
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

bool claim_range(int file, unsigned region, std::uint64_t bytes) {
    struct flock lock =
        lock_range(F_RDLCK, region * region_size + arc4random() % places_in_region * claim_spacing,
                   std::min(static_cast<off_t>(bytes / claim_unit) + 1, claim_spacing - 1));
    return fcntl(file, F_OFD_SETLK, &lock) == 0;
}

/// Linux names any one lock in a range, so the search goes on at both sides of it.
std::uint64_t sum_of_claims(int file, unsigned region) {
    std::uint64_t sum = 0;
    std::vector<std::pair<off_t, off_t>> ranges{{region * region_size, (region + 1) * region_size}};
    for (unsigned found = 0; !ranges.empty() && found < most_claims;) {
        const auto [begin, end] = ranges.back();
        ranges.pop_back();
        struct flock lock = lock_range(F_WRLCK, begin, end - begin);
        if (begin < end && fcntl(file, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK &&
            lock.l_len > 0 && lock.l_len < claim_spacing) {
            ++found;
            sum += lock.l_len * claim_unit;
            ranges.emplace_back(begin, lock.l_start);
            ranges.emplace_back(lock.l_start + std::min(lock.l_len, end - lock.l_start), end);
        }
    }
    return sum;
}

} // namespace hetsched::intercept
