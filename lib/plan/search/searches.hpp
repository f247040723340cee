// SPDX-License-Identifier: MIT
// The ways in which best() improves on the best plan so far.
#pragma once

#include "plan/dag.hpp"
#include "plan/random.hpp"
#include "plan/search/state.hpp"

namespace hetsched::plan::search {

/// List scheduling with other ranks, forwards and backwards, `rounds` times. Each round changes the
/// whole plan, which is what a large graph needs.
void rerank(const Workload &workload, const Dag &dag, SearchState &state, Random &random,
            std::size_t rounds);

/// Simulated annealing over orders, units and cuts, until the budget is spent.
void anneal(const Workload &workload, const Dag &dag, SearchState &state, Random &random);

/// The same for whole, independent tasks, where only the units' loads matter.
void balance(const Workload &workload, SearchState &state, Random &random);

} // namespace hetsched::plan::search
