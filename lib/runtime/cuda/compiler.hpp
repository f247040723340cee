// SPDX-License-Identifier: MIT
// NVRTC, opened at run time.
#pragma once

#include <hetsched/cuda.hpp>

namespace hetsched::detail {

struct CudaTarget {
    int architecture;   ///< 90 for compute capability 9.0
    int driver_version; ///< 13000 for CUDA 13.0
    std::string name;   ///< for messages
};

/// A cubin; or PTX, for a card that the compiler does not know. Throws Errc::build with the log for
/// a mistake in the source, Errc::device if NVRTC fails for a reason of its own, or Errc::no_unit
/// if no NVRTC here suits the card and its driver. Thread-safe.
std::string compile_cuda(const cuda::Source &source, const CudaTarget &target);

} // namespace hetsched::detail
