// SPDX-License-Identifier: MIT
#include "runtime/cuda/visible.hpp"

#include "devices/cuda.hpp"
#include "devices/cuda_start.hpp"

#include <hetsched/error.hpp>

#include <algorithm>

namespace hetsched::detail {
namespace {

/// The list is never destroyed: at exit the driver may have shut down already.
const std::vector<Hardware> &visible_cards() {
    local_hardware(); // starts the drivers with signals blocked
    static const auto *const cards = new std::vector(merge_hardware({discover_cuda()}));
    return *cards;
}

} // namespace

const char *why_no_card() {
    if (drivers_are_inherited()) {
        return "CUDA was started before this process forked, and does not survive that; fork "
               "first, or exec";
    }
    if (!visible_cards().empty()) {
        return nullptr;
    }
    const char *problem = cuda_start_problem();
    return problem != nullptr ? problem
                              : "this process finds no CUDA device; install NVIDIA's driver, and "
                                "check CUDA_VISIBLE_DEVICES";
}

int find_card_ordinal(std::string_view identity) {
    if (const char *problem = why_no_card()) {
        throw Error(Errc::no_unit, problem);
    }
    const auto seen = std::ranges::find_if(visible_cards(), [&](const Hardware &card) {
        return identity.empty() || identity == card.identity() || identity == card.pci;
    });
    if (seen == visible_cards().end()) {
        throw Error(Errc::no_unit, "this process finds no CUDA device " + std::string(identity) +
                                       "; check its permissions, and CUDA_VISIBLE_DEVICES");
    }
    return cuda_ordinal(*seen);
}

} // namespace hetsched::detail
