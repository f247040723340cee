// SPDX-License-Identifier: MIT
#pragma once

#include "devices/hardware.hpp"

namespace hetsched::detail {

/// The cards that libcuda.so.1 shows; none if it is missing or does not start.
std::vector<Hardware> discover_cuda();

/// The driver's index for one of those.
int cuda_ordinal(const Hardware &card);

} // namespace hetsched::detail
