// SPDX-License-Identifier: MIT
#pragma once

#include "intercept/memory/memory.hpp"

#include <map>

namespace hetsched::intercept::cuda {

/// What NVML says of one card or MIG instance. Thread-safe. Only open() takes the dynamic linker's
/// lock, which a program holds if it allocates from a library's constructor.
class NvmlCard {
  public:
    /// Null if there is no NVML, or it does not know the card.
    static std::unique_ptr<NvmlCard> open(const Device &device);

    /// Whether NVML's number for this process is getpid().
    static bool pids_are_ours();

    [[nodiscard]] bool is_mig() const { return is_mig_; }
    [[nodiscard]] std::optional<DeviceMemory> memory() const;

    /// Bytes by pid, for the processes whose figure NVML gives.
    using Processes = std::map<unsigned, std::uint64_t>;
    [[nodiscard]] std::optional<Processes> processes() const;

  private:
    void *handle_ = nullptr;
    bool is_mig_ = false;
    int (*get_memory_)(void *, void *) = nullptr;
    int (*get_processes_)(void *, unsigned *, void *) = nullptr;
};

} // namespace hetsched::intercept::cuda
