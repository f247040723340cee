// SPDX-License-Identifier: MIT
// Copies between a card and ordinary memory, at the bus's rate.
#pragma once

#include "devices/cuda_driver.hpp"

#include <memory>
#include <mutex>
#include <span>
#include <vector>

namespace hetsched::detail {

/// The card's engines reach pinned memory only, pinning is slower than copying, and one core copies
/// at a fraction of the bus's rate. So a large copy goes in chunks through several lanes: a thread
/// with two pinned buffers, of which it works on one while the card works on the other.
///
/// Copies follow the stream's earlier work and are complete on return, with nothing in flight even
/// if they fail. Thread-safe.
class Staging {
  public:
    explicit Staging(CUcontext context);
    Staging(const Staging &) = delete;
    Staging &operator=(const Staging &) = delete;
    ~Staging();

    [[nodiscard]] CUresult write(CUstream stream, CUdeviceptr to, std::span<const std::byte> from);
    [[nodiscard]] CUresult read(CUstream stream, std::span<std::byte> to, CUdeviceptr from);

  private:
    class Lane;

    template <typename Direct, typename Staged>
    CUresult copy(CUstream stream, std::span<const std::byte> host, Direct direct, Staged staged);

    /// Fewer than `wanted`, or none, if pinned memory is short.
    std::vector<std::unique_ptr<Lane>> borrow(std::size_t wanted);

    CUcontext context_;
    std::mutex mutex_;
    std::vector<std::unique_ptr<Lane>> idle_;
};

} // namespace hetsched::detail
