// SPDX-License-Identifier: MIT
// The implementation of cuda::Device.
#pragma once

#include "runtime/cuda/card.hpp"
#include "runtime/task/backend.hpp"

namespace hetsched::detail {

/// One run's stream, which lasts as long as the session or any of its buffers.
class CudaStream {
  public:
    explicit CudaStream(Card &on);
    CudaStream(const CudaStream &) = delete;
    CudaStream &operator=(const CudaStream &) = delete;
    ~CudaStream();

    [[nodiscard]] CUresult finish() const;

    Card &card;
    CUstream handle = nullptr;
};

/// One run's stream, module and kernels on a card. They are made when the run first comes to the
/// card. The module is the run's own, because it holds the `__device__` variables.
class CudaSession final : public Session {
  public:
    struct Kernel {
        CUfunction handle = nullptr;
        unsigned most_threads = 0; ///< in a block
        int static_shared = 0;
        unsigned most_shared = 0; ///< bytes of dynamic shared memory
        /// The size of each parameter, if the driver can tell.
        std::optional<std::vector<std::size_t>> parameters;
    };

    CudaSession(Card &on, const cuda::Source &source);
    ~CudaSession() override;

    void *device() override { return &device_; }
    void prepare() override;
    void synchronize() override;

    /// Needs the context to be current.
    Kernel &kernel(std::string_view kernel_name);

    /// A kernel gets more than 48 KiB of shared memory only by asking.
    void allow_all_shared(Kernel &kernel) const;

    const CudaDriver &cu = *cuda_driver();
    Card &card;
    CUmodule module = nullptr;
    unsigned compute_units;
    std::shared_ptr<CudaStream> stream;

  private:
    [[nodiscard]] Kernel describe(const std::string &kernel_name) const;

    const std::string &image_;
    cuda::Device device_{this};
    std::map<std::string, Kernel, std::less<>> kernels_;
};

} // namespace hetsched::detail
