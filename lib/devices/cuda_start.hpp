// SPDX-License-Identifier: MIT
// Explains why the CUDA driver did not start.
#pragma once

namespace hetsched::detail {

/// cuInit()'s error and the remedy; null if the driver has started, or is not installed. A process
/// keeps its first answer, since the driver does not recover from a failed start. Thread-safe.
const char *cuda_start_problem();

} // namespace hetsched::detail
