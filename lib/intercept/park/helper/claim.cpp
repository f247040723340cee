// SPDX-License-Identifier: MIT
#include "intercept/park/helper/claim.hpp"

#include "intercept/range_claims.hpp"

#include <fcntl.h>

namespace hetsched::intercept::park {
namespace {

/// Each kind has a region for each card.
constexpr unsigned regions_of_kind = claim_regions / 3;

unsigned region_of(Claim::Kind kind, unsigned card) {
    return static_cast<unsigned>(kind) * regions_of_kind + card;
}

} // namespace

Claim::Claim(const std::string &file, Kind kind, std::string_view card, std::uint64_t bytes)
    : file_(open(file.c_str(), O_RDONLY | O_CLOEXEC)), card_(region_for(card, regions_of_kind)) {
    claim_range(file_.get(), region_of(kind, card_), bytes);
}

std::uint64_t Claim::others(Kind kind) const {
    return sum_of_claims(file_.get(), region_of(kind, card_));
}

} // namespace hetsched::intercept::park
