// SPDX-License-Identifier: MIT
#pragma once

#include "intercept/cuda/driver.hpp"

#include <functional>

namespace hetsched::intercept::cuda {

/// Whether the process has an executable graph with memory nodes. It is cheap.
bool any_graph_has_memory();

/// Gets room for the graph's memory nodes, and counts what `launch` takes. Call it outside any
/// DriverCall; `launch` makes its own.
Result launch_with_graph_memory(void *graph, const std::function<Result()> &launch);

} // namespace hetsched::intercept::cuda
