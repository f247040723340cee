// SPDX-License-Identifier: MIT
// Copies between a card and ordinary memory, at the bus's rate.
#pragma once

#include "devices/cuda_driver.hpp"

#include <memory>
#include <mutex>
#include <span>
#include <vector>

namespace hetsched::detail {

/// A pool of pinned buffers for large copies. The card's DMA engines reach only pinned memory,
/// pinning is slower than copying, and one core copies at a fraction of the bus's rate. So several
/// threads share a large copy in chunks. Each has two pinned buffers, and works on one while the
/// card works on the other.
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
    class DoubleBuffer;

    template <typename Direct, typename Staged>
    CUresult copy(CUstream stream, std::span<const std::byte> host, Direct direct, Staged staged);

    /// Fewer than `wanted`, or none, if pinned memory is short.
    std::vector<std::unique_ptr<DoubleBuffer>> borrow(std::size_t wanted);

    CUcontext context_;
    std::mutex mutex_;
    std::vector<std::unique_ptr<DoubleBuffer>> idle_;
};

} // namespace hetsched::detail
