// SPDX-License-Identifier: MIT
// The README's example: a thousand launches as one task, on whichever units serve it best.
#include "recurrence.cl.hpp" // made from the kernel by the build

#include <iostream>
#include <numeric>

int main() {
    std::vector<unsigned> cells(1 << 18);

    hetsched::portable::Job job("recurrence");
    job.repeat(1000, [&] { job.launch(recurrence_cl::next, cells.size(), cells); });
    const auto report = job.run(); // yields, saves and moves between work-groups

    std::cout << std::accumulate(cells.begin(), cells.end(), 0U) << '\n';
    for (const auto &unit : report.units()) {
        std::clog << unit.name << ": " << unit.work << " work-items\n";
    }
}
