// SPDX-License-Identifier: MIT
#include "intercept/cuda/parker.hpp"

namespace hetsched::intercept::cuda {

// With no Parker registered, the process reports that it cannot be parked, and has no probe.
void context_created(const Device & /*device*/) {}
void wait_for_probe() {}

} // namespace hetsched::intercept::cuda
