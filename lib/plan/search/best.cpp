// SPDX-License-Identifier: MIT
#include "plan/bound.hpp"
#include "plan/list.hpp"
#include "plan/search/searches.hpp"

namespace hetsched::plan {

Found best(const Workload &workload, const Search &search) {
    search::Contest contest(search);
    const Dag dag(workload);
    contest.offer(migheft(workload, dag, {})); // which stands for HEFT too
    contest.offer(peft(workload, dag));
    contest.offer(cpop(workload, dag));
    for (const Schedule &start : search.starts) {
        contest.offer(start);
    }
    contest.set_bound(lower_bound(workload, dag));
    if (!contest.next(0)) {
        return std::move(contest).result();
    }

    Random random(search.seed);
    if (workload.edges.empty() && !workload.divisible()) {
        search::balance(workload, contest, random);
    } else {
        search::rerank(workload, dag, contest, random,
                       std::max<std::size_t>(20, workload.tasks / 10));
        search::anneal(workload, dag, contest, random);
    }
    return std::move(contest).result();
}

} // namespace hetsched::plan
