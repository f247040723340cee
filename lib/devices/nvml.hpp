// SPDX-License-Identifier: MIT
// NVML, the management library that comes with NVIDIA's driver.
#pragma once

// Each function then has the name of its symbol, and the older versions are declared too.
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>

#include <optional>
#include <string_view>
#include <vector>

namespace hetsched::detail {

#define HETSCHED_NVML_FUNCTIONS(X)                                                                 \
    X(nvmlDeviceGetComputeRunningProcesses_v2)                                                     \
    X(nvmlDeviceGetComputeRunningProcesses_v3)                                                     \
    X(nvmlDeviceGetCount_v2)                                                                       \
    X(nvmlDeviceGetGpuInstanceId)                                                                  \
    X(nvmlDeviceGetHandleByIndex_v2)                                                               \
    X(nvmlDeviceGetHandleByPciBusId_v2)                                                            \
    X(nvmlDeviceGetHandleByUUID)                                                                   \
    X(nvmlDeviceGetMPSComputeRunningProcesses_v2)                                                  \
    X(nvmlDeviceGetMPSComputeRunningProcesses_v3)                                                  \
    X(nvmlDeviceGetMaxMigDeviceCount)                                                              \
    X(nvmlDeviceGetMemoryInfo)                                                                     \
    X(nvmlDeviceGetMigDeviceHandleByIndex)                                                         \
    X(nvmlDeviceGetMigMode)                                                                        \
    X(nvmlDeviceGetPciInfo_v3)                                                                     \
    X(nvmlDeviceGetProcessUtilization)                                                             \
    X(nvmlDeviceGetUUID)                                                                           \
    X(nvmlDeviceGetUtilizationRates)                                                               \
    X(nvmlInit_v2)                                                                                 \
    X(nvmlShutdown)

/// NVML, loaded at run time and started for as long as this object exists. It converts to false if
/// the library is absent or does not start. A function that the library lacks returns
/// NVML_ERROR_FUNCTION_NOT_FOUND. Only the constructor takes the dynamic linker's lock.
class Nvml {
  public:
    using Processes = std::vector<nvmlProcessInfo_v2_t>;

    struct Device {
        nvmlDevice_t handle = nullptr;
        bool is_mig = false; ///< an instance, as opposed to a card
    };

    Nvml();
    Nvml(const Nvml &) = delete;
    Nvml &operator=(const Nvml &) = delete;
    ~Nvml();

    explicit operator bool() const { return started_; }

    /// By a "uuid:" or "pci:" identity. A MIG instance has its card's bus address, so it is found
    /// only by its UUID.
    [[nodiscard]] std::optional<Device> find(std::string_view identity) const;

    /// Those with a compute context, and the clients of the Multi-Process Service, whose contexts
    /// are their server's. Nothing if NVML refuses.
    [[nodiscard]] std::optional<Processes> compute_processes(nvmlDevice_t device) const;
    [[nodiscard]] std::optional<Processes> mps_clients(nvmlDevice_t device) const;

    /// Nothing if NVML does not tell.
    static std::optional<unsigned long long> bytes_of(const nvmlProcessInfo_v2_t &process);

// NOLINTNEXTLINE(bugprone-macro-parentheses): a declarator
#define HETSCHED_DECLARE(name) decltype(&::name) name = nullptr;
    HETSCHED_NVML_FUNCTIONS(HETSCHED_DECLARE)
#undef HETSCHED_DECLARE

  private:
    bool started_ = false;
};

} // namespace hetsched::detail
