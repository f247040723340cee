// SPDX-License-Identifier: MIT
// What the two searches share on an OpenCL or CUDA device.
#pragma once

#include <hetsched/cuda.hpp>
#include <hetsched/opencl.hpp>

#include <algorithm>
#include <thread>

namespace examples {

template <typename Device, typename T>
using BufferOn = decltype(std::declval<Device &>().template allocate<T>(0));

/// Finds the first hit among `count` items. Its kernels' first arguments are `global uint *hit,
/// uint count`, and they lower `*hit` to the index of any item that may match. They get a multiple
/// of 32 work-items.
template <typename Device> class FirstHit {
  public:
    explicit FirstHit(Device &device)
        : device_(device), hit_(device.upload(std::array{none})),
          range_(std::size_t{device.compute_units()} * (device.is_cpu() ? 32 : 2048),
                 device.is_cpu() ? 1 : 64) {}

    /// The index of the first hit, or `count`. The range never changes, because some drivers
    /// compile a kernel afresh for each shape.
    template <typename... Args>
    std::uint32_t scan(std::string_view kernel, std::uint32_t count, const Args &...args) {
        device_.launch(kernel, range_, hit_, count, args...);
        const std::uint32_t hit = hit_.get(0);
        if (hit != none) {
            hit_.set(0, none);
        }
        return std::min(hit, count);
    }

  private:
    static constexpr std::uint32_t none = UINT32_MAX;

    Device &device_;
    BufferOn<Device, std::uint32_t> hit_;
    hetsched::opencl::Range range_;
};

/// The affinity of the CPU code, which uses one core.
inline constexpr unsigned core_affinity = 10;

/// An OpenCL device that is the CPU runs the same vector code on every core, and pays for launches.
inline unsigned cpu_device_affinity() {
    return 7 * std::clamp(std::thread::hardware_concurrency(), 1U, 1000U);
}

} // namespace examples
