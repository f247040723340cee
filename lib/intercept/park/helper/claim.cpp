// SPDX-License-Identifier: MIT
#include "intercept/park/helper/claim.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cstdlib>

namespace hetsched::intercept::park {
namespace {

constexpr std::uint64_t claim_unit = 1 << 20;
/// Each kind has a region for each card. A claim begins at a random place in it.
constexpr off_t claim_spacing = off_t{1} << 28;
constexpr unsigned places_in_region = 1 << 24;
constexpr off_t region_size = claim_spacing * places_in_region;
constexpr unsigned regions_of_kind = 509;

unsigned card_number(std::string_view card) {
    unsigned number = 0;
    for (const unsigned char c : card) {
        number = (number * 31 + c) % regions_of_kind;
    }
    return number;
}

} // namespace

Claim::Claim(const std::string &file, Kind kind, std::string_view card, std::uint64_t bytes)
    : file_(open(file.c_str(), O_RDONLY | O_CLOEXEC)), card_(card_number(card)) {
    struct flock range {};
    range.l_type = F_RDLCK;
    range.l_start = region(kind) + arc4random() % places_in_region * claim_spacing;
    range.l_len = std::min(static_cast<off_t>(bytes / claim_unit) + 1, claim_spacing - 1);
    fcntl(file_.get(), F_OFD_SETLK, &range);
}

std::uint64_t Claim::others(Kind kind) const {
    return others_between(region(kind), region(kind) + region_size);
}

off_t Claim::region(Kind kind) const {
    return (static_cast<off_t>(kind) * regions_of_kind + card_) * region_size;
}

// The kernel gives any one lock in a range, so the search goes on at both sides of it.
std::uint64_t Claim::others_between(off_t start, off_t end) const {
    struct flock found {};
    found.l_type = F_WRLCK;
    found.l_start = start;
    found.l_len = end - start;
    if (start >= end || fcntl(file_.get(), F_OFD_GETLK, &found) != 0 || found.l_type == F_UNLCK ||
        found.l_len <= 0 || found.l_len >= claim_spacing) {
        return 0;
    }
    return found.l_len * claim_unit + others_between(start, found.l_start) +
           others_between(found.l_start + found.l_len, end);
}

} // namespace hetsched::intercept::park
