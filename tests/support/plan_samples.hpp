// SPDX-License-Identifier: MIT
// Workloads for the planners' tests and benchmarks. Paths are from the top of the checkout.
#pragma once

#include "plan/workload.hpp"

namespace hetsched::plan::samples {

/// Public workloads with known answers. They may not be copied, so they can be absent.
inline constexpr const char *public_data = "../shared/data/";
inline constexpr const char *no_public_data = "../shared/data is not here";
bool have_public_data();

struct Listed {
    std::string file;
    Workload workload;
    std::vector<double> answers; ///< the rest of its row, after any number of processors
};

/// The rows of a folder's expected.csv.
std::vector<Listed> listed(const std::string &folder);

/// The papers' worked examples, with the makespans of HEFT and of the paper's other algorithm.
std::vector<Listed> papers();

/// A small graph with whatever is awkward: times of zero, ties, units that cannot run a task,
/// repeated edges, and tasks out of order.
Workload awkward_graph(std::uint64_t seed);

/// Each task needs up to three of the `window` tasks before it, on units of unrelated speeds.
Workload large_graph(std::size_t tasks, std::size_t units, std::size_t window);

} // namespace hetsched::plan::samples
