// SPDX-License-Identifier: MIT
// Portable kernels in a Task that has a state and checkpoints of its own. A launch is not divided
// into pieces.
#pragma once

#include <hetsched/cuda.hpp>
#include <hetsched/opencl.hpp>
#include <hetsched/portable.hpp>

namespace hetsched::portable {

/// The kernel's whole file, for Task::on_opencl() and Task::on_cuda().
HETSCHED_EXPORT opencl::Source opencl_source(const Kernel &kernel);
HETSCHED_EXPORT cuda::Source cuda_source(const Kernel &kernel);

namespace detail {

struct WholeLaunch {
    std::string name;
    opencl::Range range;
    std::array<unsigned, 8> piece;
};

HETSCHED_EXPORT WholeLaunch whole_launch(const Kernel &kernel, const Range &range, bool on_cuda);
HETSCHED_EXPORT void launch_here(const Kernel &kernel, const Range &range,
                                 std::span<const Argument> arguments);

} // namespace detail

/// Queues the kernel on an opencl::Device or a cuda::Device, with that device's own arguments.
template <typename Device, typename... Args>
void launch_on(Device &device, const Kernel &kernel, const Range &range, const Args &...args) {
    const auto whole = detail::whole_launch(kernel, range, std::is_same_v<Device, cuda::Device>);
    device.launch(whole.name, whole.range, whole.piece, args...);
}

/// Runs the kernel in this thread, with the arguments that Job::launch() takes.
template <typename... Args>
void launch_here(const Kernel &kernel, const Range &range, Args &&...args) {
    detail::launch_here(
        kernel, range,
        std::array<Argument, sizeof...(Args)>{argument(std::forward<Args>(args))...});
}

} // namespace hetsched::portable
