// SPDX-License-Identifier: MIT
#include <hetsched/portable/direct.hpp>

#include "portable/device.hpp"
#include "portable/launch.hpp"

namespace hetsched::portable {

opencl::Source opencl_source(const Kernel &kernel) {
    return detail::opencl_source(*kernel.program);
}

cuda::Source cuda_source(const Kernel &kernel) {
    return detail::cuda_source(*kernel.program);
}

namespace detail {

WholeLaunch whole_launch(const Kernel &kernel, const Range &range, bool on_cuda) {
    const Operation launch = launch_over(kernel, range);
    const auto &groups = launch.groups;
    WholeLaunch whole{std::string(on_cuda ? "hs_kernel_" : "") + kernel.name,
                      {range.items, std::array<std::size_t, 3>{launch.local[0], launch.local[1],
                                                               launch.local[2]}},
                      {0, 0, 0, 0, groups[0], groups[1], groups[2], range.dimensions}};
    whole.range.dimensions = range.dimensions;
    return whole;
}

void launch_here(const Kernel &kernel, const Range &range, std::span<const Argument> arguments) {
    Sequence sequence;
    add_launch(sequence, kernel, range, arguments);
    const auto executor = cpu_executor(sequence, {});
    const Cursor start;
    for (const Operation *launch : sequence.operations()) {
        executor->prepare(*launch, {});
        executor->run({launch, &start, 0, launch->group_count()});
    }
}

} // namespace detail
} // namespace hetsched::portable
