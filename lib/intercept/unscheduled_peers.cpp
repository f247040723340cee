// SPDX-License-Identifier: MIT
#include "intercept/unscheduled_peers.hpp"

#include "client/connection.hpp"
#include "intercept/range_claims.hpp"

#include <fcntl.h>

#include <utility>

namespace hetsched::intercept {
namespace {

/// A claim is rounded to this part of the time, so that it seldom changes.
constexpr double claim_step = 1.0 / 16;
/// What a step counts as in a claim, whose size is rounded up to the next multiple of it.
constexpr std::uint64_t bytes_in_step = 1 << 20;

int open_host_folder() {
    constexpr int flags = O_RDONLY | O_CLOEXEC | O_DIRECTORY;
    const int folder = open(detail::host_folder().c_str(), flags);
    return folder >= 0 ? folder : open("/run", flags);
}

} // namespace

UnscheduledPeers::UnscheduledPeers(const Device &device)
    : region_(region_for(device.id.identity(), claim_regions)) {}

double UnscheduledPeers::exchange(double busy, std::uint64_t epoch) {
    if (!folder_.intact()) {
        steps_ = 0;
        place_.reset();
        // It tries again only if the program has closed the descriptor.
        if ((std::exchange(joined_, true) && folder_.get() < 0) ||
            folder_.reset(open_host_folder) != 0) {
            return 0;
        }
    }
    const auto steps = static_cast<long>(busy / claim_step + 0.5); // NOLINT(*-incorrect-roundings)
    const auto region = static_cast<unsigned>((region_ + epoch) % claim_regions);
    if (steps != steps_ || epoch != epoch_) {
        steps_ = steps;
        epoch_ = epoch;
        const auto fresh = steps != 0
                               ? claim_range(folder_.get(), region, steps * bytes_in_step - 1)
                               : std::nullopt;
        if (const auto old = std::exchange(place_, fresh); old && old != fresh) {
            end_claim(folder_.get(), *old);
        }
    }
    return static_cast<double>(sum_of_claims(folder_.get(), region)) / bytes_in_step * claim_step;
}

void UnscheduledPeers::leave() {
    if (std::exchange(joined_, false)) {
        folder_.reset([] { return -1; });
    }
}

} // namespace hetsched::intercept
