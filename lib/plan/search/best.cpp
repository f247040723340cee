// SPDX-License-Identifier: MIT
#include "plan/bound.hpp"
#include "plan/list.hpp"
#include "plan/search/searches.hpp"

namespace hetsched::plan {

Found best(const Workload &workload, const Search &search) {
    search::SearchState state(search);
    const Dag dag(workload);
    state.offer(migheft(workload, dag, {})); // never longer than HEFT's plan
    state.offer(peft(workload, dag));
    state.offer(cpop(workload, dag));
    for (const Schedule &start : search.starts) {
        state.offer(start);
    }
    state.set_bound(lower_bound(workload, dag));
    if (!state.next(0)) {
        return std::move(state).result();
    }

    Random random(search.seed);
    if (workload.edges.empty() && !workload.divisible()) {
        search::balance(workload, state, random);
    } else {
        search::rerank(workload, dag, state, random,
                       std::max<std::size_t>(20, workload.tasks / 10));
        search::anneal(workload, dag, state, random);
    }
    return std::move(state).result();
}

} // namespace hetsched::plan
