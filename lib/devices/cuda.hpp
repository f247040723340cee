// SPDX-License-Identifier: MIT
#pragma once

#include "devices/hardware.hpp"

namespace hetsched::detail {

/// The cards that libcuda.so.1 shows; none if it is missing or does not start.
std::vector<Hardware> discover_cuda();

/// What cuInit() returned the first time that it failed in discover_cuda(); else zero.
int cuda_init_status();

/// Asks the driver for a card's identity. `driver` is from dlopen() and has been started; `device`
/// is the CUdevice that it gives for `ordinal`.
DeviceIdentity identify_cuda_card(void *driver, int device, int ordinal);

/// The driver's index for a card from discover_cuda().
int cuda_ordinal(const Hardware &card);

} // namespace hetsched::detail
