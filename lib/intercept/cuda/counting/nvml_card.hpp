// SPDX-License-Identifier: MIT
#pragma once

#include "devices/nvml.hpp"
#include "intercept/memory/memory.hpp"

#include <map>

namespace hetsched::intercept::cuda {

/// What NVML says of one card or MIG instance. Thread-safe. Only load() and open() take the dynamic
/// linker's lock, which a program holds if it allocates from a library's constructor.
class NvmlCard {
  public:
    /// Loads NVML, if there is one, and does not start it.
    static void load();

    /// Whether open() has been through the start of NVML, which takes up to hundreds of ms.
    static bool opens_quickly();

    /// Null if there is no NVML, or it does not know the card.
    static std::unique_ptr<NvmlCard> open(const Device &device);

    NvmlCard(const detail::Nvml &nvml, detail::Nvml::Device device)
        : nvml_(nvml), device_(device) {}

    /// Whether NVML's number for this process is getpid().
    static bool pids_are_ours();

    [[nodiscard]] bool is_mig() const { return device_.is_mig; }
    [[nodiscard]] std::optional<DeviceMemory> memory() const;

    /// Bytes by pid, for the processes whose figure NVML gives.
    using Processes = std::map<unsigned, std::uint64_t>;
    [[nodiscard]] std::optional<Processes> processes() const;

  private:
    const detail::Nvml &nvml_;
    detail::Nvml::Device device_;
};

} // namespace hetsched::intercept::cuda
