// SPDX-License-Identifier: MIT
#include "intercept/memory/card_claims.hpp"

#include "intercept/not_cancelled.hpp"
#include "intercept/range_claims.hpp"

#include <fcntl.h>

#include <utility>

namespace hetsched::intercept {

CardClaims::CardClaims(const Device &device)
    : region_(2 * region_for(device.id.identity(), claim_regions / 2)) {}

bool CardClaims::open() {
    if (folder_.intact()) {
        return true;
    }
    const NotCancelled not_cancelled;
    places_ = {};
    return folder_.reset([] { return ::open("/dev", O_RDONLY | O_CLOEXEC | O_DIRECTORY); }) == 0;
}

bool CardClaims::set(Kind kind, Bytes bytes) {
    std::optional<off_t> &place = places_[static_cast<std::size_t>(kind)];
    if ((bytes == 0 && !place) || !open()) {
        return bytes == 0;
    }
    const auto fresh = bytes != 0 ? claim_range(folder_.get(), region(kind), bytes) : std::nullopt;
    if (const auto old = std::exchange(place, fresh); old && old != fresh) {
        end_claim(folder_.get(), *old);
    }
    return bytes == 0 || fresh;
}

std::vector<Bytes> CardClaims::others(Kind kind) {
    return open() ? claims_in(folder_.get(), region(kind)) : std::vector<Bytes>();
}

} // namespace hetsched::intercept
