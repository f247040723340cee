// SPDX-License-Identifier: MIT
// Cards that are divided into MIG instances. CUDA shows a process one instance at most, and then
// no whole card, so these are found through NVML.
#pragma once

#include "devices/hardware.hpp"

namespace hetsched::detail {

/// Replaces each card in MIG mode by its instances, and adds the whole cards that CUDA hides behind
/// them. An instance has the UUID that cuDeviceGetUuid_v2() gives inside it. For a card that has no
/// instance yet, this adds a cause and a remedy to `problems`.
///
/// If `cuda_failed`, the whole cards are added with no kinds, which only keeps their places.
void add_nvml_cards(std::vector<Hardware> &devices, bool cuda_failed,
                    std::vector<std::string> &problems);

/// The identities of all the instances.
std::vector<std::string> mig_identities();

} // namespace hetsched::detail
