// SPDX-License-Identifier: MIT
// One step in time. heat.cl has the kernel.
#pragma once

#include "heat.hpp"

#include <hetsched/portable/direct.hpp>

namespace examples::heat {

/// After a sweep, the cells in this disc are hot.
struct Torch {
    std::int32_t x, y, radius;
};

/// The torch follows a Lissajous figure. Its period, in sweeps, is four times the plate's longer
/// side.
Torch torch_at(const HeatProblem &problem, std::uint64_t sweep);

const hetsched::portable::Kernel &kernel();

/// The plate, with its width rounded up so that it has groups of a good size.
hetsched::portable::Range range(const HeatProblem &problem);

/// `spare` is room for a second plate.
void sweep_on_cpu(const HeatProblem &problem, std::uint64_t sweep, std::vector<float> &cells,
                  std::vector<float> &spare);

} // namespace examples::heat
