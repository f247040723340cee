// SPDX-License-Identifier: MIT
#include "heat_sweep.hpp"

#include "heat.cl.hpp"

#include <algorithm>

namespace examples::heat {
namespace {

/// Oscillates about the middle of a side. It uses parabolas, because sin() differs between
/// machines.
std::int32_t swing(std::int64_t side, std::int64_t time, std::int64_t period) {
    const std::int64_t half = period / 2;
    const std::int64_t phase = time % half;
    const std::int64_t away = side * 3 * phase * (half - phase) / (2 * half * half);
    return static_cast<std::int32_t>(side / 2 + (time % period < half ? away : -away));
}

} // namespace

Torch torch_at(const HeatProblem &problem, std::uint64_t sweep) {
    const std::int64_t period = std::int64_t{4} * std::max(problem.width, problem.height);
    const auto time = static_cast<std::int64_t>(sweep % period);
    return {swing(problem.width, 2 * time, period), swing(problem.height, 3 * time, period),
            static_cast<std::int32_t>(std::min(problem.width, problem.height) / 64)};
}

const hetsched::portable::Kernel &kernel() {
    return heat_cl::sweep;
}

hetsched::portable::Range range(const HeatProblem &problem) {
    return hetsched::portable::Range((std::size_t{problem.width} + 63) / 64 * 64, problem.height);
}

void sweep_on_cpu(const HeatProblem &problem, std::uint64_t sweep, std::vector<float> &cells,
                  std::vector<float> &spare) {
    const auto [x, y, radius] = torch_at(problem, sweep);
    spare.resize(cells.size());
    launch_here(kernel(), range(problem), spare, cells, problem.width, x, y, radius,
                HeatProblem::hot);
    cells.swap(spare);
}

} // namespace examples::heat
